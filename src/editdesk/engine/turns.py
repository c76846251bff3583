"""When a phase gets another message. A first try, a task retry and a resumed run all come through here."""

from collections import Counter

from editdesk.agents.conversation import Conversation
from editdesk.agents.messages import Assignment
from editdesk.agents.turns import Result, result_of, revive
from editdesk.errors import PhaseFailed, TurnFailed, Unread
from editdesk.events import TurnLost
from editdesk.policy.plan import PhasePlan


class Turns:
    def __init__(self, conversation: Conversation, *, after_a_death: bool) -> None:
        """`after_a_death` says that the previous attempt died before it could report how it went."""
        self._conversation = conversation
        self._failures: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        # These are the turns whose failure a person has seen and resumed from. No attempt goes on past a
        # PhaseFailed by itself, so even after a death that holds for every turn but the last.
        self._reported = set(list(conversation.turns)[:-1] if after_a_death else conversation.inherited)

    async def result(self, assignment: Assignment) -> Result:
        """Sends a message only if the service holds no turn for the assignment that could still succeed."""
        conversation, phase = self._conversation, assignment.phase
        while True:
            try:
                return await self._result(assignment)
            except Unread as failure:
                conversation.warn(f"{phase.name}: {failure}")
                if not conversation.session.gone:
                    failure.may_retry = self._count_failure(phase)
                    raise

    async def _result(self, assignment: Assignment) -> Result:
        conversation, phase = self._conversation, assignment.phase
        while True:
            label = conversation.label_for(assignment)
            if label is None or label in self._failures:
                if conversation.has_unread_message:
                    await revive(conversation, phase)
                    continue
                label = await conversation.ask(assignment, self._failures.get(label or ""))
            session = conversation.session_of(label)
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

    def _count_failure(self, phase: PhasePlan) -> bool:
        """Returns whether the phase has a retry left."""
        self._counts[phase.name] += 1
        return self._counts[phase.name] <= phase.settings.retries

    def _lose(self, label: str, failure: Exception) -> None:
        self._failures[label] = str(failure)
        self._conversation.tell(TurnLost(label, str(failure)))
