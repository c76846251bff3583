"""How the sessions of a run share its budget."""

from collections.abc import Sequence

from attrs import frozen

from editdesk.agents.session import Session
from editdesk.errors import OverBudget
from editdesk.policy.models import VERIFY_SHARE
from editdesk.policy.phases import WRITER


@frozen
class Budget:
    cents: int
    has_judge: bool
    """Whether verify has a session of its own, for which the writer must leave enough."""

    def cap(self, name: str, others: Sequence[Session]) -> int:
        """What a session of this name may spend in all."""
        left = self.cents - sum(other.cents or 0 for other in others)
        if name == WRITER:
            return left - self._kept(others)
        # A writer whose cost the service has not told may have spent all that it could.
        untold = (other.cap or 0 for other in others if other.name == WRITER and other.cents is None)
        return left - max(untold, default=0)

    def reached(self, sessions: Sequence[Session]) -> OverBudget:
        kept = self._kept(sessions)
        is_left = kept and sum(session.cents or 0 for session in sessions) < self.cents
        rest = f", but for ${kept / 100:.2f} that is kept for verify" if is_left else ""
        fix = "Raise usd_per_run to go on in the same session."
        return OverBudget(f"The run has reached its budget of ${self.cents / 100:.2f}{rest}. {fix}")

    def _kept(self, sessions: Sequence[Session]) -> int:
        """A later verdict judges only what has changed, so a third of the share is enough for it."""
        share = int(self.cents * VERIFY_SHARE) if self.has_judge else 0
        return max(share - sum(one.cents or 0 for one in sessions if one.name != WRITER), share // 3)
