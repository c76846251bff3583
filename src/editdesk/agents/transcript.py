"""The state machine that reads a session's events. Pure: events in, state out.

A turn begins when the service has processed one of our marked messages, and ends at the first idle
after it that is not waiting for an answer. The session's status is never consulted, since it can be
wrong in both directions. Work that dies outside any turn is a stall. Events may repeat, and
their bodies are not kept. Other modules only read the state, and report what they learn by other means
through the public methods.
"""

from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from attrs import Factory, define, field, frozen

from editdesk.agents.evidence import Evidence, Lookup
from editdesk.agents.marks import Mark

Event = Mapping[str, Any]
Errors = dict[tuple[str, str], Event]
"""By their type, and the MCP server that they concern."""

_LONG_AGO = datetime.min.replace(tzinfo=UTC)


@frozen
class Usage:
    cents: int | None = None
    tokens: Counter[str] = Factory(Counter)

    @classmethod
    def of(cls, holder: Event, field: str = "usage") -> "Usage":
        usage = holder.get(field) or {}
        amount = (usage.get("list_cost") or {}).get("amount")
        by_lifetime = (usage.get("cache_creation") or {}).values()
        tokens = Counter(
            input=usage.get("input_tokens") or 0,
            output=usage.get("output_tokens") or 0,
            cache_read=usage.get("cache_read_input_tokens") or 0,
            cache_write=usage.get("cache_creation_input_tokens") or sum(filter(None, by_lifetime)),
        )
        return cls(None if amount is None else round(float(amount)), +tokens)


@frozen
class Call:
    id: str
    tool: str
    needs_confirmation: bool
    """Otherwise it is a custom tool that waits for its result."""


@frozen
class Stall:
    """Work died outside any turn. An unread message stays so until another wakes the session."""

    at: datetime
    stop: str = field(eq=False)
    errors: Errors = field(eq=False)


@define
class Turn:
    mark: Mark
    started_at: datetime
    usage_before: Usage
    usage_after: Usage | None = None
    request_tokens: Counter[str] = Factory(Counter)
    ended_at: datetime | None = None
    stop: str | None = None
    """The stop reason, or `terminated`. None while the turn lasts."""
    stop_detail: str = ""
    interrupted: bool = False
    errors: Errors = Factory(dict)
    calls: Counter[str] = Factory(Counter)
    denied: Counter[str] = Factory(Counter)
    trespasses: set[str] = Factory(set)
    """Tools that ran although the phase did not have them."""
    evidence: Evidence = Factory(Evidence)

    @property
    def cents(self) -> int | None:
        before, after = self.usage_before.cents, self.usage_after.cents if self.usage_after else None
        return None if before is None or after is None else after - before

    @property
    def tokens(self) -> Counter[str]:
        by_snapshots = self.usage_after and self.usage_after.tokens - self.usage_before.tokens
        return by_snapshots or self.request_tokens


