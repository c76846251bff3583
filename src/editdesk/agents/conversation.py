"""A run's dealings with the service: its session (two, if the first is lost) and the turns in it."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

import anthropic
from anthropic import omit

from editdesk.agents import wire
from editdesk.agents.marks import Ending, Mark, ending_of, uploads_metadata, uploads_of
from editdesk.agents.messages import compose
from editdesk.agents.outputs import Output
from editdesk.agents.roster import Roster
from editdesk.agents.service import Service, as_json
from editdesk.agents.session import Session, SessionGone
from editdesk.agents.transcript import Event, Turn
from editdesk.agents.uploads import FOLDER as UPLOADS_FOLDER
from editdesk.agents.uploads import Uploads
from editdesk.errors import OverBudget, PhaseFailed, Refused, ServiceError
from editdesk.policy import guard
from editdesk.policy.agent import Agent
from editdesk.policy.config import Phase
from editdesk.policy.lock import Project
from editdesk.policy.plan import PhasePlan, Plan

MOST_SESSIONS = 2


class Owner(Protocol):
    """What a conversation needs from the run that it belongs to."""

    site: str
    key: str

    def metadata(self) -> dict[str, str]: ...
    async def material(self) -> dict[str, str]: ...
    async def fence(self) -> None: ...
    def turn_begun(self, mark: Mark) -> None: ...
    def heard(self, event: Event) -> None: ...
    def warn(self, warning: str) -> None: ...


class Conversation:
    def __init__(
        self, service: Service, roster: Roster, uploads: Uploads, project: Project, owner: Owner
    ) -> None:
        self.service = service
        self.owner = owner
        self.sessions: list[Session] = []
        self.failures: dict[str, str] = {}
        """What went wrong, by the label of the turn."""
        self.retries: Counter[Phase] = Counter()
        self.inherited: set[str] = set()
        """Turns that were over, or being stopped, before this attempt began."""
        self.reported: set[str] = set()
        """Those of them whose failure a person has seen, and has chosen to resume from."""
        self._roster = roster
        self._uploads = uploads
        self._project = project
        self._plan: Plan
        self._budget = round(project.config.budget(owner.site) * 100)

    @property
    def session(self) -> Session:
        return self.sessions[-1]

    @property
    def turns(self) -> dict[str, tuple[Session, Turn]]:
        return {label: (s, turn) for s in self.sessions for label, turn in s.transcript.turns.items()}

    @property
    def ending(self) -> Ending | None:
        return ending_of(self.session.metadata) if self.sessions else None

    @property
    def mounted(self) -> tuple[str, ...]:
        """The names of the files that the session was created with."""
        return tuple(uploads_of(self.session.metadata))

    def round_of(self, phase: Phase) -> int:
        """The round that the phase has reached: 0 if it has not begun."""
        return max(
            (turn.mark.round for _, turn in self.turns.values() if turn.mark.phase == phase), default=0
        )

    def latest(self, phase: Phase, round: int) -> str | None:
        marks = (turn.mark for _, turn in reversed(self.turns.values()))
        return next((mark.label for mark in marks if (mark.phase, mark.round) == (phase, round)), None)

    async def adopt(self, sessions: list[Session], *, settled_at: float, seen_by_a_person: bool) -> None:
        """Takes over from earlier attempts. By `settled_at`, whatever they sent has become visible."""
        self.sessions = sessions
        for session in sessions:
            await session.load()
        if (
            not (self.session.transcript.open or self.session.gone or self.ending)
            and settled_at > time.monotonic()
        ):
            await asyncio.sleep(settled_at - time.monotonic())
            await self.session.refresh()
            await self.session.load()
        await self.session.await_start()
        self.inherited = {label for label, (_, turn) in self.turns.items() if turn.stop or turn.interrupted}
        # No attempt goes on past such a failure by itself, so a later turn shows that a person did.
        self.reported = set(self.inherited if seen_by_a_person else list(self.turns)[:-1])

    async def open(self, plan: Plan) -> None:
        """Creates the session, or judges the live one by today's rules."""
        self._plan = plan
        if not self.sessions:
            return await self._create()
        session, live = self.session, self.session.agent
        if session.gone:
            return None
        as_started = replace(
            plan.agent, model=replace(plan.agent.model, id=live.model.id), skills=live.skills
        )
        self._refuse(
            [
                *self._beyond_allowlist(replace(live, tools=(), servers=())),
                *guard.fixed_departures(as_started, live),
            ]
        )
        if live.model.id != plan.agent.model.id:
            self.owner.warn(f"The session keeps the model that it began with, {live.model.id}.")
        if self._beyond_allowlist(live) and (last := session.transcript.last):
            await session.stop()
            self.inherited.add(last.mark.label)
            await self._equip(plan.phases[last.mark.phase])
        # Mid-turn the spend is not known, and a cap below it would be refused.
        may_change = self._budget_left > (session.cap or 0) or (
            self._budget_left != session.cap and not session.busy
        )
        if may_change and self._budget_left > (session.cents or 0):
            await self.owner.fence()
            await session.set_cap(self._budget_left)
            self.inherited -= {
                turn.mark.label for turn in [session.transcript.open] if turn and not turn.interrupted
            }
        return session.watch.start(self.owner.heard)

    async def ask(
        self,
        phase: PhasePlan,
        round: int,
        text: str,
        names: Sequence[str],
        problem: str | None,
        needs: Sequence[Output],
    ) -> Mark:
        """Sends one message, into a session that has the phase's tools and no others."""
        while True:
            if self.session.gone or self.session.expired:
                await self._replace_session()
            try:
                await self._make_room(phase)
                turn = (
                    max(
                        (t.mark.turn for _, t in self.turns.values() if t.mark.phase == phase.name), default=0
                    )
                    + 1
                )
                mark = Mark(
                    phase=phase.name,
                    turn=turn,
                    round=round,
                    tools=phase.agent.tools,
                    servers=phase.agent.server_names,
                )
                here = tuple(f"{label}-" for label in self.session.transcript.turns)
                carried = [output for output in needs if not output.name.startswith(here)]
                await self.session.send(mark, compose(mark, text, names, problem, carried), self.owner.fence)
            except SessionGone:
                continue
            return mark

    def over_budget(self) -> OverBudget:
        return OverBudget(
            f"The run has reached its budget of ${self._budget / 100:.2f}. "
            "Raise usd_per_run to go on in the same session."
        )

    async def finish(self, ending: Ending) -> None:
        """Marks the session first: archived and unmarked, it would look lost, and be replaced."""
        if not self.sessions:
            return
        try:
            if self.session.busy:
                await self.session.stop()
            elif self.session.cents is None:
                await self.session.refresh()
            if not (self.ending or self.session.archived):
                await self.session.mark_finished(ending)
            for session in self.sessions:
                with contextlib.suppress(SessionGone):
                    await session.archive()
        except (anthropic.APIError, ServiceError):
            self.owner.warn(f"Session {self.session.id} could not be archived. It is idle and costs nothing.")
        try:
            await self._uploads.delete({i for s in self.sessions for i in uploads_of(s.metadata).values()})
        except (anthropic.APIError, ServiceError):
            self.owner.warn("The run's uploaded files could not be deleted. They expire within 31 days.")

    async def close(self) -> None:
        for session in self.sessions:
            await session.watch.close()

    @property
    def _budget_left(self) -> int:
        """For the current session, after what a lost one has cost."""
        return self._budget - sum(session.cents or 0 for session in self.sessions[:-1])

    async def _create(self) -> None:
        plan, service = self._plan, self.service
        cents = self._budget - sum(session.cents or 0 for session in self.sessions)
        if cents <= 0:
            raise self.over_budget()
        ids = await self._uploads.ensure(self.owner.site, await self.owner.material(), self.owner.fence)
        mounts: Any = [
            {"type": "file", "file_id": file_id, "mount_path": f"{UPLOADS_FOLDER}/{name}"}
            for name, file_id in ids.items()
        ]

        async def act() -> Session:
            created = await service.unrepeated.sessions.create(
                agent=wire.overrides(plan),
                environment_id=self._project.environment_id,
                title=f"{plan.site} {self.owner.key}",
                metadata=self.owner.metadata() | uploads_metadata(ids),
                resources=mounts or omit,
                vault_ids=list(plan.vault_ids) or omit,
                budget=wire.budget(cents),
                betas=service.betas or omit,
            )
            return Session(service, as_json(created))

        async def find() -> Session | None:
            known = [session.id for session in self.sessions]
            return next((s for s in await self._roster.just_created(plan.site) if s.id not in known), None)

        self.sessions.append(await service.once(act, find, self.owner.fence))
        echo = self.session.agent
        self._refuse([*guard.fixed_departures(plan.agent, echo), *guard.departures(plan.agent, echo)])
        if plan.agent.model.effort not in (None, echo.model.effort):
            self.owner.warn(f"The service ignored the effort `{plan.agent.model.effort}`.")
        self.session.watch.start(self.owner.heard)

    async def _replace_session(self) -> None:
        lost = self.session
        cause = "was terminated" if lost.gone else "has lost its sandbox, which lasts 30 days"
        if len(self.sessions) >= MOST_SESSIONS:
            raise PhaseFailed(
                f"Session {lost.id} {cause}, and was a replacement already. Start a run with a new key."
            )
        self.owner.warn(f"Session {lost.id} {cause}, so the run goes on in a fresh one.")
        await lost.stop()
        await lost.watch.close()
        await self._create()

    async def _make_room(self, phase: PhasePlan) -> None:
        if self.session.busy:
            await self.session.stop()
        if self.session.at_cap or (self.session.cents or 0) >= self._budget_left:
            raise self.over_budget()
        await self._equip(phase)

    async def _equip(self, phase: PhasePlan) -> None:
        self._refuse(self._beyond_allowlist(phase.agent))
        # A swap may void the prompt cache, so one that changes nothing is not made.
        if any(guard.departures(phase.agent, self.session.agent)):
            await self.owner.fence()
            await self.session.swap_tools(phase.agent)
        self._refuse([*guard.departures(phase.agent, self.session.agent)])

    def _beyond_allowlist(self, agent: Agent) -> list[str]:
        return list(guard.beyond_allowlist(self._project, self.owner.site, agent))

    def _refuse(self, violations: list[str]) -> None:
        if violations:
            raise Refused(
                f"{self.owner.site}: session {self.session.id}: {v.rstrip('.')}." for v in violations
            )
