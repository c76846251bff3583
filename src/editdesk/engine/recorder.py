"""The one place that changes and saves a run record. Each change makes a new copy of the record."""

import asyncio
import contextlib
from collections.abc import Collection, Container, Mapping, Sequence

from attrs import Factory, define

from editdesk import events
from editdesk.agents.marks import Ending
from editdesk.agents.session import Session, main_of, total_cents
from editdesk.drafts.draft import Draft
from editdesk.engine.ports import Unreachable
from editdesk.gate.claims.verified import Verified
from editdesk.gate.passages import Passage
from editdesk.history.record import ArticleRecord, Outcome, PassageRecord, RunRecord, TurnRecord, now
from editdesk.history.records import Listener, Records
from editdesk.policy.handback import Proposal
from editdesk.policy.plan import Plan
from editdesk.policy.request import Request
from editdesk.policy.tools import collapse
from editdesk.redaction import redact

_SAVE_SPACING = 0.1


@define(eq=False)
class Recorder:
    _records: Records
    record: RunRecord
    _listen: Listener = lambda *_: None
    _problems: dict[str, str] = Factory(dict)
    _texts: Mapping[str, str] = Factory(dict)
    _saving: asyncio.Task[None] | None = None
    _is_saved: bool = True
    _writing: asyncio.Lock = Factory(asyncio.Lock)

    def tell(self, event: events.Event, sessions: Sequence[Session] = ()) -> None:
        """Notes the event and the state of the sessions, and passes the event on. A warning is given once."""
        if isinstance(event, events.TurnLost):
            self._problems[event.label] = event.problem
        elif isinstance(event, events.Warned):
            if event.warning in self.record.warnings:
                return
            self._set(warnings=[*self.record.warnings, event.warning])
        self.note_sessions(sessions)
        self._listen(self.record, event)

    def warn(self, *warnings: str) -> None:
        for warning in warnings:
            self.tell(events.Warned(warning))

    def resume(self, previous: RunRecord) -> None:
        """Goes on with an earlier attempt's record, under this flow run. A finished one stays as it is."""
        flow_run_id = self.record.flow_run_id
        self.record = previous
        if not previous.is_finished:
            self._set(
                outcome="running",
                reason=None,
                ended_at=None,
                violations=[],
                findings=[],
                flow_run_id=flow_run_id,
                attempts=previous.attempts + 1,
                # A run that had ended has given its reservation back.
                budget_usd=previous.budget_usd if previous.outcome == "running" else None,
            )

    def note_start(self, request: Request, sessions: Sequence[Session]) -> None:
        self._set(job=request.job, request=request.stated, cost_usd=self.record.cost_usd if sessions else 0.0)
        if sessions and self.record.attempts == 1:
            self._set(started_at=sessions[0].created_at)

    def note_plan(self, plan: Plan, previous_version: int | None) -> None:
        base = plan.base
        previous = self.record.base.previous_version or previous_version
        previous = None if previous == base.version else previous
        self._set(
            base=self.record.base.but(id=base.id, version=base.version, previous_version=previous),
            overrides=list(plan.overrides),
            model=plan.agent.model.id,
            model_inherited=plan.model_inherited,
            tools=list(collapse(plan.agent.tools)),
            mcp_servers=list(plan.agent.server_names),
            skills=list(plan.skills),
            diffs={field: list(changes) for field, changes in plan.diffs.items()},
        )
        self.warn(*plan.warnings)
        if previous:
            self.warn(f"The base is at version {base.version}; the previous run had {previous}.")

    def note_topic(self, topic: str | None) -> None:
        self._set(topic=topic)

    def note_budget(self, usd: float) -> None:
        self._set(budget_usd=usd)

    def note_proposal(self, proposal: Proposal) -> None:
        self._set(article=ArticleRecord(**proposal.model_dump(include={"title", "slug", "category"})))

    def note_texts(self, texts: Mapping[str, str]) -> None:
        """The latest version of the article, which the summary shows."""
        self._texts = texts

    def note_draft(self, draft: Draft) -> None:
        self._texts = draft.shown_texts
        article = ArticleRecord(title=draft.title, slug=draft.slug, category=draft.category)
        self._set(article=article, outputs=list(map(str, draft.paths.values())))

    def note_passages(
        self, tried: Collection[Passage], fixed: Container[Passage], by_code: Collection[Passage]
    ) -> None:
        """`tried` and `fixed` are the agent's."""
        done = dict.fromkeys(by_code, True) | {passage: passage in fixed for passage in tried}
        self._set(
            passages=[
                PassageRecord(id=p.id, file=p.file, line=p.first, mended=is_done, by_code=p in by_code)
                for p, is_done in done.items()
            ]
        )

    def note_sessions(self, sessions: Sequence[Session]) -> None:
        if not sessions:
            return
        main = main_of(sessions)
        problems = {f"{turn.name}-{turn.turn}": turn.problem for turn in self.record.phases} | self._problems
        phases = [
            TurnRecord(
                name=turn.mark.phase,
                turn=turn.mark.turn,
                round=turn.mark.round,
                session_id=session.id,
                model=session.agent.model.id,
                tools=collapse(turn.mark.tools),
                mcp_servers=turn.mark.servers,
                started_at=turn.started_at,
                ended_at=turn.ended_at,
                stop_reason="interrupted" if turn.interrupted else turn.stop,
                problem=problems.get(label),
                tool_calls=turn.calls,
                denied_calls=turn.denied,
                tokens=turn.tokens,
                cost_usd=_dollars(turn.cents),
            )
            for session in sessions
            for label, turn in session.transcript.turns.items()
        ]
        phases.sort(key=lambda turn: turn.started_at)
        self._set(
            session_ids=[session.id for session in sessions],
            session_id=main.id,
            phases=phases,
            workspace_id=main.workspace_id,
            model=main.agent.model.id,
            cost_usd=_dollars(total_cents(sessions)),
        )

    def note_sources(self, sources: Sequence[str], seen: Sequence[str]) -> None:
        self._set(sources=list(map(redact, sources)), sources_seen=list(map(redact, seen)))

    def note_claims(self, verified: Verified) -> None:
        claims = list(verified.claims.values())
        self._set(claims=claims, claims_checked_by=verified.checked_by, remarks=list(verified.remarks))

    def note_live(self, *, is_live: bool) -> None:
        self._set(is_live=is_live)

    def end(self, ending: Ending) -> None:
        self._set(
            outcome=ending.outcome,
            reason=ending.reason or None,
            findings=list(ending.findings),
            commit=ending.commit,
            branch=ending.branch,
            url=ending.url,
            ended_at=self.record.ended_at or now(),
        )

    def fail(self, outcome: Outcome, reason: str, violations: Sequence[str] = ()) -> None:
        self._set(outcome=outcome, reason=reason, violations=list(violations), ended_at=now())

    async def save(self) -> None:
        async with self._writing:
            self._is_saved = True
            self._set(updated_at=now())
            await self._records.save(self.record)

    async def save_summary(self) -> None:
        await self._records.save_summary(self.record, self._texts)

    async def save_again(self, texts: Mapping[str, str]) -> None:
        """For a change after the run has ended, which its summary and its state must show too."""
        await self.save()
        await self._records.restate(self.record, texts)

    def save_soon(self, queue: asyncio.Lock, sites: int) -> None:
        """Saves in the background, since a slow server must not keep a turn from being followed.

        Such saves wait in `queue`, and longer for more `sites`, so that they crowd out no urgent call.
        """
        self._is_saved = False
        if self._saving is None or self._saving.done():
            self._saving = asyncio.create_task(
                self._keep_saving(queue, min(1, max(_SAVE_SPACING, sites / 200)))
            )

    async def stop_saving(self) -> None:
        """Lets a write that is under way finish, and drops one that has not begun."""
        async with self._writing:
            self.close()

    def close(self) -> None:
        if self._saving:
            self._saving.cancel()

    async def _keep_saving(self, queue: asyncio.Lock, spacing: float) -> None:
        while not self._is_saved:
            async with queue:
                # The pause also joins changes that come together, such as a new session and its first turn.
                await asyncio.sleep(spacing)
                with contextlib.suppress(Unreachable):
                    await self.save()

    def _set(self, **fields: object) -> None:
        self.record = self.record.but(**fields)


def _dollars(cents: int | None) -> float | None:
    return None if cents is None else cents / 100