class Transcript:
    def __init__(self) -> None:
        self.turns: dict[str, Turn] = {}
        self.queued: set[str] = set()
        """Labels of our messages that were accepted but not yet processed."""
        self.waiting: dict[str, Call] = {}
        """Calls that hold up the session until they are answered."""
        self.stall: Stall | None = None
        self.usage = Usage(cents=0)
        self.working = False
        self.at_cap = False
        self.terminated = False
        self.idles = 0
        self.cursor: datetime | None = None
        self._seen: set[str] = set()
        self._answered: set[str] = set()
        self._undecided: dict[str, Event] = {}
        self._lookups: dict[str, Lookup] = {}
        self._early_errors: Errors = {}

    @property
    def last(self) -> Turn | None:
        return next(reversed(self.turns.values()), None)

    @property
    def open(self) -> Turn | None:
        return self.last if self.last and self.last.stop is None else None

    @property
    def is_about_to_start(self) -> bool:
        return bool(self.queued) and not self.stall

    def read(self, event: Event) -> bool:
        """Returns whether the event was news."""
        kind = str(event.get("type"))
        if kind == "session.deleted":
            self.terminate(self.cursor)
            return True
        if kind not in _REACTIONS:
            return False
        stamp = event.get("processed_at")
        if not stamp and kind.startswith("user."):
            # It is queued. The same id comes again with its time, so it does not count as seen.
            if kind == "user.message" and (mark := Mark.of(text_of(event))) and mark.label not in self.turns:
                self.queued.add(mark.label)
            return False
        moment = datetime.fromisoformat(stamp) if stamp else self.cursor or _LONG_AGO
        identity = event.get("id") or f"{kind} {(moment - _LONG_AGO).total_seconds()}"
        if identity in self._seen:
            return False
        self._seen.add(identity)
        if stamp:
            self.cursor = max(self.cursor or moment, moment)
        _REACTIONS[kind](self, event, moment)
        return True

    def terminate(self, moment: datetime | None) -> None:
        self.terminated = True
        self._end_turn("terminated", moment)

    def stopped(self, moment: datetime) -> None:
        """The session no longer works, although no event may have said so."""
        if turn := self.open:
            turn.interrupted = True
            self._end_turn("end_turn", moment)

    def cap_changed(self) -> None:
        self.at_cap = False

    def queue_stalled(self, moment: datetime) -> None:
        """A message has stayed queued for so long that it will start nothing by itself."""
        if self.is_about_to_start:
            self.stall = Stall(moment, "end_turn", {})

    def answered(self, call_id: str) -> None:
        self._answered.add(call_id)
        call = self.waiting.pop(call_id, None)
        if call and self.last:
            self.last.denied[call.tool] += 1

    def _end_turn(self, stop: str, moment: datetime | None) -> None:
        self.working = False
        self.waiting.clear()
        self._undecided.clear()
        if turn := self.open:
            turn.stop = stop
            turn.ended_at = moment

    def _message(self, event: Event, moment: datetime) -> None:
        mark = Mark.of(text_of(event))
        if mark and mark.label not in self.turns:
            self._end_turn("end_turn", moment)
            unmeasured = self.last and not self.last.usage_after
            before = Usage(None, self.usage.tokens) if unmeasured else self.usage
            self.turns[mark.label] = Turn(mark, moment, before, errors=self._early_errors)
            self._early_errors = {}
            self.queued.discard(mark.label)
        self.working = True
        self.stall = None

    def _running(self, event: Event, moment: datetime) -> None:
        self.working = True
        self.at_cap = False
        self.stall = None
        # Raising the budget resumes the turn without a message.
        if self.last and self.last.stop == "budget_reached":
            self.last.stop = self.last.ended_at = None

    def _idle(self, event: Event, moment: datetime) -> None:
        if self.last and moment < self.last.started_at:
            return
        self.idles += 1
        reason = event.get("stop_reason") or {}
        if reason.get("type") == "requires_action":
            self.working = False
            # If it names no call, it can only be waiting for those that are still open.
            for call_id in reason.get("event_ids") or list(self._undecided):
                self._wait_for(self._undecided.pop(call_id, {"id": call_id}))
            return
        stop = reason.get("type") or "end_turn"
        if self.open:
            self.open.stop_detail = (event.get("stop_details") or {}).get("explanation") or ""
        elif (self.working and stop != "end_turn") or any_fatal(self._early_errors):
            self.stall = Stall(moment, stop, self._early_errors)
        self.at_cap = stop == "budget_reached"
        self._early_errors = {}
        self._end_turn(stop, moment)

    def _terminated(self, event: Event, moment: datetime) -> None:
        self.terminate(moment)

    def _interrupt(self, event: Event, moment: datetime) -> None:
        if self.open and moment >= self.open.started_at:
            self.open.interrupted = True
            # A session that is waiting for an answer is idle already, and may not say so again.
            if not self.working:
                self._end_turn("end_turn", moment)

    def _error(self, event: Event, moment: datetime) -> None:
        error = event.get("error") or {}
        # A server's connection is made between `running` and our message, before the turn begins.
        errors = self.open.errors if self.open else self._early_errors
        errors[str(error.get("type")), error.get("mcp_server_name") or ""] = error

    def _usage(self, event: Event, moment: datetime) -> None:
        self.usage = Usage.of(event)
        if self.open:
            self.open.usage_after = self.usage

    def _model_request(self, event: Event, moment: datetime) -> None:
        if self.open:
            self.open.request_tokens += Usage.of(event, "model_usage").tokens

    def _updated(self, event: Event, moment: datetime) -> None:
        if event.get("budget"):
            self.at_cap = False

    def _tool_use(self, event: Event, moment: datetime) -> None:
        call = {key: value for key, value in event.items() if key != "input"}
        permission = event.get("evaluated_permission")
        if permission != "deny" and (lookup := Lookup.of(event)):
            self._lookups[event["id"]] = lookup
        if permission is None:
            self._undecided[event["id"]] = call
        elif permission == "deny" and self.last:
            self.last.denied[tool_of(call)] += 1
        elif permission == "ask" or event["type"] == "agent.custom_tool_use":
            self._wait_for(call)
        else:
            self._ran(call)

    def _tool_result(self, event: Event, moment: datetime) -> None:
        call_id = event.get("tool_use_id") or event.get("mcp_tool_use_id") or ""
        if (lookup := self._lookups.pop(call_id, None)) and self.last:
            self.last.evidence.note(lookup, event)
        call = self._undecided.pop(call_id, None)
        if call and not event.get("is_error"):
            self._ran(call)

    def _answer(self, event: Event, moment: datetime) -> None:
        self.answered(event.get("tool_use_id") or event.get("custom_tool_use_id") or "")

    def _progress(self, event: Event, moment: datetime) -> None:
        """Changes nothing, but shows that the stream is alive."""

    def _wait_for(self, call: Event) -> None:
        if call["id"] not in self._answered:
            is_custom = call.get("type") == "agent.custom_tool_use"
            asks = not is_custom or call.get("evaluated_permission") == "ask"
            self.waiting.setdefault(call["id"], Call(call["id"], tool_of(call), asks))

    def _ran(self, call: Event) -> None:
        if turn := self.open:
            turn.calls[tool_of(call)] += 1
            server = call.get("mcp_server_name")
            if not (server in turn.mark.servers if server else call.get("name") in turn.mark.tools):
                turn.trespasses.add(tool_of(call))


