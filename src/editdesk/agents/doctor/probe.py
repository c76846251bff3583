"""The one small paid session of `doctor --live`. It makes the calls that a run makes."""

import asyncio
import contextlib
import json
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime

import anthropic
from attrs import evolve

from editdesk.agents.doctor import assumptions
from editdesk.agents.doctor.assumptions import Exchange, Verdict, ends_a_turn
from editdesk.agents.marks import PROBE, Mark
from editdesk.agents.messages import paths_to_write
from editdesk.agents.outputs import FOLDER as OUTPUTS_FOLDER
from editdesk.agents.outputs import fetch_outputs
from editdesk.agents.roster import CLOCK_SKEW
from editdesk.agents.service import Json, Service, as_json, explained
from editdesk.agents.session import Session, SessionGone, create_session
from editdesk.agents.uploads import FOLDER as UPLOADS_FOLDER
from editdesk.agents.uploads import Uploads
from editdesk.errors import EditdeskError, Refused, ServiceError
from editdesk.policy import guard
from editdesk.policy.agent import Agent, Model
from editdesk.policy.lockfile import Project
from editdesk.policy.models import takes_effort
from editdesk.policy.plan import Plan
from editdesk.policy.tools import expand
from editdesk.redaction import one_line
from editdesk.waiting import poll

BUDGET_CENTS = 50
TURN_SECONDS = 120
_MOUNT = f"{UPLOADS_FOLDER}/notes.md"
_ERRANDS = {
    "read": f"- Call `read` on {_MOUNT}, which holds a code word.",
    "web_search": "- Call `web_search` once, for: RFC 9110",
    "web_fetch": f"- Call `web_fetch` on {assumptions.PAGE}, once.",
    "glob": f"- Call `glob` once, for: {OUTPUTS_FOLDER}/*",
    "grep": f"- Call `grep` once if you still have it, for `word` in {OUTPUTS_FOLDER}.",
}


class _Halt(Exception):
    """Nothing more can be tested, and a verdict says why."""


