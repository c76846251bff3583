"""Every error that editdesk raises on purpose, split by what should happen next."""

from collections.abc import Iterable


class EditdeskError(Exception):
    """A problem whose message names the cause and the fix, so it is shown without a traceback."""

    exit_status = 1


class UsageError(EditdeskError):
    """The command line, the configuration or another input is wrong."""

    exit_status = 2


class Refused(EditdeskError):
    """The guard said no. Never retried."""

    exit_status = 2

    def __init__(self, violations: Iterable[str]) -> None:
        self.violations = tuple(violations)
        super().__init__(self.violations)

    def __str__(self) -> str:
        return " ".join(self.violations)


class ServiceError(EditdeskError):
    """The service refused a call, or stayed out of reach through all the backing off."""


class TurnFailed(EditdeskError):
    """A turn went wrong in a way that one more message can put right. The only error that is retried."""

    may_retry = False


class Unread(TurnFailed):
    """A turn died before it read its message. The service keeps the message, so it is not sent again."""


class PhaseFailed(EditdeskError):
    """A turn went wrong in a way that another message would only repeat."""


class ModelRefused(PhaseFailed):
    """The model would not do what the turn asked for."""


class OverBudget(EditdeskError):
    """A limit on spending was reached."""


class Interrupted(EditdeskError):
    """Somebody else stopped the turn that this attempt was following."""


class Superseded(EditdeskError):
    """A newer attempt owns the run. This one must leave the session and the record alone."""


class GitError(EditdeskError):
    """A site's repository could not be read or written."""


class PushRejected(GitError):
    """The remote did not take a push, perhaps because another came first."""
