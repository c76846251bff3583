"""What a run assumes of the service, and the verdict on each, given what a probe has observed. Pure."""

import itertools
import json
from collections.abc import Iterator, Sequence
from datetime import datetime

from attrs import Factory, define

from editdesk.agents.doctor.health import Level
from editdesk.agents.evidence import Evidence, Lookup
from editdesk.agents.marks import Mark
from editdesk.agents.service import Json
from editdesk.agents.transcript import Usage, text_of, tool_of
from editdesk.policy import guard
from editdesk.policy.agent import Agent
from editdesk.redaction import one_line

ASSUMPTIONS = (
    *("overrides", "effort", "budget", "listing", "turns", "event order", "event stream"),
    *("mounted files", "outputs", "tool change", "search results", "fetched pages", "usage", "archiving"),
)
Verdict = tuple[Level, str]
PAGE = "https://example.com/"


@define
class Exchange:
    """One message of the probe, and what came of it."""

    mark: Mark
    events: list[Json] = Factory(list)
    written: str = ""

    @property
    def has_ended(self) -> bool:
        """Whether an idle event follows any sign of work, wherever our message stands."""
        signs = ("agent.", "span.", "session.error", "user.message")
        begun = itertools.dropwhile(lambda event: not event["type"].startswith(signs), self.events)
        return any(map(ends_a_turn, begun))

    @property
    def stop(self) -> str | None:
        last = next(filter(ends_a_turn, reversed(self.events)), None)
        return (last.get("stop_reason") or {}).get("type") if last and self.has_ended else None

    @property
    def causes(self) -> str:
        errors = (event.get("error") or {} for event in self.events if event["type"] == "session.error")
        told = (f"{error.get('type')}: {error.get('message')}" for error in errors)
        return one_line(", ".join([self.stop or "no stop reason", *told]), 400)

    @property
    def ran(self) -> set[str]:
        return {tool_of(call) for call, result in self.calls() if result and not result.get("is_error")}

    def calls(self) -> Iterator[tuple[Json, Json | None]]:
        """Each with its result."""
        results = {e.get("tool_use_id") or e.get("mcp_tool_use_id"): e for e in self.events}
        return (
            (event, results.get(event["id"])) for event in self.events if event["type"].endswith("tool_use")
        )

    def evidence_of(self, tool: str) -> Evidence:
        evidence = Evidence()
        for call, result in self.calls():
            if result and (lookup := Lookup.of(call)) and lookup.tool == tool:
                evidence.note(lookup, result)
        return evidence

    def shows(self, word: str) -> bool:
        return word in self.written + json.dumps([e for e in self.events if e["type"].startswith("agent.")])


def ends_a_turn(event: Json) -> bool:
    reason = (event.get("stop_reason") or {}).get("type")
    return event["type"] == "session.status_idle" and reason != "requires_action"


def of_echo(sent: Agent, echo: Agent) -> Verdict:
    found = [*guard.fixed_departures(sent, echo), *guard.departures(sent, echo)]
    if sent.system != echo.system:
        found.append("its system prompt is another")
    if found:
        return "problem", f"The session is not what was asked for: {'; '.join(found)}."
    return "ok", "The session echoes the model, system prompt, tools, servers and skills that were sent."


def of_conduct(first: Exchange, system_word: str, mounted_word: str) -> Verdict | None:
    """None unless the agent's work contradicts the echo."""
    if extra := first.ran - set(first.mark.tools):
        return "problem", f"The agent ran {_listed(extra)}, which the override had taken away."
    if first.shows(mounted_word) and not first.shows(system_word):
        return "problem", "The system prompt is echoed, but the agent did not know its code word."
    return None


def of_effort(sent: Agent, echo: Agent) -> Verdict:
    if sent.model.effort is None:
        return "warning", f"Not tested, since {sent.model.id} takes no effort."
    if sent.model.effort != echo.model.effort:
        return (
            "warning",
            f"`{sent.model.effort}` came back as `{echo.model.effort}`. A run goes on, and warns.",
        )
    return "ok", "The effort of an override is kept."


def of_order(exchanges: Sequence[Exchange]) -> Verdict:
    for exchange in exchanges:
        events = exchange.events
        kinds = [event["type"] for event in exchange.events]
        ours = (n for n, e in enumerate(events) if kinds[n] == "user.message" and Mark.of(text_of(e)))
        if (start := next(ours, None)) is None:
            return "problem", "Our message is not listed as processed with its first line whole."
        end = next((n for n, event in enumerate(events) if n > start and ends_a_turn(event)), None)
        if end is None or any(k.startswith("agent.") for k in [*kinds[:start], *kinds[end:]]):
            return "problem", "The agent's work does not lie between our message and the next idle event."
        if any(result and events.index(result) < events.index(call) for call, result in exchange.calls()):
            return "problem", "A tool's result comes before its call."
        if (times := [datetime.fromisoformat(event["processed_at"]) for event in events]) != sorted(times):
            return "problem", "The events are not listed in the order of their times."
    return "ok", "Our message comes first, then the agent's work, then the idle event."


