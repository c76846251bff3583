"""`editdesk backup`."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Iterator
from pathlib import Path

from editdesk.cli.shared.connection import with_drafts
from editdesk.cli.shared.output import show, warn
from editdesk.deployments.server.location import own_database
from editdesk.drafts.folders import Folders
from editdesk.drafts.latest import all_waiting
from editdesk.errors import UsageError
from editdesk.policy.config_file import load_config
from editdesk.runtime.history import History
from editdesk.runtime.undocumented.backup import check_destination, write_backup
from editdesk.runtime.undocumented.database import Database

_ELSEWHERE = (
    "Back that database up where it is: with `pg_dump` for PostgreSQL, or with `sqlite3 prefect.db "
    '".backup FILE"` for SQLite. Prefect Cloud gives no such copy, so keep the output of '
    "`editdesk report --runs --format csv`."
)


def backup(file: Path, /) -> None:
    """Write the run records and the waiting drafts to one SQLite file. It also works while `serve` runs.

    Args:
        file: The file to write. An earlier backup of that name is replaced once the new one is complete.
    """
    config = load_config()
    if not (path := own_database(config.folder)):
        place = (
            "the Prefect server at PREFECT_API_URL"
            if os.environ.get("PREFECT_API_URL")
            else "a database of your own"
        )
        raise UsageError(f"The records are not in the project's folder, but in {place}. {_ELSEWHERE}")
    target, database = Path(os.path.realpath(os.path.expanduser(file))), Database(path)  # noqa: PTH111
    if not (path.exists() or Folders(config).open()):
        raise UsageError(f"{config.folder} has had no run yet, so there is nothing to back up.")
    check_destination(target, path)
    with _stopping_cleanly():
        if not database.is_ready() or _unstored(database, Folders(config)):
            with_drafts(config, lambda drafts: drafts.sweep(warn))
        _warn_of_gaps(database, Folders(config))
        contents = write_backup(database, target)
    counts = f"Run records: {contents.records}. Waiting drafts: {contents.drafts}."
    show(f"Wrote {file} ({target.stat().st_size / 1e6:.1f} MB). {counts}")


def _warn_of_gaps(database: Database, folders: Folders) -> None:
    for stored, draft in asyncio.run(all_waiting(History(database), folders)).values():
        fix = f"Copy {draft.folder} as well."
        if draft.is_open and (
            draft.problem or not (stored and stored.texts and stored.text_id == draft.text_id)
        ):
            warn(f"The backup lacks the present text of {draft.name}. {fix}")
        elif draft.is_open and draft.edited_files and not draft.without_secrets().is_whole:
            warn(f"{draft.name} has text that looks like a secret, which the backup leaves out. {fix}")
    warn(*dict.fromkeys(folders.problems))


def _unstored(database: Database, folders: Folders) -> bool:
    """Without `serve`, nothing has told the database of a person's edits."""
    found = asyncio.run(all_waiting(History(database), folders)).values()
    return any(stored is None or stored.version != draft.version for stored, draft in found)


@contextlib.contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """SIGTERM and a closed terminal unwind like Ctrl-C, so that the unfinished copy is removed."""
    numbers = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
