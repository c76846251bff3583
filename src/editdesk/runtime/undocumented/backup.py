"""A consistent copy of the project's database as one file, taken while a server may be writing to it."""

import contextlib
import os
import re
import shutil
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from attrs import frozen
from filelock import FileLock

from editdesk.errors import EditdeskError, UsageError
from editdesk.files import digest
from editdesk.runtime.names import RECORD_TYPE, WAITING_TYPE
from editdesk.runtime.undocumented.database import Database

_WAL_MODE = b"\2"
"""The 19th byte of a database that a server uses, and of no backup."""
_KEY = r"(?:(?<![A-Za-z0-9])|(?<=\\[bfnrt])|(?<=\\u[0-9a-fA-F]{4}))(?:sk-ant-|edk1_)[A-Za-z0-9_-]{16,}"
"""In JSON, what stands before a key may be an escape, which ends in a letter or a digit."""
_KEY_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "PREFECT_SERVER_API_AUTH_STRING")
_SHORTEST_KEY = 16
"""A shorter value is a stand-in such as `dummy`, which an article may well contain."""


@frozen
class Contents:
    records: int
    drafts: int


def check_destination(target: Path, database: Path) -> None:
    """A slip in the name must not destroy anything but an earlier backup."""
    if target.is_dir():
        raise UsageError(f"{target} is a folder. Name the file to write, such as {target / 'editdesk.db'}.")
    if not target.parent.is_dir():
        raise UsageError(f"{target}: the folder {target.parent} does not exist. Create it first.")
    if target in {
        database.resolve().with_name(database.name + end) for end in ("", "-wal", "-shm", "-journal")
    }:
        raise UsageError(f"{target} is among the files that are being backed up. Name another file.")
    if target.exists() and _records_in(target) is None:
        raise UsageError(f"{target} exists and is no backup, so it was left as it is. Name another file.")


def write_backup(database: Database, target: Path) -> Contents:
    """`target` is replaced in one step, and only by a copy that has passed SQLite's own check."""
    # It is a folder, since SQLite leaves a journal beside a file that it could not finish.
    partial = target.with_name(f".{target.name}.partial") / "copy.db"
    with FileLock(database.path.with_name("backup.lock")), database.opened() as source:
        try:
            shutil.rmtree(partial.parent, ignore_errors=True)  # A backup that was killed has left it.
            partial.parent.mkdir(mode=0o700)
            partial.touch(mode=0o600)
            contents = _copy(source, partial)
            _protect_fuller(target, contents)
            with partial.open("rb") as file:
                os.fsync(file.fileno())
            partial.replace(target)
        except (OSError, sqlite3.Error) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            fix = f"Check the free space and the permissions there, and that {database.path} is whole."
            raise EditdeskError(f"No backup was written to {target}: {cause}. {fix}") from error
        finally:
            shutil.rmtree(partial.parent, ignore_errors=True)
    return contents


def _records_in(backup: Path) -> int | None:
    """None if the file is neither a backup nor empty."""
    with contextlib.suppress(OSError, sqlite3.Error):
        if backup.is_file():
            with backup.open("rb") as file:
                if (header := file.read(19)).endswith(_WAL_MODE):
                    return None
            with contextlib.closing(sqlite3.connect(f"{backup.as_uri()}?immutable=1", uri=True)) as earlier:
                return _contents_of(earlier).records if header else 0
    return None


def _copy(source: sqlite3.Connection, partial: Path) -> Contents:
    # It reads one moment's state, the write-ahead log included, and leaves out all that has been deleted.
    source.execute("VACUUM INTO ?", [str(partial)])
    with contextlib.closing(sqlite3.connect(partial, isolation_level=None)) as copy:
        copy.executescript("PRAGMA journal_mode = OFF; PRAGMA secure_delete = ON")
        _remove_keys(copy)
        if (verdict := copy.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(verdict)
        return _contents_of(copy)


def _contents_of(backup: sqlite3.Connection) -> Contents:
    count = "SELECT count(DISTINCT key) FROM artifact WHERE type = ?"
    return Contents(*(backup.execute(count, [kind]).fetchone()[0] for kind in (RECORD_TYPE, WAITING_TYPE)))


def _protect_fuller(target: Path, contents: Contents) -> None:
    """After the loss of the database, a nightly backup would otherwise replace the one copy that is left."""
    if (records := _records_in(target) or 0) > contents.records:
        raise UsageError(
            f"{target} holds {records} run records, and the project has only {contents.records}, so it was "
            "left as it is. If records were lost, restore it. Otherwise name another file."
        )


def _remove_keys(copy: sqlite3.Connection) -> None:
    """editdesk stores no key, but Prefect stores whatever a person pastes into one of its forms."""
    own = [key for name in _KEY_VARIABLES if len(key := os.environ.get(name, "").strip()) >= _SHORTEST_KEY]
    keys = re.compile("|".join([*map(re.escape, own), _KEY]))
    copy.create_function("without_keys", 1, lambda text: keys.sub(_stand_in, text))
    for table, column in list(_columns(copy)):
        for mark in ("sk-ant-", "edk1_", *own):
            change = f"UPDATE {table} SET {column} = without_keys({column})"
            copy.execute(f"{change} WHERE typeof({column}) = 'text' AND instr({column}, ?)", [mark])


def _stand_in(key: re.Match[str]) -> str:
    """Two names that differ only in a key must still differ, since Prefect keeps some names unique."""
    return f"[redacted-{digest(key[0])[:6]}]"


def _columns(copy: sqlite3.Connection) -> Iterator[tuple[str, str]]:
    """Quoted for SQL. Ids and times are passed over, which is most of them."""
    query = """SELECT t.name, c.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c
        WHERE t.type = 'table' AND c.type IN ('JSON', 'TEXT', 'VARCHAR')
        AND t.sql NOT LIKE 'CREATE VIRTUAL%'"""
    for names in copy.execute(query):
        table, column = ('"{}"'.format(name.replace('"', '""')) for name in names)
        yield table, column