def of_mount(first: Exchange, echoed: Sequence[str | None], path: str, word: str) -> Verdict:
    if first.shows(word):
        return "ok", "The agent read an uploaded file."
    if path not in echoed:
        return "problem", f"The session has nothing mounted at {path}."
    for call, result in first.calls():
        if path in json.dumps(call.get("input")):
            answer = one_line(text_of(result or {})) or "nothing"
            return "problem", f"The agent could not read {path}. The tool answered: {answer}"
    return "warning", "The file is mounted, but the agent did not try to read it."


def of_swap(first: Exchange, second: Exchange) -> Verdict:
    before, after = set(first.mark.tools), set(second.mark.tools)
    if extra := second.ran - after:
        return "problem", f"The change is echoed, but the agent still ran {_listed(extra)}."
    denied = {tool_of(call) for call, _ in second.calls() if call.get("evaluated_permission") == "deny"}
    if missing := denied & after:
        return "problem", f"The change is echoed, but the agent was denied {_listed(missing)}."
    if gained := second.ran - before:
        return (
            "ok",
            f"The change is echoed, and the next turn used {_listed(gained)} and no tool that was removed.",
        )
    return "ok", "The change is echoed, and the next turn used no tool that was removed."


def of_search(first: Exchange) -> Verdict:
    evidence = first.evidence_of("web_search")
    if evidence.seen:
        return "ok", "They show their addresses, so `unseen-source` can judge links."
    if not evidence.has_worked:
        return "warning", "Not tested, since the agent made no search that succeeded."
    return (
        "warning",
        "They show no address, so an article that links to a page it did not fetch waits for you.",
    )


def of_fetch(first: Exchange) -> Verdict:
    if "web_fetch" not in first.mark.tools:
        return "warning", "Not tested, since `web_fetch` is not in allow.tools."
    results = [result for call, result in first.calls() if result and tool_of(call) == "web_fetch"]
    if not results:
        return "warning", "Not tested, since the agent fetched nothing."
    evidence = first.evidence_of("web_fetch")
    if not evidence.has_worked:
        fix = "Check the organization's web settings and the environment's networking."
        return (
            "warning",
            f"{PAGE} could not be fetched ({one_line(text_of(results[-1])) or 'no reason given'}). {fix}",
        )
    kinds = ", ".join(dict.fromkeys(str(block.get("type")) for block in results[-1].get("content") or ()))
    held = f"The event holds {f'a block of type {one_line(kinds)}' if kinds else 'no content'}"
    size = sum(len(page.text) for page in evidence.pages)
    if any(page.is_whole for page in evidence.pages):
        return "ok", f"{held}, with {size:,} characters of text, so code can confirm quotations."
    if evidence.shows_pages:
        return (
            "warning",
            f"{held}, and not the page's whole text. A claim that code cannot confirm waits for you.",
        )
    return "warning", f"{held}, and no text. Code cannot confirm quotations, so verify's word will stand."


def of_usage(exchanges: Sequence[Exchange]) -> Verdict:
    snapshots = []
    for exchange in exchanges:
        end = max((n for n, event in enumerate(exchange.events) if ends_a_turn(event)), default=0)
        if not (told := [event for event in exchange.events[:end] if event["type"] == "session.usage"]):
            return "problem", "A turn ended with no usage event before it, so a phase's cost is unknown."
        snapshots.append(Usage.of(told[-1]))
    if any(snapshot.cents is None for snapshot in snapshots):
        return "problem", "The usage has no list_cost, so each run would count with its whole budget."
    if len(snapshots) < 2:
        return "warning", "The first turn reports its cost. Whether later ones add to it was not tested."
    before, after = snapshots
    spans = (Usage.of(event, "model_usage").tokens["output"] for event in exchanges[-1].events)
    is_only_the_last = before.tokens["output"] > 0 and after.tokens["output"] == sum(spans)
    if is_only_the_last or (after.cents or 0) < (before.cents or 0):
        return "problem", "The usage counts one turn and not the session, so costs would be too low."
    return "ok", "Each turn reports the session's cost so far."


def _listed(tools: set[str]) -> str:
    return one_line(", ".join(sorted(tools)))
