"""One simulated session: its status, its history and its turns."""

import asyncio
import time
from collections import deque
from typing import Any

from editdesk.simulator import shapes, writer
from editdesk.simulator.agent import Agent
from editdesk.simulator.answers import Answers
from editdesk.simulator.basics import Json, Refusal, new_file, new_id, now, text_content
from editdesk.simulator.configuration import enabled_tools
from editdesk.simulator.script import Conditions, Mishap, Script


class Session:
    def __init__(self, resource: Json, request: Json, script: Script, answers: Answers | None) -> None:
        self.resource = resource
        self.script = script
        self.history: list[Json] = []
        self.files: list[tuple[Json, bytes, float]] = []
        """Listing entry, content, and when it becomes visible."""
        self.listeners: set[asyncio.Queue[Json]] = set()
        self.ledger: Json = {
            "request": request,
            "turns": [],
            "swaps": 0,
            "interrupts": 0,
            "answers": 0,
            "mounted": {},
            "written": {},
        }
        self.working = False
        self._idle_at = float("-inf")
        self._cents = 0
        self._tokens = 0
        self._queued: deque[tuple[Json, Json]] = deque()
        self._worker: asyncio.Task[None] | None = None
        self._turn: asyncio.Task[str] | None = None
        self._asks: dict[str, asyncio.Event] = {}
        self._budget_raised: asyncio.Event | None = None
        self._terminated = False
        self._agent = Agent(resource, self.ledger["mounted"], script, self.emit, answers)

    @property
    def status(self) -> str:
        if self._terminated or self.resource["archived_at"]:
            return "terminated"
        lagging = time.monotonic() - self._idle_at < self._conditions.status_lag
        return "running" if self.working or lagging else "idle"

    @property
    def unread(self) -> list[Json]:
        return [message for message, _ in self._queued]

    def view(self) -> Json:
        return self.resource | {"status": self.status}

    def emit(self, kind: str, /, **fields: Any) -> Json:
        event = {"id": new_id("sevt"), "type": kind, **fields, "processed_at": now()}
        self.history.append(event)
        self._broadcast(event)
        return event

    def receive(self, event: shapes.Event) -> Json:
        if self.status == "terminated":
            raise Refusal("the session is terminated or archived")
        fields = event.model_dump(exclude_unset=True)
        if isinstance(event, shapes.Message):
            return self._queue(fields, "\n".join(block.text for block in event.content))
        if isinstance(event, shapes.Interrupt):
            self.ledger["interrupts"] += 1
            if self._budget_raised:
                return fields | {"id": ""}
            if self._turn:
                asyncio.get_running_loop().call_later(self._conditions.interrupt_lag, self._turn.cancel)
            return self.emit(event.type, id="")
        call = event.tool_use_id if isinstance(event, shapes.Confirmation) else event.custom_tool_use_id
        self.ledger["answers"] += 1
        if call in self._asks:
            self._asks.pop(call).set()
        elif isinstance(event, shapes.Confirmation):
            raise Refusal(f"no tool call {call} is waiting for confirmation")
        return self.emit(event.type, **fields)

    def set_budget(self, budget: shapes.Budget | None) -> None:
        if budget and not self.resource["budget"]:
            raise Refusal("a budget can only be set at create", code="budget_create_only")
        if budget and int(budget.max_list_cost.amount) <= self._cents:
            raise Refusal("the budget must be above the spend so far", code="budget_not_raised")
        self.resource["budget"] = budget and budget.model_dump()
        if self._budget_raised:
            self._budget_raised.set()

    def terminate(self) -> None:
        self._terminated = True
        self.working = False
        self.emit("session.status_terminated")

    @property
    def _conditions(self) -> Conditions:
        return self.script.conditions

    @property
    def _at_cap(self) -> bool:
        budget = self.resource["budget"]
        return bool(budget) and self._cents >= int(budget["max_list_cost"]["amount"])

    def _broadcast(self, event: Json) -> None:
        for listener in self.listeners:
            listener.put_nowait(event)

    def _queue(self, fields: Json, text: str) -> Json:
        if self._asks:
            raise Refusal("tool calls are waiting for an answer")
        if self._at_cap:
            raise Refusal("the session has reached its budget")
        message = fields | {"id": new_id("sevt"), "processed_at": None}
        agent = self.resource["agent"]
        entry = {
            "phase": writer.requested(text)[0],
            "text": text,
            "tools": sorted(enabled_tools(agent)),
            "mcp_servers": [server["name"] for server in agent["mcp_servers"]],
            "sent_at": time.time(),
            "read_at": None,
            "ended_at": None,
        }
        self.ledger["turns"].append(entry)
        self._queued.append((message, entry))
        self._broadcast(message)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return message

    async def _work(self) -> None:
        while self._queued and not self._terminated:
            await asyncio.sleep(self._conditions.queue_lag)
            message, entry = self._queued[0]
            mishap = self.script.mishap_for(entry["phase"], self.resource["metadata"])
            self._run()
            if mishap and mishap.unread:
                stop = await self._suffer(mishap) or "end_turn"
                if not self._terminated:
                    self._idle(stop)
                return
            self._queued.popleft()
            entry["read_at"] = time.time()
            is_late = self._conditions.departure == "message_after_idle"
            if not is_late:
                self.emit("user.message", id=message["id"], content=message["content"])
            self._turn = asyncio.create_task(self._take_turn(entry["text"], mishap))
            await asyncio.wait([self._turn])
            stop = "end_turn" if self._turn.cancelled() else self._turn.result()
            self._turn = None
            self._asks.clear()
            entry["ended_at"] = time.time()
            has_died = stop == "retries_exhausted"
            is_joined = self._queued and self._conditions.joins_queued and not has_died
            if not self._terminated and not is_joined:
                self._idle(stop)
            if is_late:
                self.emit("user.message", id=message["id"], content=message["content"])
            if has_died:
                break  # What is still queued waits for another message.

    def _run(self) -> None:
        if not self.working:
            self.working = True
            self.emit("session.status_running")

    def _idle(self, reason: str, **stop: Any) -> None:
        usage: Json = {"input_tokens": self._tokens, "output_tokens": self._tokens // 5}
        if self._conditions.cents_per_turn is not None:
            usage["list_cost"] = {"amount": str(self._cents), "currency": "USD"}
        self.resource["usage"] = usage
        stop_reason = {"type": reason, **stop}
        details = {"type": "refusal", "explanation": "(simulated)"} if reason == "refusal" else None
        thread = {"agent_name": "main", "session_thread_id": "sthr_1"}
        self.emit("session.thread_status_idle", stop_reason=stop_reason, **thread)
        if self._conditions.departure != "usage_missing":
            self.emit("session.usage", usage=usage)
        self.emit("session.status_idle", stop_reason=stop_reason, stop_details=details)
        self.working, self._idle_at = False, time.monotonic()

    async def _take_turn(self, message: str, mishap: Mishap | None) -> str:
        start = self.emit("span.model_request_start")
        if self._conditions.departure == "usage_per_turn":
            self._cents = self._tokens = 0
        self._cents += self._conditions.cents_per_turn or 0
        self._tokens += 5000
        answer = self._agent.begin(message)
        if mishap and (stop := await self._suffer(mishap)):
            return stop
        await asyncio.sleep(self._conditions.turn_seconds)
        for name, content in (await self._agent.files(message, answer, mishap)).items():
            self._save(name, content)
        tokens = {
            "input_tokens": 5000,
            "output_tokens": 1000,
            "cache_creation_input_tokens": 0,
            "cache_read_input_tokens": 0,
        }
        self.emit("span.model_request_end", model_request_start_id=start["id"], model_usage=tokens)
        self._say(answer or f"(simulated) The {writer.requested(message)[0] or 'requested'} work is done.")
        return "budget_reached" if self._at_cap else "end_turn"

    async def _suffer(self, mishap: Mishap) -> str | None:
        """Returns a stop reason if the mishap ends the turn."""
        match mishap.kind:
            case "die" | "billing":
                kind = "billing_error" if mishap.kind == "billing" else "model_overloaded_error"
                self._error(kind, "exhausted")
                return "retries_exhausted"
            case "refusal":
                return "refusal"
            case "terminate":
                self._error("unknown_error", "terminal")
                self._idle("retries_exhausted")
                self.terminate()
                return "terminated"
            case "hang":
                await asyncio.Event().wait()
            case "slow":
                began = time.monotonic()
                # Read afresh, so that a test can hold a turn and let it go from another thread.
                while (left := began + mishap.amount - time.monotonic()) > 0:  # noqa: ASYNC110
                    await asyncio.sleep(min(left, 0.05))
            case "mcp_auth":
                server = self.resource["agent"]["mcp_servers"][0]["name"]
                self._error("mcp_authentication_failed_error", "exhausted", mcp_server_name=server)
            case "budget":
                self._cents = int(self.resource["budget"]["max_list_cost"]["amount"])
                self._budget_raised = asyncio.Event()
                await self._pause(self._budget_raised, "budget_reached")
                self._budget_raised = None
            case "ask" | "custom_tool" | "unlisted_call":
                if mishap.kind == "ask":
                    call = self.emit("agent.tool_use", name="write", input={}, evaluated_permission="ask")
                else:
                    call = self.emit("agent.custom_tool_use", name="publish_now", input={})
                self._asks[call["id"]] = asyncio.Event()
                listed = [] if mishap.kind == "unlisted_call" else [call["id"]]
                await self._pause(self._asks[call["id"]], "requires_action", event_ids=listed)
            case "rogue_tool":
                self.emit("agent.tool_use", name="web_fetch", input={}, evaluated_permission="allow")
                await asyncio.Event().wait()
            case "denied_tool":
                self.emit("agent.tool_use", name="web_fetch", input={}, evaluated_permission="deny")
            case "flood":
                for count in range(int(mishap.amount)):
                    self._say(mishap.text)
                    await asyncio.sleep(0 if count % 100 else 0.01)
        return None

    async def _pause(self, until: asyncio.Event, reason: str, **stop: Any) -> None:
        self._idle(reason, **stop)
        await until.wait()
        self._run()

    def _say(self, text: str) -> None:
        self.emit("agent.message", **text_content(text))

    def _error(self, kind: str, retry: str, **fields: str) -> None:
        error = {"type": kind, "message": "(simulated)", "retry_status": {"type": retry}, **fields}
        self.emit("session.error", error=error)

    def _save(self, name: str, content: bytes) -> None:
        name = f"outputs_{name}" if self._conditions.departure == "outputs_renamed" else name
        entry = new_file(name, "text/plain", content) | {
            "downloadable": True,
            "scope": {"type": "session", "id": self.resource["id"]},
        }
        self.ledger["written"][name] = len(content)
        self.files.append((entry, content, time.monotonic() + self._conditions.file_lag))
