"""Takes a turn, or gives its earlier result, so that no step needs to know of earlier attempts."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from attrs import evolve

from editdesk.agents.conversation import Conversation
from editdesk.agents.marks import Mark
from editdesk.agents.messages import Assignment
from editdesk.agents.outputs import Output
from editdesk.agents.turns import Result, result_of, revive
from editdesk.errors import PhaseFailed, TurnFailed, Unread
from editdesk.events import TurnLost
from editdesk.policy.phases import EDIT, RESEARCH, VERIFY
from editdesk.policy.plan import PhasePlan

Edit = Literal["repair", "rewrite"]


class Turns:
    def __init__(self, conversation: Conversation, *, after_a_death: bool, is_over: bool) -> None:
        """`after_a_death` says that the previous attempt died before it could report how it went.

        A run that `is_over` is only read back.
        """
        self._conversation = conversation
        self._is_over = is_over
        self._failures: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        # These are the turns whose failure a person has seen and resumed from. No attempt goes on past a
        # PhaseFailed by itself, so even after a death that holds for every turn but the last.
        self._reported = set(list(conversation.turns)[:-1] if after_a_death else conversation.inherited)

    async def take(self, assignment: Assignment) -> Result:
        """Sends a message only if the service holds no turn for the assignment that could still succeed.

        There is no verdict on a version that an earlier attempt has gone past without one.
        """
        conversation = self._conversation
        phase = assignment.phase
        if phase.name == RESEARCH.name:
            assignment = evolve(assignment, round=max(assignment.round, self._round_of(phase.name)))
        is_outdated = self._is_over or self._round_of(EDIT.name) > assignment.round
        if phase.definition.judges and is_outdated and not self._label_for(assignment):
            return Result([], None)
        if whole := await self._revised_whole(assignment):
            return whole
        while True:
            try:
                return self._described(await self._result(assignment))
            except Unread as failure:
                conversation.warn(f"{phase.name}: {failure}")
                if not conversation.current[phase.session].gone:
                    failure.may_retry = self._count_failure(phase)
                    raise

    def next_edit(self, round: int, basis: Sequence[Output], wanted: Edit, *, may_pay: bool) -> Edit | None:
        """A round that is paid for takes place, and stays of its kind, whatever is `wanted` today."""
        if mark := self._mark_for(EDIT.name, round, basis):
            return "repair" if mark.passages else "rewrite"
        return wanted if (may_pay or self._round_of(EDIT.name) >= round) and not self._is_over else None

    def has_verdict(self, round: int) -> bool:
        """Whether an attempt has asked for one in that round."""
        return self._mark_for(VERIFY.name, round, ()) is not None

    async def _result(self, assignment: Assignment) -> Result:
        conversation = self._conversation
        phase = assignment.phase
        while True:
            label = self._label_for(assignment)
            if label is None or label in self._failures:
                if self._is_over:
                    raise PhaseFailed("The run has ended. For another article, start one with a new key.")
                if conversation.has_unread_message(phase):
                    await revive(conversation, phase)
                    continue
                if assignment.is_void:
                    return Result([], None, assignment.round, ())
                label = await conversation.ask(assignment, self._failures.get(label or ""))
            session = conversation.session_of(label, phase)
            try:
                return await result_of(conversation, label, assignment, label in self._reported)
            except Unread:
                raise  # The turn has not begun, so it is not lost.
            except TurnFailed as failure:
                if session.transcript.open and session.transcript.open.mark.label == label:
                    continue  # The turn had paused at its budget, and has only now gone on.
                self._lose(label, failure)
                if session.gone:
                    continue  # The next message goes to a fresh session, of which there is at most one.
                may_retry = self._count_failure(phase)
                if label not in conversation.inherited:
                    # The task is retried after its delay. An earlier attempt's failure needs no such wait.
                    failure.may_retry = may_retry
                    raise
            except PhaseFailed as failure:
                self._lose(label, failure)
                if label not in self._reported:
                    raise

    async def _revised_whole(self, assignment: Assignment) -> Result | None:
        """An earlier release asked for a revision as whole files. A live session may hold such a turn."""
        mark = self._mark_for(assignment.phase.name, assignment.round, assignment.basis)
        if assignment.whole_files and mark and mark.passages is None:
            phase = evolve(assignment.phase, definition=EDIT)
            with contextlib.suppress(TurnFailed, PhaseFailed):
                whole = Assignment(phase, mark.round, "", assignment.whole_files)
                return self._described(
                    await result_of(self._conversation, mark.label, whole, was_reported=True)
                )
        return None

    def _described(self, result: Result) -> Result:
        """Adds what the turn was asked, and what of its answer the turns after it have taken as it was."""
        if not result.files:
            return result
        own, *later = itertools.dropwhile(
            lambda mark: mark.label != result.files[0].label, self._marks()[::-1]
        )
        final = {file.name for file in result.files} if later else set()
        following = next((mark for mark in later if (mark.phase, mark.round) != (own.phase, own.round)), None)
        if following and following.passages != ():
            final |= set(own.passages or ()) - set(following.passages or ())
        return evolve(result, round=own.round, passages=own.passages, final=frozenset(final))

    def _marks(self) -> list[Mark]:
        """Newest first."""
        return [turn.mark for _, turn in reversed(self._conversation.turns.values())]

    def _round_of(self, phase: str) -> int:
        return next((mark.round for mark in self._marks() if mark.phase == phase), 0)

    def _mark_for(
        self, phase: str, round: int, basis: Sequence[Output], follows: str | None = None
    ) -> Mark | None:
        """The latest turn of this round that came after the turns that it builds on."""
        sources = {output.label for output in basis}
        later = itertools.takewhile(lambda mark: mark.label not in sources, self._marks())
        return next(
            (mark for mark in later if (mark.phase, mark.round, mark.follows) == (phase, round, follows)),
            None,
        )

    def _label_for(self, assignment: Assignment) -> str | None:
        """The latest turn that was given this very assignment. A turn on other inputs does not count."""
        mark = self._mark_for(assignment.phase.name, assignment.round, assignment.basis, assignment.follows)
        is_same = mark and (mark.inputs is None or set(assignment.inputs or ()) <= set(mark.inputs))
        return mark.label if mark and is_same else None

    def _count_failure(self, phase: PhasePlan) -> bool:
        """Returns whether the phase has a retry left."""
        self._counts[phase.name] += 1
        return self._counts[phase.name] <= phase.settings.retries

    def _lose(self, label: str, failure: Exception) -> None:
        self._failures[label] = str(failure)
        self._conversation.tell(TurnLost(label, str(failure)))
