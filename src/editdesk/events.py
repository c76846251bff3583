"""What a run reports as it goes. The record, the log and the terminal are all fed by these events."""

from collections.abc import Callable, Sequence

from attrs import asdict, frozen


@frozen
class Event:
    line = ""
    """How the event reads after the site's name. An event with no line is not shown."""

    def __str__(self) -> str:
        return self.line.format(**asdict(self, recurse=False))


Tell = Callable[[Event], None]


@frozen
class Started(Event):
    key: str
    line = "starts, with the key {key}"


@frozen
class Waiting(Event):
    what: str
    line = "waits for {what}"


@frozen
class Resumed(Event):
    session_id: str
    line = "resumes session {session_id}"


class SessionChanged(Event):
    """A session was created, or it began to work on a message."""


@frozen
class TurnBegun(Event):
    phase: str
    turn: int
    line = "{phase} (turn {turn})"


@frozen
class AgentActed(Event):
    action: str
    line = "the agent {action}"


@frozen
class TurnLost(Event):
    label: str
    problem: str


@frozen
class SentBack(Event):
    judge: str
    findings: Sequence[str]

    def __str__(self) -> str:
        more = f" (and {len(self.findings) - 1} more)" if len(self.findings) > 1 else ""
        return f"{self.judge} sends the article back: {self.findings[0]}{more}"


@frozen
class Repaired(Event):
    count: int
    total: int
    line = "{count} of {total} passages are fixed"


@frozen
class Warned(Event):
    warning: str
    line = "{warning}"


@frozen
class Noticed(Event):
    """Something that a person should be told now, and that the record need not keep."""

    remark: str
    line = "{remark}"


@frozen
class Broke(Event):
    """An error that editdesk did not raise on purpose, whose traceback belongs in the log."""

    error: BaseException


class Amended(Event):
    """The record has changed after the run's end."""


class Stopping(Event):
    line = "stopping"


class Left(Event):
    line = "leaves the run to another attempt"


class Ended(Event):
    """The record now holds the run's outcome."""
