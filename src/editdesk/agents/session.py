"""One session on the service, and everything that may be done to it."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import anthropic
from anthropic import omit
from attrs import evolve, frozen

from editdesk.agents import wire
from editdesk.agents.marks import FORMAT, name_of
from editdesk.agents.service import Fence, Json, Service, as_json
from editdesk.agents.transcript import Call, Stall, Transcript, Usage
from editdesk.agents.watch import Watch
from editdesk.errors import OverBudget, ServiceError, UsageError
from editdesk.policy.agent import Agent
from editdesk.policy.phases import WRITER
from editdesk.policy.plan import Plan
from editdesk.waiting import poll

SANDBOX_LIFE = timedelta(days=30)
STOP_SECONDS = 120
_STATUS_LAG_SECONDS = 30
_START_SECONDS = 60
"""How long a sandbox may take to start, during which a message stays queued."""
_REFUSALS = (anthropic.BadRequestError, anthropic.ConflictError, anthropic.NotFoundError)
_NOBODY_THERE = "This run is unattended, so the call cannot be made. Carry on without it."


class SessionGone(Exception):
    """The session was terminated, archived or deleted under us."""


@frozen
class _Sending:
    at: float
    turns: int
    stall: Stall | None
    """How many turns there were before it, and the stall that it is to end."""
    is_accepted: bool = False


class Session:
    def __init__(self, service: Service, resource: Json) -> None:
        self.id: str = resource["id"]
        self.watch = Watch(service, self.id)
        self._service = service
        self._status: str
        self._unconfirmed: _Sending | None = None
        """The last message that may have been sent."""
        self._note(resource)
        if self.metadata.get("editdesk", FORMAT) != FORMAT:
            raise UsageError(f"Session {self.id} was started by a newer editdesk. Upgrade this one.")

    @property
    def transcript(self) -> Transcript:
        return self.watch.transcript

    @property
    def name(self) -> str:
        return name_of(self.metadata)

    @property
    def workspace_id(self) -> str | None:
        return self._service.workspace_id

    @property
    def stall(self) -> Stall | None:
        """None again once a message has been sent to end it."""
        stall = self.transcript.stall
        return None if self.gone or (self._unconfirmed and self._unconfirmed.stall == stall) else stall

    @property
    def gone(self) -> bool:
        return self.transcript.terminated or self._status == "terminated" or self.archived

    @property
    def expired(self) -> bool:
        return datetime.now(UTC) - self.created_at >= SANDBOX_LIFE

    @property
    def busy(self) -> bool:
        transcript = self.transcript
        return not self.gone and bool(transcript.working or transcript.open or transcript.is_about_to_start)

    @property
    def running(self) -> bool:
        """Goes by the status alone, which can be late to show both a start and an end."""
        return not self.gone and self._status != "idle"

    @property
    def cents(self) -> int | None:
        """The cost so far, or None if the service has not told."""
        last = self.transcript.last
        if last is None and (self.stall or not self._unconfirmed):
            return self._reported_cents or 0
        told = filter(None, [self._reported_cents, self.transcript.usage.cents])
        return max(told, default=last.cents if last else None)

    @property
    def at_cap(self) -> bool:
        return self.transcript.at_cap or (self.cap is not None and (self.cents or 0) >= self.cap)

    async def load(self) -> None:
        await self.watch.catch_up()
        if self.gone:
            self.transcript.terminate(self.transcript.cursor)

    async def refresh(self) -> None:
        try:
            self._note(as_json(await self._service.api.sessions.retrieve(self.id)))
        except anthropic.NotFoundError:
            self._status = "terminated"
        if self.gone:
            await self.load()

    async def await_start(self) -> None:
        """If a turn is about to begin or go on, returns once the events show it."""

        async def is_settled() -> bool:
            await self._read_news()
            return bool(self.transcript.open) or not (self.busy or self.running)

        if not self.transcript.open and (self.busy or self.running):
            await poll(is_settled, _START_SECONDS)

    async def swap_tools(self, agent: Agent) -> None:
        update = self._service.api.sessions.update
        await self._when_idle(
            lambda: update(self.id, agent=wire.tools_and_servers(agent), betas=self._service.betas)
        )

    async def set_cap(self, cents: int) -> None:
        paused = self.transcript.at_cap
        self._note(as_json(await self._service.api.sessions.update(self.id, budget=wire.budget(cents))))

        async def resumed() -> bool:
            await self.watch.catch_up()
            return self.transcript.idles > idles or self.transcript.working

        idles = self.transcript.idles
        self.transcript.cap_changed()
        if paused:
            # Work resumes with no message, unless the turn had finished just as it crossed the cap.
            await poll(resumed, self._service.listing_lag)
            await self.refresh()
            await self.await_start()

    async def send(self, text: str, fence: Fence) -> None:
        turns = len(self.transcript.turns)
        stall = self.transcript.stall

        async def act() -> bool:
            self._unconfirmed = sending = _Sending(time.monotonic(), turns, stall)
            message: Any = {"type": "user.message", "content": [{"type": "text", "text": text}]}
            await self._service.unrepeated.sessions.events.send(
                self.id, events=[message], betas=self._service.betas
            )
            self._unconfirmed = evolve(sending, is_accepted=True)
            return True

        async def find() -> bool:
            await self._read_news()
            # The listing may lack a queued message, but only our message can have made the session busy.
            return self._has_arrived() or self.busy

        try:
            await self._service.once(act, find, fence)
        except _REFUSALS as error:
            self._unconfirmed = None
            await self.refresh()
            if self.gone:
                raise SessionGone from error
            if self.at_cap:
                raise OverBudget("The session has reached its budget.") from error
            raise

    async def decline(self, call: Call) -> None:
        """Denies a confirmation, or answers a custom tool with an error, since a run is unattended."""
        answer: Any = {
            "type": "user.tool_confirmation",
            "tool_use_id": call.id,
            "result": "deny",
            "deny_message": _NOBODY_THERE,
        }
        if not call.needs_confirmation:
            answer = {
                "type": "user.custom_tool_result",
                "custom_tool_use_id": call.id,
                "is_error": True,
                "content": [{"type": "text", "text": _NOBODY_THERE}],
            }

        async def act() -> object:
            return await self._service.unrepeated.sessions.events.send(self.id, events=[answer])

        async def find() -> bool:
            await self.watch.catch_up()
            return call.id not in self.transcript.waiting

        try:
            await self._service.once(act, find)
        except _REFUSALS:
            # Either an earlier attempt has answered, or the service was not waiting yet.
            if not await poll(find, self._service.listing_lag):
                await self._service.once(act, find)
        self.transcript.answered(call.id)

    async def stop(self) -> None:
        """Returns once the session has stopped working. It needs no stream, so it works during shutdown."""
        begun_at = time.monotonic()
        interrupted_at = None
        if self.busy or self.running or self._may_start():
            interrupted_at = await self._interrupt()
        while True:
            await self._read_news()
            transcript = self.transcript
            waited = time.monotonic() - begun_at
            if waited > _START_SECONDS:
                transcript.queue_stalled(datetime.now(UTC))
            may_start = self._may_start() or (transcript.open and interrupted_at is None)
            if self.gone or not (transcript.working or self.running or may_start):
                break
            if waited > STOP_SECONDS:
                raise ServiceError(f"Session {self.id} did not stop. Interrupt it in the Claude Console.")
            # A message that was still queued starts its turn after the interrupt, so that needs another.
            unheeded = transcript.open and not transcript.open.interrupted and transcript.working
            if self.busy and (interrupted_at is None or (unheeded and time.monotonic() - interrupted_at > 2)):
                interrupted_at = await self._interrupt()
            await asyncio.sleep(0.25 if waited < 3 else 1.5)
        transcript.stopped(datetime.now(UTC))

    async def update_metadata(self, patch: dict[str, str | None]) -> None:
        self._note(as_json(await self._service.api.sessions.update(self.id, metadata=patch)))

    async def archive(self) -> None:
        if not self.gone:
            await self._when_idle(lambda: self._service.api.sessions.archive(self.id))

    async def _read_news(self) -> None:
        await self.watch.catch_up()
        await self.refresh()

    def _may_start(self) -> bool:
        """Whether a message could still be on its way into the session."""
        sent = self._unconfirmed
        patience = _START_SECONDS if sent and sent.is_accepted else self._service.listing_lag
        is_recent = sent is not None and time.monotonic() - sent.at < patience
        return self.transcript.is_about_to_start or (is_recent and not self._has_arrived())

    def _has_arrived(self) -> bool:
        """Whether the events show that the last message has begun a turn, ended a stall or met one."""
        sent = self._unconfirmed
        transcript = self.transcript
        return sent is not None and (len(transcript.turns), transcript.stall) != (sent.turns, sent.stall)

    async def _interrupt(self) -> float:
        try:
            await self._service.urgent.sessions.events.send(self.id, events=[{"type": "user.interrupt"}])
        except _REFUSALS:
            await self.refresh()
            if self.running:
                raise
        return time.monotonic()

    async def _when_idle(self, change: Callable[[], Awaitable[anthropic.BaseModel]]) -> None:
        """The status can trail the idle event, and meanwhile changes are refused with a plain 400."""
        deadline = time.monotonic() + _STATUS_LAG_SECONDS
        refusals_while_idle = 0

        async def is_accepted() -> bool:
            nonlocal refusals_while_idle
            try:
                self._note(as_json(await change()))
            except _REFUSALS as error:
                await self.refresh()
                if self.gone:
                    raise SessionGone from error
                refusals_while_idle += not (self.running or "running" in str(error.api_message))
                if refusals_while_idle > 5 or time.monotonic() > deadline:
                    raise
                return False
            return True

        await poll(is_accepted, longest_pause=2)

    def _note(self, resource: Json) -> None:
        self.agent = wire.read_agent(resource["agent"])
        self.metadata: dict[str, str] = resource.get("metadata") or {}
        self.mount_paths = [one.get("mount_path") for one in resource.get("resources") or ()]
        self.created_at = datetime.fromisoformat(resource["created_at"])
        self.archived = bool(resource.get("archived_at"))
        self.cap = int(resource["budget"]["max_list_cost"]["amount"]) if resource.get("budget") else None
        self._status = resource["status"]
        self._reported_cents = Usage.of(resource).cents


async def create_session(
    service: Service,
    plan: Plan,
    *,
    environment_id: str,
    title: str,
    metadata: dict[str, str],
    mount_paths: Mapping[str, str],
    cents: int,
) -> Session:
    """For the `act` of `Service.once`. `mount_paths` are by file id."""
    mounts: Any = [
        {"type": "file", "file_id": file, "mount_path": path} for file, path in mount_paths.items()
    ]
    created = await service.unrepeated.sessions.create(
        agent=wire.overrides(plan),
        environment_id=environment_id,
        title=title,
        metadata=metadata,
        resources=mounts or omit,
        vault_ids=list(dict.fromkeys(plan.vaults.values())) or omit,
        budget=wire.budget(cents),
        betas=service.betas,
    )
    return Session(service, as_json(created))


def current_ones(sessions: Sequence[Session]) -> dict[str, Session]:
    """By name. A session is no longer current once a later one of its name has replaced it."""
    return {session.name: session for session in sessions}


def main_of(sessions: Sequence[Session]) -> Session:
    """The writer's, unless that has been deleted. It carries the run's request and its ending."""
    return current_ones(sessions).get(WRITER, sessions[-1])


def total_cents(sessions: Sequence[Session]) -> int | None:
    costs = [session.cents for session in sessions]
    return None if None in costs else sum(filter(None, costs))