_REACTIONS = {
    "user.message": Transcript._message,
    "user.interrupt": Transcript._interrupt,
    "user.tool_confirmation": Transcript._answer,
    "user.custom_tool_result": Transcript._answer,
    "session.status_running": Transcript._running,
    "session.status_rescheduled": Transcript._running,
    "session.status_idle": Transcript._idle,
    "session.status_terminated": Transcript._terminated,
    "session.error": Transcript._error,
    "session.usage": Transcript._usage,
    "session.updated": Transcript._updated,
    "span.model_request_start": Transcript._progress,
    "span.model_request_end": Transcript._model_request,
    "agent.tool_use": Transcript._tool_use,
    "agent.mcp_tool_use": Transcript._tool_use,
    "agent.custom_tool_use": Transcript._tool_use,
    "agent.tool_result": Transcript._tool_result,
    "agent.mcp_tool_result": Transcript._tool_result,
    "agent.thinking": Transcript._progress,
    "agent.message": Transcript._progress,
}


def any_fatal(errors: Errors, statuses: tuple[str, ...] = ("exhausted", "terminal")) -> bool:
    return any((error.get("retry_status") or {}).get("type") in statuses for error in errors.values())


def text_of(event: Event) -> str:
    blocks = event.get("content") or ()
    return "\n".join(block.get("text") or "" for block in blocks if block.get("type") == "text")


def tool_of(call: Event) -> str:
    return "/".join(filter(None, [call.get("mcp_server_name"), call.get("name")])) or "an unnamed tool"
