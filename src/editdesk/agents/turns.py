"""Following one turn to its end, and collecting what it wrote."""

import asyncio
from datetime import UTC, datetime
from typing import Any

from attrs import frozen

from editdesk.agents.conversation import Conversation
from editdesk.agents.evidence import Evidence
from editdesk.agents.messages import Assignment
from editdesk.agents.outputs import Output, fetch_outputs
from editdesk.agents.session import Session
from editdesk.agents.transcript import Errors, Turn, any_fatal
from editdesk.errors import Interrupted, ModelRefused, PhaseFailed, TurnFailed, Unread
from editdesk.events import SessionChanged, TurnBegun
from editdesk.policy.phases import RESEARCH
from editdesk.policy.plan import PhasePlan
from editdesk.redaction import one_line


@frozen
class Result:
    files: list[Output]
    value: Any
    """What the phase's check made of the files."""
    round: int = 1
    passages: tuple[str, ...] | None = None
    """The ids that the turn was asked to repair. None if it has handed back whole files."""
    final: frozenset[str] = frozenset()
    """The names of its files and the ids of its passages on which work is built, so that they stand."""


async def result_of(conversation: Conversation, label: str, work: Assignment, was_reported: bool) -> Result:
    """`was_reported` says that a person has seen this turn fail, and has chosen to resume the run."""
    turn = await _follow(conversation, label, work.phase, was_reported)
    _raise_if_blind(conversation, turn)
    return await _collect(conversation, turn, work)


async def revive(conversation: Conversation, phase: PhasePlan) -> None:
    """Returns once the unread message has begun its turn, or the service has shown that it dropped it."""
    session = conversation.current[phase.session]
    seconds = phase.settings.timeout
    turns = len(session.transcript.turns)
    idles = session.transcript.idles
    await conversation.wake(phase)
    try:
        async with asyncio.timeout(seconds):
            while len(session.transcript.turns) == turns and not session.gone:
                if session.transcript.idles == idles:
                    await _advance(conversation, session, phase.name)
                    continue
                await session.watch.reread()
                _raise_if_stalled(conversation, session)
                if not session.transcript.waiting:
                    break
                idles = session.transcript.idles
    except TimeoutError:
        raise await _timed_out(conversation, session, seconds) from None
    for turn in list(session.transcript.turns.values())[turns:]:
        conversation.tell(TurnBegun(turn.mark.phase, turn.mark.turn))
        conversation.tell(SessionChanged())


async def _follow(conversation: Conversation, label: str, phase: PhasePlan, was_reported: bool) -> Turn:
    session = conversation.session_of(label, phase)
    seconds = phase.settings.timeout
    idles = session.transcript.idles
    try:
        async with asyncio.timeout(seconds):
            while True:
                transcript = session.transcript
                if turn := transcript.turns.get(label):
                    _raise_if_hopeless(turn, finished=turn.stop == "end_turn" and was_reported)
                    if turn.stop:
                        return turn
                elif transcript.terminated:
                    raise TurnFailed("The session was terminated.")
                elif transcript.idles > idles or session.stall:
                    # The session went idle, yet our message was never seen to start.
                    await session.watch.reread()
                    idles = session.transcript.idles
                    _raise_if_stalled(conversation, session)
                    continue
                await _advance(conversation, session, label)
    except TimeoutError:
        # A silent stream may have hidden a turn that ended in time.
        await session.watch.catch_up()
        if (turn := session.transcript.turns.get(label)) and turn.stop:
            _raise_if_hopeless(turn)
            return turn
        _raise_if_stalled(conversation, session)
        raise await _timed_out(conversation, session, seconds) from None


async def _advance(conversation: Conversation, session: Session, label: str) -> None:
    if call := next(iter(session.transcript.waiting.values()), None):
        await session.decline(call)
        cause = "needed a person" if call.needs_confirmation else "is a custom tool that no run provides"
        conversation.warn(f"{label}: `{one_line(call.tool)}` {cause}, and was declined.")
    else:
        await session.watch.advance()


async def _timed_out(conversation: Conversation, session: Session, seconds: float) -> TurnFailed:
    await conversation.fence.confirm()
    await session.stop()
    kind = Unread if session.stall else TurnFailed
    return kind(f"The turn passed its timeout of {seconds:g} s and was interrupted.")


