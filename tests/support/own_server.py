"""A project on its own Prefect database, as a person without PREFECT_API_URL has it."""

import contextlib
import gzip
import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

from tests.support.project import Result

FIRST_PROJECT = Path(__file__).parents[1] / "formats" / "1" / "project"
DATABASE = Path(".editdesk/prefect/prefect.db")


def command(*arguments, folder=".", **variables):
    """A process of its own, since Prefect keeps the address that it was imported with."""
    environment = {name: value for name, value in os.environ.items() if name != "PREFECT_API_URL"} | variables
    line = [sys.executable, "-m", "editdesk", *map(str, arguments)]
    done = subprocess.run(line, cwd=folder, env=environment, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return Result(done.returncode, done.stdout, done.stderr)


def unpack_first_project(folder, name="project"):
    """The first release left `project` after `setup`, `serve`, four runs and one approval."""
    shutil.copytree(FIRST_PROJECT.with_name(name), folder, dirs_exist_ok=True)
    (folder / DATABASE).parent.mkdir(parents=True)
    (folder / DATABASE).write_bytes(gzip.decompress((folder / "prefect.db.gz").read_bytes()))
    os.environ.pop("PREFECT_API_URL")


def restore(backup, folder):
    """As docs/guides/recover.md says."""
    shutil.rmtree(folder / ".editdesk", ignore_errors=True)
    (folder / DATABASE).parent.mkdir(parents=True)
    shutil.copyfile(backup, folder / DATABASE)


def sql(path, query, *values):
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(query, values).fetchall()
