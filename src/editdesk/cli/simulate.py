"""`editdesk simulate`."""

import contextlib
import signal

from editdesk.cli.shared.output import show, tell
from editdesk.errors import UsageError
from editdesk.simulator.app import running
from editdesk.simulator.workspace import Workspace


def simulate(*, port: int = 4300, turn_seconds: float = 1) -> None:
    """Run the simulator alone. It keeps nothing when it ends.

    Args:
        port: The port on loopback. Default: 4300; 0 takes a free one.
        turn_seconds: How long each turn takes. Default: 1.
    """
    workspace = Workspace()
    workspace.conditions.turn_seconds = turn_seconds
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with contextlib.suppress(KeyboardInterrupt), running(workspace, port) as url:
            tell("This is a simulator: a script writes the articles, and nothing is paid for. To use it:")
            show(f"export ANTHROPIC_BASE_URL={url} ANTHROPIC_API_KEY=simulated")
            signal.pause()
    except (OSError, OverflowError) as error:
        raise UsageError(f"Cannot listen on port {port}: {error}. Choose another with --port.") from error
