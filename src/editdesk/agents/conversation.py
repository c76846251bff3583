"""A run's dealings with the service: its sessions, which share one budget, and the turns in them."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

import anthropic
from attrs import evolve, frozen

from editdesk import events
from editdesk.agents import marks
from editdesk.agents.budget import Budget
from editdesk.agents.evidence import Evidence
from editdesk.agents.marks import Ending, Mark
from editdesk.agents.messages import WAKE_UP, Assignment, Opening, compose
from editdesk.agents.outputs import Output
from editdesk.agents.roster import Roster
from editdesk.agents.service import Service
from editdesk.agents.session import Session, SessionGone, create_session, current_ones, main_of
from editdesk.agents.transcript import Event, Turn, text_of, tool_of
from editdesk.agents.uploads import FOLDER as UPLOADS_FOLDER
from editdesk.agents.uploads import Uploads
from editdesk.errors import OverBudget, PhaseFailed, Refused, ServiceError, Unread
from editdesk.policy import guard
from editdesk.policy.agent import Agent
from editdesk.policy.lockfile import Project
from editdesk.policy.phases import VERIFY, WRITER
from editdesk.policy.plan import PhasePlan, Plan
from editdesk.policy.request import Request
from editdesk.redaction import one_line

MOST_SESSIONS = 2
"""Of one name: the first, and one in its place if it is lost."""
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
        self.service = connection.service
        self.fence = fence
        self.tell = tell
        self.sessions: list[Session] = []
        self.inherited: set[str] = set()
        """The labels of the turns that were over, or being stopped, before this attempt began."""
        self._connection = connection
        self.site = site
        config = connection.project.config
        self._budget = Budget(
            round(config.budget(site) * 100), config.site(site).session_of(VERIFY) != WRITER
        )
        self._lines_left = _MOST_LINES_PER_TURN

    @property
    def current(self) -> dict[str, Session]:
        return current_ones(self.sessions)

    @property
    def main(self) -> Session:
        return main_of(self.sessions)

    @property
    def turns(self) -> dict[str, tuple[Session, Turn]]:
        """Oldest first."""
        found = [(session, turn) for session in self.sessions for turn in session.transcript.turns.values()]
        if len(self.current) > 1:
            found.sort(key=lambda pair: pair[1].started_at)
        return {turn.mark.label: (session, turn) for session, turn in found}

    @property
    def ending(self) -> Ending | None:
        return marks.ending_of(self.main.metadata) if self.sessions else None

    def has_unread_message(self, phase: PhasePlan) -> bool:
        session = self.current.get(phase.session)
        return bool(session and session.stall and not (session.expired or self.ending))

    def session_of(self, label: str, phase: PhasePlan) -> Session:
        """A turn that has not been seen to begin was sent to its phase's current session."""
        return self.turns[label][0] if label in self.turns else self.current[phase.session]

    def evidence_for(self, outputs: Sequence[Output]) -> Evidence:
        """Up to the last turn that wrote one of them, so that a resumed run judges them as the first did."""
        labels = {output.label for output in outputs}
        turns = reversed(self.turns.items())
        earlier = itertools.dropwhile(lambda pair: pair[0] not in labels, turns)
        return Evidence.joined(turn.evidence for _, (_, turn) in earlier)

    async def adopt(self, sessions: list[Session], settled_at: float) -> None:
        """Takes over from earlier attempts. By `settled_at`, whatever they sent has become visible."""
        self.sessions = sessions
        for session in sessions:
            await session.load()
        adopted_at = time.monotonic()
        for session in self.current.values():
            is_between_turns = not (session.transcript.open or session.gone or self.ending)
            if is_between_turns and settled_at > adopted_at:
                await asyncio.sleep(settled_at - time.monotonic())
                await session.refresh()
                await session.load()
            await session.await_start()
        self.inherited = {label for label, (_, turn) in self.turns.items() if turn.stop or turn.interrupted}

    async def open(
        self, plan: Plan, request: Request, material: Callable[[], dict[str, str]], basis: str | None
    ) -> None:
        """Creates the first session, or judges the live ones by today's rules. `material` is mounted."""
        self._plan = plan
        self._request = request
        self._material = material
        self._basis = basis
        for session in self.current.values():
            if not session.gone:
                await self._resume(session)
        if WRITER not in self.current:
            await self._create(WRITER)

    async def ask(self, assignment: Assignment, problem: str | None) -> str:
        """Sends one message, into a session that has the phase's tools and no others. Returns its label."""
        phase = assignment.phase
        while True:
            session = await self._session_for(phase, assignment.opening)
            with contextlib.suppress(SessionGone):
                await self._make_room(session)
                if self.has_unread_message(phase):
                    raise Unread("The session has not begun to work on its last message.")
                await self._equip(session, phase)
                turns = (turn.mark.turn for _, turn in self.turns.values() if turn.mark.phase == phase.name)
                mark = Mark(
                    phase=phase.name,
                    turn=max(turns, default=0) + 1,
                    round=assignment.round,
                    tools=phase.agent.tools,
                    servers=phase.agent.server_names,
                    inputs=assignment.inputs,
                    passages=assignment.passages,
                    claims=assignment.claims,
                    follows=assignment.follows,
                )
                carried = [
                    output for output in assignment.needs if output.label not in session.transcript.turns
                ]
                background = await self._background(session, assignment)
                await self._send(session, compose(mark, assignment, problem, carried, background))
                self.tell(events.TurnBegun(mark.phase, mark.turn))
                return mark.label

    async def wake(self, phase: PhasePlan) -> None:
        """Sets the session to work on its unread message, with the tools that the message was sent for."""
        session = self.current[phase.session]
        with contextlib.suppress(SessionGone):
            await self._make_room(session)
            if self._beyond_allowlist(session.agent):
                await self._equip(session, phase)
            await self._send(session, WAKE_UP)

    def warn(self, warning: str) -> None:
        self.tell(events.Warned(warning))

    def over_budget(self) -> OverBudget:
        return self._budget.reached(self.sessions)

    async def finish(self, ending: Ending) -> None:
        """Marks the session before archiving it, since an unmarked one would be taken for lost."""
        if not self.sessions:
            return
        try:
            for session in self.current.values():
                if session.busy:
                    await session.stop()
                elif session.cents is None:
                    await session.refresh()
            if not (self.ending or self.main.archived):
                await self.main.update_metadata(marks.ending_metadata(ending))
            for session in self.sessions:
                with contextlib.suppress(SessionGone):
                    await session.archive()
        except (anthropic.APIError, ServiceError):
            self.warn(f"Session {self.main.id} could not be archived. It is idle and costs nothing.")
        try:
            uploaded = {file_id for s in self.sessions for file_id in marks.uploads_of(s.metadata).values()}
            await self._connection.uploads.delete(uploaded)
        except (anthropic.APIError, ServiceError):
            self.warn("The run's uploaded files could not be deleted. They expire within 31 days.")

    async def close(self) -> None:
        for session in self.sessions:
            await session.watch.close()

    def _heard(self, event: Event) -> None:
        if event["type"] == "user.message":
            self.tell(events.SessionChanged())
        elif self._lines_left and event["type"] in ("agent.message", *_TOOL_USES):
            self._lines_left -= 1
            is_call = event["type"] in _TOOL_USES
            action = f"uses {tool_of(event)}" if is_call else f"says: {text_of(event)[:2000]}"
            more = "" if self._lines_left else " (the rest of this turn is in the Claude Console)"
            self.tell(events.AgentActed(one_line(action, 400) + more))

    async def _background(self, session: Session, assignment: Assignment) -> str:
        """What this session lacks for the assignment, since it has seen none of the others' turns."""
        parts = []
        last = session.transcript.last
        if assignment.opening and not last:
            parts.append((await asyncio.to_thread(assignment.opening)).text)
        if assignment.news:
            since = last.started_at if last else session.created_at
            later = (turn for _, turn in self.turns.values() if turn.started_at > since)
            parts.append(assignment.news(Evidence.joined(turn.evidence for turn in later)))
        return "\n\n".join(filter(None, parts))

    def _cap_of(self, session: Session) -> int:
        return self._budget.cap(session.name, [other for other in self.sessions if other is not session])

    async def _resume(self, session: Session) -> None:
        plan = self._plan.for_session(session.name)
        live = session.agent
        as_started = evolve(plan.agent, model=evolve(plan.agent.model, id=live.model.id), skills=live.skills)
        unchangeable = evolve(live, tools=(), servers=())
        self._refuse(session, self._beyond_allowlist(unchangeable), guard.fixed_departures(as_started, live))
        if live.model.id != plan.agent.model.id:
            self.warn(f"The session keeps the model that it began with, {live.model.id}.")
        if self._beyond_allowlist(live) and not session.stall and (last := session.transcript.last):
            await session.stop()
            self.inherited.add(last.mark.label)
            await self._equip(session, plan.phases[last.mark.phase])
        await self._fit_cap(session)
        session.watch.start(self._heard)

    async def _fit_cap(self, session: Session) -> None:
        """A cap is only lowered between turns, since the spend is unknown in one, and no cap may be less."""
        cents = self._cap_of(session)
        may_change = cents > (session.cap or 0) or (cents != session.cap and not session.busy)
        if may_change and cents > (session.cents or 0):
            await self.fence.before_paying()
            await session.set_cap(cents)
            if (turn := session.transcript.open) and not turn.interrupted:
                self.inherited.discard(turn.mark.label)

    async def _create(self, name: str, opening: Callable[[], Opening] | None = None) -> Session:
        plan = self._plan.for_session(name)
        service = self.service
        connection = self._connection
        if (cents := self._budget.cap(name, self.sessions)) <= 0:
            raise self.over_budget()
        texts = await asyncio.to_thread(self._material) if name == WRITER else {}
        texts |= (await asyncio.to_thread(opening)).mounts if opening else {}
        owner = plan.site if name == WRITER else f"{plan.site} {name}"
        ids = await connection.uploads.ensure(owner, texts, self.fence.before_paying)
        paths = {file_id: f"{UPLOADS_FOLDER}/{name}" for name, file_id in ids.items()}
        metadata = marks.run_metadata(plan.site, connection.key, self._request, self._basis, name)
        metadata |= marks.uploads_metadata(ids)

        async def act() -> Session:
            return await create_session(
                service,
                plan,
                environment_id=connection.project.environment_id,
                title=f"{owner} {connection.key}",
                metadata=metadata,
                mount_paths=paths,
                cents=cents,
            )

        async def find() -> Session | None:
            known = [session.id for session in self.sessions]
            listed = await connection.roster.just_created(plan.site)
            return next((session for session in listed if session.id not in known), None)

        self.sessions.append(session := await service.once(act, find, self.fence.before_paying))
        self.tell(events.SessionChanged())
        echo = session.agent
        self._refuse(session, guard.fixed_departures(plan.agent, echo), guard.departures(plan.agent, echo))
        if plan.agent.model.effort not in (None, echo.model.effort):
            self.warn(f"The service ignored the effort `{plan.agent.model.effort}`.")
        session.watch.start(self._heard)
        return session

    async def _session_for(self, phase: PhasePlan, opening: Callable[[], Opening] | None) -> Session:
        if (session := self.current.get(phase.session)) is None:
            return await self._create(phase.session, opening)
        if not (session.gone or session.expired):
            return session
        cause = "was terminated" if session.gone else "has lost its sandbox, which lasts 30 days"
        if sum(other.name == session.name for other in self.sessions) >= MOST_SESSIONS:
            fix = "Start a run with a new key."
            raise PhaseFailed(f"Session {session.id} {cause}, and was a replacement already. {fix}")
        self.warn(f"Session {session.id} {cause}, so the run goes on in a fresh one.")
        await session.stop()
        await session.watch.close()
        return await self._create(phase.session, opening)

    async def _make_room(self, session: Session) -> None:
        """Only one session works at a time, so their caps need not add up to the budget."""
        for one in self.current.values():
            if one.busy:
                await one.stop()
        await self._fit_cap(session)
        if session.at_cap or (session.cents or 0) >= self._cap_of(session):
            raise self.over_budget()

    async def _send(self, session: Session, text: str) -> None:
        await session.send(text, self.fence.before_paying)
        self._lines_left = _MOST_LINES_PER_TURN

    async def _equip(self, session: Session, phase: PhasePlan) -> None:
        self._refuse(session, self._beyond_allowlist(phase.agent))
        # Changing the tools may void the prompt cache, so it is only done if they differ.
        if any(guard.departures(phase.agent, session.agent)):
            await self.fence.before_paying()
            await session.swap_tools(phase.agent)
        self._refuse(session, guard.departures(phase.agent, session.agent))

    def _beyond_allowlist(self, agent: Agent) -> list[str]:
        return list(guard.beyond_allowlist(self._connection.project, self.site, agent))

    def _refuse(self, session: Session, *found: Iterable[str]) -> None:
        if violations := list(itertools.chain(*found)):
            raise Refused(f"{self.site}: session {session.id}: {v.rstrip('.')}." for v in violations)