def _raise_if_stalled(conversation: Conversation, session: Session) -> None:
    if stall := session.stall:
        _raise_if_incurable(stall.errors)
        if session.at_cap:
            raise conversation.over_budget()
        if any_fatal(stall.errors, ("terminal",)):
            session.transcript.terminate(stall.at)
        raise Unread(f"The turn died before it read its message ({_causes(stall.stop, stall.errors)}).")


def _causes(stop: str | None, errors: Errors) -> str:
    return one_line(", ".join([str(stop), *(kind for kind, _ in errors)]))


def _raise_if_hopeless(turn: Turn, *, finished: bool = False) -> None:
    """A `finished` turn is kept even though an MCP server rejected its credential."""
    if turn.trespasses:
        tools = one_line(", ".join(sorted(turn.trespasses)))
        fix = "Look at the session in the Claude Console before you resume."
        raise PhaseFailed(f"The agent ran {tools}, which {turn.mark.phase} does not have. {fix}")
    if turn.stop == "refusal":
        detail = one_line(turn.stop_detail) or "no reason given"
        raise ModelRefused(f"The model refused (refusal): {detail}. Change the topic or the prompt.")
    _raise_if_incurable(turn.errors, finished=finished)


def _raise_if_blind(conversation: Conversation, turn: Turn) -> None:
    """An article that is written with no source could not be published, so it is not paid for."""
    turns = [one for _, one in conversation.turns.values()]
    if (turn.mark.phase, turn.stop) == (RESEARCH.name, "end_turn") and turn is turns[-1]:
        evidence = Evidence.joined(one.evidence for one in turns)
        if evidence.search_error and not evidence.has_worked:
            raise PhaseFailed(
                f"Every web search failed ({one_line(evidence.search_error)}), so nothing was written. The "
                "likely cause is the organization's web settings: allow web search in the Claude Console. "
                "An environment with limited networking can block it too."
            )


def _raise_if_incurable(errors: Errors, *, finished: bool = False) -> None:
    for (kind, server), error in errors.items():
        message = one_line(error.get("message") or "")
        if kind == "billing_error":
            fix = "Check billing in the Claude Console."
            raise PhaseFailed(f"The service reports a billing error: {message} {fix}")
        if kind == "mcp_authentication_failed_error" and not finished:
            fix = "Renew it in the vault."
            raise PhaseFailed(f"MCP server `{one_line(server)}` rejected its credential: {message} {fix}")


async def _collect(conversation: Conversation, turn: Turn, assignment: Assignment) -> Result:
    label = turn.mark.label
    service = conversation.service
    session = conversation.turns[turn.mark.label][0]
    if turn.interrupted and label not in conversation.inherited and not session.gone:
        raise Interrupted("Somebody else interrupted the session.")
    if turn.interrupted:
        raise TurnFailed("The turn was interrupted before it was done.")
    if turn.stop not in ("end_turn", "budget_reached"):
        if any_fatal(turn.errors, ("terminal",)):
            session.transcript.terminate(turn.ended_at)
        raise TurnFailed(f"The turn died ({_causes(turn.stop, turn.errors)}).")
    for kind, server in turn.errors:
        if server:
            conversation.warn(f"{label}: MCP server `{one_line(server)}` failed ({one_line(kind)}).")

    # A turn that stopped at the budget has written its files only if it finished just as it got there.
    paused = turn.stop == "budget_reached" and session.at_cap and not session.gone
    wait = service.output_wait
    may_go_on = turn.stop == "budget_reached" and not paused
    if label in conversation.inherited and turn.ended_at and not may_go_on:
        wait -= max(0, (datetime.now(UTC) - turn.ended_at).total_seconds())
    try:
        names = [f"{label}-{name}" for name in assignment.files]
        files = await fetch_outputs(service, session.id, names, wait)
        if assignment.check:
            return Result(files, assignment.check(files, turn.mark))
        texts = {file.name: file.text for file in files}
        return Result(files, assignment.phase.definition.check(texts, assignment.categories))
    except TurnFailed:
        if paused:
            raise conversation.over_budget() from None
        raise
