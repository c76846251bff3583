"""A run's dealings with the service: its session (two, if the first is lost) and the turns in it."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import Callable, Sequence
from typing import Protocol

import anthropic
from attrs import evolve, frozen

from editdesk import events
from editdesk.agents import marks
from editdesk.agents.evidence import Evidence
from editdesk.agents.marks import Ending, Mark
from editdesk.agents.messages import WAKE_UP, Assignment, compose
from editdesk.agents.outputs import Output
from editdesk.agents.roster import Roster
from editdesk.agents.service import Service
from editdesk.agents.session import Session, SessionGone, create_session
from editdesk.agents.transcript import Event, Turn, text_of, tool_of
from editdesk.agents.uploads import FOLDER as UPLOADS_FOLDER
from editdesk.agents.uploads import Uploads
from editdesk.errors import OverBudget, PhaseFailed, Refused, ServiceError, Unread
from editdesk.policy import guard
from editdesk.policy.agent import Agent
from editdesk.policy.lockfile import Project
from editdesk.policy.plan import PhasePlan, Plan
from editdesk.policy.request import Request
from editdesk.redaction import one_line

MOST_SESSIONS = 2
_MOST_LINES_PER_TURN = 200
_TOOL_USES = ("agent.tool_use", "agent.mcp_tool_use", "agent.custom_tool_use")


class Fences(Protocol):
    async def confirm(self) -> None: ...
    async def before_paying(self) -> None: ...


@frozen
class Connection:
    """What the conversations of one key share."""

    service: Service
    roster: Roster
    uploads: Uploads
    project: Project
    key: str


class Conversation:
    def __init__(self, connection: Connection, site: str, fence: Fences, tell: events.Tell) -> None:
        self.service, self.fence, self.tell = connection.service, fence, tell
        self.sessions: list[Session] = []
        self.inherited: set[str] = set()
        """The labels of the turns that were over, or being stopped, before this attempt began."""
        self._connection, self.site = connection, site
        self._budget = round(connection.project.config.budget(site) * 100)
        self._lines_left = _MOST_LINES_PER_TURN

    @property
    def session(self) -> Session:
        return self.sessions[-1]

    @property
    def turns(self) -> dict[str, tuple[Session, Turn]]:
        return {label: (s, turn) for s in self.sessions for label, turn in s.transcript.turns.items()}

    @property
    def ending(self) -> Ending | None:
        return marks.ending_of(self.session.metadata) if self.sessions else None

    @property
    def topic(self) -> str | None:
        return marks.request_of(self.session.metadata).topic

    @property
    def has_unread_message(self) -> bool:
        return bool(self.session.stall) and not (self.session.expired or self.ending)

    def session_of(self, label: str) -> Session:
        """A turn that has not been seen to begin was sent to the current session."""
        return self.turns[label][0] if label in self.turns else self.session

    def evidence_for(self, outputs: Sequence[Output]) -> Evidence:
        """Up to the last turn that wrote one of them, so that a resumed run judges them as the first did."""
        labels, turns = {output.label for output in outputs}, reversed(self.turns.items())
        earlier = itertools.dropwhile(lambda pair: pair[0] not in labels, turns)
        return Evidence.joined(turn.evidence for _, (_, turn) in earlier)

    def round_of(self, phase: str) -> int:
        """The round of the phase's most recent turn, or 0 if it has had none."""
        return next((mark.round for mark in self.marks_of(phase)), 0)

    def marks_of(self, phase: str) -> list[Mark]:
        """Newest first."""
        return [mark for mark in self._marks() if mark.phase == phase]

    def mark_for(self, phase: str, round: int, basis: Sequence[Output]) -> Mark | None:
        """The latest turn of this round that came after the turns that it builds on."""
        sources = {output.label for output in basis}
        later = itertools.takewhile(lambda mark: mark.label not in sources, self._marks())
        return next((mark for mark in later if (mark.phase, mark.round) == (phase, round)), None)

    def has_moved_on(self, label: str, passage: str) -> bool:
        """Whether the work that came after this turn took its answer for the passage as it was."""
        marks = [turn.mark for _, turn in self.turns.values()]
        own, *later = itertools.dropwhile(lambda mark: mark.label != label, marks)
        following = next((mark for mark in later if (mark.phase, mark.round) != (own.phase, own.round)), None)
        return (
            following is not None and following.passages != () and passage not in (following.passages or ())
        )

    def label_for(self, assignment: Assignment) -> str | None:
        """The latest turn that was given this very assignment. A turn on other inputs does not count."""
        mark = self.mark_for(assignment.phase.name, assignment.round, assignment.basis)
        is_same = mark and (mark.inputs is None or set(assignment.inputs or ()) <= set(mark.inputs))
        return mark.label if mark and is_same else None

    async def adopt(self, sessions: list[Session], settled_at: float) -> None:
        """Takes over from earlier attempts. By `settled_at`, whatever they sent has become visible."""
        self.sessions = sessions
        for session in sessions:
            await session.load()
        is_between_turns = not (self.session.transcript.open or self.session.gone or self.ending)
        if is_between_turns and settled_at > time.monotonic():
            await asyncio.sleep(settled_at - time.monotonic())
            await self.session.refresh()
            await self.session.load()
        await self.session.await_start()
        self.inherited = {label for label, (_, turn) in self.turns.items() if turn.stop or turn.interrupted}

    async def open(
        self, plan: Plan, request: Request, material: Callable[[], dict[str, str]], basis: str | None
    ) -> None:
        """Creates the session, or judges the live one by today's rules. `material` gives files to mount."""
        self._plan, self._request, self._material, self._basis = plan, request, material, basis
        if not self.sessions:
            return await self._create()
        session, live = self.session, self.session.agent
        if session.gone:
            return None
        as_started = evolve(plan.agent, model=evolve(plan.agent.model, id=live.model.id), skills=live.skills)
        unchangeable = evolve(live, tools=(), servers=())
        self._refuse([*self._beyond_allowlist(unchangeable), *guard.fixed_departures(as_started, live)])
        if live.model.id != plan.agent.model.id:
            self.warn(f"The session keeps the model that it began with, {live.model.id}.")
        if self._beyond_allowlist(live) and not session.stall and (last := session.transcript.last):
            await session.stop()
            self.inherited.add(last.mark.label)
            await self._equip(plan.phases[last.mark.phase])
        # A cap is only lowered between turns: mid-turn the spend is unknown, and a cap below it is refused.
        is_raised = self._budget_left > (session.cap or 0)
        may_change = is_raised or (self._budget_left != session.cap and not session.busy)
        if may_change and self._budget_left > (session.cents or 0):
            await self.fence.before_paying()
            await session.set_cap(self._budget_left)
            if (turn := session.transcript.open) and not turn.interrupted:
                self.inherited.discard(turn.mark.label)
        return session.watch.start(self._heard)

    async def ask(self, assignment: Assignment, problem: str | None) -> str:
        """Sends one message, into a session that has the phase's tools and no others. Returns its label."""
        phase = assignment.phase
        if self.ending:
            raise PhaseFailed(
                "The run has ended, and its draft cannot be made again. Start one with a new key."
            )
        while True:
            if self.session.gone or self.session.expired:
                await self._replace_session()
            with contextlib.suppress(SessionGone):
                await self._make_room()
                if self.has_unread_message:
                    raise Unread("The session has not begun to work on its last message.")
                await self._equip(phase)
                turns = (mark.turn for mark in self.marks_of(phase.name))
                mark = Mark(
                    phase=phase.name,
                    turn=max(turns, default=0) + 1,
                    round=assignment.round,
                    tools=phase.agent.tools,
                    servers=phase.agent.server_names,
                    inputs=assignment.inputs,
                    passages=assignment.passages,
                )
                here = self.session.transcript.turns
                carried = [output for output in assignment.needs if output.label not in here]
                text = compose(mark, assignment, problem, carried)
                await self.session.send(text, self.fence.before_paying)
                self._lines_left = _MOST_LINES_PER_TURN
                self.tell(events.TurnBegun(mark.phase, mark.turn))
                return mark.label

    async def wake(self, phase: PhasePlan) -> None:
        """Sets the session to work on its unread message, with the tools that the message was sent for."""
        with contextlib.suppress(SessionGone):
            await self._make_room()
            if self._beyond_allowlist(self.session.agent):
                await self._equip(phase)
            await self.session.send(WAKE_UP, self.fence.before_paying)
            self._lines_left = _MOST_LINES_PER_TURN

    def warn(self, warning: str) -> None:
        self.tell(events.Warned(warning))

    def over_budget(self) -> OverBudget:
        fix = "Raise usd_per_run to go on in the same session."
        return OverBudget(f"The run has reached its budget of ${self._budget / 100:.2f}. {fix}")

    async def finish(self, ending: Ending) -> None:
        """Marks the session before archiving it, since an unmarked one would be taken for lost."""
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
            self.warn(f"Session {self.session.id} could not be archived. It is idle and costs nothing.")
        try:
            uploaded = {file_id for s in self.sessions for file_id in marks.uploads_of(s.metadata).values()}
            await self._connection.uploads.delete(uploaded)
        except (anthropic.APIError, ServiceError):
            self.warn("The run's uploaded files could not be deleted. They expire within 31 days.")

    async def close(self) -> None:
        for session in self.sessions:
            await session.watch.close()

    def _marks(self) -> list[Mark]:
        """Newest first."""
        return [turn.mark for _, turn in reversed(self.turns.values())]

    def _heard(self, event: Event) -> None:
        if event["type"] == "user.message":
            self.tell(events.SessionChanged())
        elif self._lines_left and event["type"] in ("agent.message", *_TOOL_USES):
            self._lines_left -= 1
            is_call = event["type"] in _TOOL_USES
            action = f"uses {tool_of(event)}" if is_call else f"says: {text_of(event)[:2000]}"
            more = "" if self._lines_left else " (the rest of this turn is in the Claude Console)"
            self.tell(events.AgentActed(one_line(action, 400) + more))

    @property
    def _budget_left(self) -> int:
        """What the current session may spend in all, once the cost of a lost session is taken off."""
        return self._budget - sum(session.cents or 0 for session in self.sessions[:-1])

    async def _create(self) -> None:
        plan, service, connection = self._plan, self.service, self._connection
        cents = self._budget - sum(session.cents or 0 for session in self.sessions)
        if cents <= 0:
            raise self.over_budget()
        texts = await asyncio.to_thread(self._material)
        ids = await connection.uploads.ensure(plan.site, texts, self.fence.before_paying)
        paths = {file_id: f"{UPLOADS_FOLDER}/{name}" for name, file_id in ids.items()}
        metadata = marks.run_metadata(plan.site, connection.key, self._request, self._basis)
        metadata |= marks.uploads_metadata(ids)

        async def act() -> Session:
            return await create_session(
                service,
                plan,
                environment_id=connection.project.environment_id,
                title=f"{plan.site} {connection.key}",
                metadata=metadata,
                mount_paths=paths,
                cents=cents,
            )

        async def find() -> Session | None:
            known = [session.id for session in self.sessions]
            listed = await connection.roster.just_created(plan.site)
            return next((session for session in listed if session.id not in known), None)

        self.sessions.append(await service.once(act, find, self.fence.before_paying))
        self.tell(events.SessionChanged())
        echo = self.session.agent
        self._refuse([*guard.fixed_departures(plan.agent, echo), *guard.departures(plan.agent, echo)])
        if plan.agent.model.effort not in (None, echo.model.effort):
            self.warn(f"The service ignored the effort `{plan.agent.model.effort}`.")
        self.session.watch.start(self._heard)

    async def _replace_session(self) -> None:
        lost = self.session
        cause = "was terminated" if lost.gone else "has lost its sandbox, which lasts 30 days"
        if len(self.sessions) >= MOST_SESSIONS:
            fix = "Start a run with a new key."
            raise PhaseFailed(f"Session {lost.id} {cause}, and was a replacement already. {fix}")
        self.warn(f"Session {lost.id} {cause}, so the run goes on in a fresh one.")
        await lost.stop()
        await lost.watch.close()
        await self._create()

    async def _make_room(self) -> None:
        if self.session.busy:
            await self.session.stop()
        if self.session.at_cap or (self.session.cents or 0) >= self._budget_left:
            raise self.over_budget()

    async def _equip(self, phase: PhasePlan) -> None:
        self._refuse(self._beyond_allowlist(phase.agent))
        # Changing the tools may void the prompt cache, so it is only done if they differ.
        if any(guard.departures(phase.agent, self.session.agent)):
            await self.fence.before_paying()
            await self.session.swap_tools(phase.agent)
        self._refuse([*guard.departures(phase.agent, self.session.agent)])

    def _beyond_allowlist(self, agent: Agent) -> list[str]:
        return list(guard.beyond_allowlist(self._connection.project, self.site, agent))

    def _refuse(self, violations: list[str]) -> None:
        if violations:
            raise Refused(f"{self.site}: session {self.session.id}: {v.rstrip('.')}." for v in violations)
