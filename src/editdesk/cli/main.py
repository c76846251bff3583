"""The `editdesk` command: its subcommands, and the one place where errors become messages."""

import contextlib
import gc
import io
import os
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import App, CycloptsError, Parameter

from editdesk.errors import EditdeskError

app = App(
    name="editdesk",
    help="Several blogs, one Claude Managed Agent: guarded, resumable article runs on Prefect.",
    default_parameter=Parameter(negative=(), show_default=False),
    help_format="plaintext",
    result_action="return_int_as_exit_code_else_zero",
)
for position, (name, summary) in enumerate(
    {
        "demo": "Run the four example sites on the simulator. Needs no key.",
        "add": "Study a blog's repository and add it as a site. Needs no key.",
        "init": "Write a starter project with no repository.",
        "setup": "Create or update the base agent, the environment and the skills.",
        "doctor": "Check everything that a run needs. Only --live pays for a session.",
        "plan": "Show each site's final configuration and the guard's verdict.",
        "run": "Write an article now, or resume a run.",
        "revise": "Update a published article.",
        "fix": "Fix the passages of published articles in which the gate finds errors.",
        "serve": "Start Prefect's server and UI, the schedules and a worker.",
        "open": "Log in to the UI of a running `serve`, in your browser.",
        "deploy": "Apply the deployments to an existing Prefect server.",
        "worker": "Run a worker for an existing Prefect server.",
        "check": "Run the gate on files, or on all of a site's articles.",
        "review": "List, show, approve, revise, reject or reopen drafts and held articles.",
        "status": "Show what waits for you, runs, failed, was spent and comes next.",
        "report": "Show runs and costs by date, site and model, or their totals.",
        "backup": "Write the run records and the waiting drafts to one file.",
        "simulate": "Run the simulator alone.",
    }.items()
):
    module = "serve" if name in ("deploy", "worker") else name
    app.command(f"editdesk.cli.{module}:{name}", name=name, help=summary, sort_key=position)


@app.meta.default
def launch(
    *tokens: Annotated[str, Parameter(show=False, allow_leading_hyphen=True)],
    config: Annotated[
        Path | None, Parameter(help="The config file. Default: $EDITDESK_CONFIG, or ./sites.toml.")
    ] = None,
    verbose: Annotated[bool, Parameter(help="Show Prefect's own log, and tracebacks.")] = False,
) -> int:
    if config:
        # Flows take it from here too, so that no flow parameter needs to name a file.
        os.environ["EDITDESK_CONFIG"] = str(config.expanduser().absolute())
    if verbose:
        os.environ["EDITDESK_VERBOSE"] = "1"
    status: int = app(tokens, exit_on_error=False)
    return status


def run_command(arguments: list[str]) -> int:
    try:
        return int(app.meta(arguments, exit_on_error=False))
    except CycloptsError:
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        return 141
    except (EditdeskError, OSError) as error:
        if os.environ.get("EDITDESK_VERBOSE"):
            raise
        from editdesk.redaction import redact

        print(f"error: {redact(str(error))}", file=sys.stderr)
        return error.exit_status if isinstance(error, EditdeskError) else 1


def main() -> None:
    # Loading Prefect and the SDK makes a million objects, which the default threshold scans over and over.
    gc.set_threshold(50_000, 20, 100)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")  # Whatever locale cron or systemd gives.
    status = run_command(sys.argv[1:])
    with contextlib.suppress(OSError):
        sys.stdout.flush()
    # All is closed and sent by now. A normal exit would spend a second on freeing those objects.
    os._exit(status)
