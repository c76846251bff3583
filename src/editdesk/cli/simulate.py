"""`editdesk simulate`."""

import contextlib
import signal
import tempfile
from pathlib import Path

from editdesk.cli.shared.output import show, tell
from editdesk.errors import UsageError
from editdesk.simulator.app import running
from editdesk.simulator.workspace import Workspace


def simulate(*, port: int = 4300, turn_seconds: float = 1, answers: Path | None = None) -> None:
    """Run the simulator alone. It keeps nothing when it ends.

    Args:
        port: The port on loopback. Default: 4300; 0 takes a free one.
        turn_seconds: How long each turn takes. Default: 1.
        answers: Write each turn to this folder, and wait until a person or a model has put its files there.
    """
    workspace = Workspace()
    workspace.conditions.turn_seconds = turn_seconds
    if answers:
        workspace.answers = answers = _writable(answers.expanduser().absolute())
    author = f"each turn waits for its answer in {answers}" if answers else "a script writes the articles"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with contextlib.suppress(KeyboardInterrupt), running(workspace, port) as url:
            tell(f"This is a simulator: {author}, and nothing is paid for. To use it:")
            show(f"export ANTHROPIC_BASE_URL={url} ANTHROPIC_API_KEY=simulated")
            signal.pause()
    except (OSError, OverflowError) as error:
        raise UsageError(f"Cannot listen on port {port}: {error}. Choose another with --port.") from error


def _writable(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UsageError(
            f"--answers: nothing can be written in {folder}: {error.strerror}. Name another."
        ) from error
    return folder