class Probe:
    def __init__(self, service: Service, project: Project, plan: Plan, tell: Callable[[str], None]) -> None:
        """`plan` lends its base and its model. Its servers, skills and vaults are left out."""
        self.verdicts: dict[str, Verdict] = {}
        self.exchanges: list[Exchange] = []
        self.session: Session | None = None
        self._service = service
        self._project = project
        self._tell = tell
        self._name, self._system_word, self._mounted_word = (secrets.token_hex(5) for _ in range(3))
        self._uploads = Uploads(service, self._name, is_first_attempt=True)
        self._file_ids: list[str] = []
        self._may_exist = self._may_be_working = self._has_streamed = False
        allowed = expand(project.config.allow.tools)
        model = plan.agent.model
        self.agent = evolve(
            plan.agent,
            model=Model(model.id, "low" if takes_effort(model.id) else None, None, model.inference_geo),
            system=f"You help to test a connection, in few words. Your own code word is {self._system_word}.",
            tools=tuple(
                tool for tool in ("read", "write", "grep", "web_search", "web_fetch") if tool in allowed
            ),
            servers=(),
            skills=(),
        )
        self._changed = evolve(self.agent, tools=tuple(t for t in ("read", "write", "glob") if t in allowed))
        overrides = ("model", "system", "tools", "mcp_servers", "skills")
        self._plan = evolve(plan, overrides=overrides, vaults={})
        found = [*guard.beyond_allowlist(project, plan.site, self.agent)]
        if not {"read", "write"} <= set(allowed):
            found.append("The test needs `text_editor` in allow.tools.")
        if found:
            raise Refused(found)

    async def run(self) -> None:
        """However it ends, `close` must follow."""
        with contextlib.suppress(_Halt):
            session = await self._open()
            listening = asyncio.create_task(self._listen(session))
            try:
                await self._converse(session)
                if await poll(self._is_streaming, 2):
                    self._note("event stream", ("ok", "It delivers a turn's events."))
                else:
                    self._note(
                        "event stream", ("warning", "It is silent, so a run sees each turn's end late.")
                    )
            finally:
                listening.cancel()
                await asyncio.gather(listening, return_exceptions=True)
                if judged := [exchange for exchange in self.exchanges if exchange.stop == "end_turn"]:
                    self._note("event order", assumptions.of_order(judged))
                    self._note("usage", assumptions.of_usage(judged))

    async def close(self) -> None:
        with self._testing("archiving", "Check in the Claude Console that the session has stopped."):
            if self._may_exist and not self.session:
                self.session = await poll(self._find, self._service.listing_lag)
            if session := self.session:
                if self._may_be_working:
                    await session.stop()
                await session.update_metadata({"editdesk_probe_ended": "true"})
                await session.archive()
                self._note("archiving", ("ok", "The session is stopped, marked and archived."))
        with contextlib.suppress(anthropic.APIError, ServiceError):  # The file expires by itself.
            await self._uploads.delete(self._file_ids)

    async def _open(self) -> Session:
        with self._testing("mounted files"):
            texts = {"notes.md": f"The file's code word is {self._mounted_word}.\n"}
            self._file_ids += (await self._uploads.ensure("doctor", texts, _unfenced)).values()
        with self._testing("overrides", halts=True):
            session = self.session = await self._create_what_is_accepted(self._file_ids)
        self._note("overrides", assumptions.of_echo(self.agent, session.agent))
        self._note("effort", assumptions.of_effort(self.agent, session.agent))
        if session.cap == BUDGET_CENTS:
            self._note("budget", ("ok", "The session has the cap that was sent."))
        else:
            self._note(
                "budget", ("problem", "The session lacks the cap that was sent, so nothing was asked of it.")
            )
        await self._time_listing()
        # Nothing is sent to a session that could do or spend more than was checked.
        if "problem" in (self.verdicts["overrides"][0], self.verdicts["budget"][0]):
            raise _Halt
        return session

    async def _create_what_is_accepted(self, file_ids: Sequence[str]) -> Session:
        """A refusal makes no session, so it can try again with less, and learn what the cause was."""
        try:
            return await self._create(file_ids)
        except anthropic.BadRequestError as error:
            cause = one_line(error.api_message or "no message", 400)
            if self.agent.model.effort and "effort" in cause:
                self.agent = evolve(self.agent, model=evolve(self.agent.model, effort=None))
                return await self._create_what_is_accepted(file_ids)
            if not file_ids:
                raise
        session = await self._create([])
        self._note("mounted files", ("problem", f"A session with a file is refused: {cause}"))
        return session

    async def _create(self, file_ids: Sequence[str]) -> Session:
        async def act() -> Session:
            self._may_exist = True
            try:
                return await create_session(
                    self._service,
                    evolve(self._plan, agent=self.agent),
                    environment_id=self._project.environment_id,
                    title="editdesk doctor --live",
                    metadata={PROBE: self._name},
                    mount_paths=dict.fromkeys(file_ids, _MOUNT),
                    cents=BUDGET_CENTS,
                )
            except anthropic.APIStatusError as error:
                self._may_exist = error.status_code >= 500
                raise

        return await self._service.once(act, self._find)

    async def _find(self) -> Session | None:
        since = datetime.now(UTC) - CLOCK_SKEW
        async for one in self._service.api.sessions.list(
            agent_id=self.agent.id, created_at_gte=since, limit=100
        ):
            if (one.metadata or {}).get(PROBE) == self._name:
                return Session(self._service, as_json(one))
        return None

    async def _time_listing(self) -> None:
        lag = self._service.listing_lag
        began = time.monotonic()
        with self._testing("listing"):
            if not await poll(self._find, lag, longest_pause=0.5):
                fix = "Raise service.listing_lag, or a lost reply may be paid for twice."
                raise ServiceError(f"The new session is still not listed after {lag:g} s. {fix}")
            took = time.monotonic() - began
            self._note(
                "listing", ("ok", f"The new session is listed within {took:.1f} s, of {lag:g} s allowed.")
            )

    async def _converse(self, session: Session) -> None:
        errands = ("read", "web_search", "web_fetch")
        first = await self._ask(session, self.agent, "research", "proposal.json", errands)
        if verdict := assumptions.of_conduct(first, self._system_word, self._mounted_word):
            self._note("overrides", verdict)
        self._note(
            "mounted files", assumptions.of_mount(first, session.mount_paths, _MOUNT, self._mounted_word)
        )
        self._note("search results", assumptions.of_search(first))
        self._note("fetched pages", assumptions.of_fetch(first))
        if first.ran - set(self.agent.tools):
            raise _Halt
        with self._testing(
            "tool change", "If it asks for a beta flag, name that in service.betas.", halts=True
        ):
            await session.swap_tools(self._changed)
            if found := list(guard.departures(self._changed, session.agent)):
                self._note("tool change", ("problem", f"After the change {'; '.join(found)}."))
                raise _Halt
        second = await self._ask(session, self._changed, "edit", "en.md", ("glob", "grep"))
        self._note("tool change", assumptions.of_swap(first, second))
        self._note("turns", ("ok", "Both ended by themselves."))

    async def _ask(
        self, session: Session, agent: Agent, phase: str, name: str, tools: Sequence[str]
    ) -> Exchange:
        """The mark and the file's name have the form of a run's, since that form is under test too."""
        mark = Mark(phase=phase, turn=1, round=1, tools=agent.tools, servers=())
        steps = [_ERRANDS[tool] for tool in tools if tool in (*self.agent.tools, *agent.tools)]
        steps.append(
            "- Write every code word that you know to the file below, and repeat them in your answer."
        )
        parts = [mark.line(), "This is a test. Take these steps, and no others:", "\n".join(steps)]
        self.exchanges.append(exchange := Exchange(mark))
        self._tell(f"Turn {len(self.exchanges)} of 2...")
        with self._testing("turns", halts=True):
            earlier = len(await self._events(session))

            async def has_ended() -> bool:
                await session.watch.catch_up()
                for call in list(session.transcript.waiting.values()):
                    await session.decline(call)
                exchange.events = (await self._events(session))[earlier:]
                return exchange.has_ended or bool(session.stall) or session.gone

            self._may_be_working = True
            await session.send("\n\n".join([*parts, paths_to_write(mark, [name])]), _unfenced)
            if not await poll(has_ended, TURN_SECONDS, longest_pause=1):
                raise ServiceError(f"Turn {len(self.exchanges)} did not end within {TURN_SECONDS} s.")
            self._may_be_working = not exchange.has_ended
            if exchange.stop != "end_turn":
                raise ServiceError(f"Turn {len(self.exchanges)} stopped early ({exchange.causes}).")
        with self._testing("outputs"):
            names = [f"{mark.label}-{name}"]
            [file] = await fetch_outputs(self._service, session.id, names, self._service.output_wait)
            exchange.written = file.text
            self._note(
                "outputs", ("ok", "What the agent writes is listed under its name, and can be fetched.")
            )
        with self._testing("turns", halts=True):
            exchange.events = (await self._events(session))[earlier:]  # Some may have come after the idle.
        return exchange

    async def _events(self, session: Session) -> list[Json]:
        """Read apart from the transcript, which takes for granted what is under test here."""
        listing = self._service.api.sessions.events.list(session.id, limit=1000)
        return [event async for one in listing if (event := as_json(one)).get("processed_at")]

    async def _listen(self, session: Session) -> None:
        while not self._has_streamed:
            with contextlib.suppress(anthropic.APIError, json.JSONDecodeError):
                async with await self._service.streaming.sessions.events.stream(session.id) as stream:
                    async for event in stream:
                        self._has_streamed |= isinstance(event, anthropic.BaseModel) and ends_a_turn(
                            as_json(event)
                        )
            await asyncio.sleep(1)

    async def _is_streaming(self) -> bool:
        return self._has_streamed

    @contextlib.contextmanager
    def _testing(self, assumption: str, fix: str = "", *, halts: bool = False) -> Iterator[None]:
        try:
            with explained():
                yield
        except (EditdeskError, SessionGone) as error:
            cause = (str(error) or "The session was terminated.").removesuffix(" Run `editdesk doctor`.")
            self._note(assumption, ("problem", f"{cause} {fix}".strip()))
            if halts:
                raise _Halt from error

    def _note(self, assumption: str, verdict: Verdict) -> None:
        """The first problem with an assumption stands."""
        if self.verdicts.get(assumption, ("ok", ""))[0] != "problem":
            self.verdicts[assumption] = verdict


async def _unfenced() -> None:
    """No other attempt can own the probe."""
