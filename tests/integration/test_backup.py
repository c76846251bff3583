"""`editdesk backup`, on a database that no server has open."""

import contextlib
import json
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys

import pytest

from editdesk.runtime.undocumented import backup
from tests.support.own_server import DATABASE, restore, sql, unpack_first_project
from tests.support.project import cli

KEY = "sk-ant-api03-" + "x1" * 20


@pytest.fixture
def home(folder):
    unpack_first_project(folder)
    shutil.rmtree(folder / "drafts")  # Copying those would need a server.
    (folder / "out").mkdir()
    return folder


def totals():
    return cli("report", "--by", "site", "--format", "json").record


def written(home):
    return {path.name: path.read_bytes() for path in (home / "out").iterdir()}


def test_a_restored_project_has_the_same_totals_with_what_was_only_in_the_log(home):
    with contextlib.closing(sqlite3.connect(DATABASE)) as server:
        server.execute("UPDATE artifact SET data = json_set(data, '$.cost_usd', 2) WHERE type = 'run-record'")
        server.commit()
        server.execute("DELETE FROM artifact")  # A write that is under way must neither count nor block.
        before, result = totals(), cli("backup", "out/a.db")

    restore(home / "out/a.db", home)

    assert "Run records: 4." in result.out
    assert (totals(), [row["cost_usd"] for row in before["rows"]]) == (before, [4, 4])
    assert list(written(home)) == ["a.db"]
    assert (home / "out/a.db").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("key", [KEY, "a-gateway-key-of-another-shape"])
def test_it_holds_no_key_that_was_pasted_into_a_form_or_deleted_since(home, key):
    os.environ["ANTHROPIC_API_KEY"] = "another" if key == KEY else key
    sql(
        DATABASE,
        "UPDATE flow_run SET parameters = json_set(parameters, '$.topic', ?)",
        f"See {key} here\n{key}",
    )
    sql(DATABASE, "UPDATE log SET message = ?", f"{key} " * 200)
    sql(DATABASE, "INSERT INTO variable (name, value) VALUES ('a', ?)", json.dumps(f"キーは{key}"))
    sql(DATABASE, "DELETE FROM log WHERE rowid % 2")
    before = totals()

    assert cli("backup", "out/a.db").status == 0

    assert key.encode() not in written(home)["a.db"]
    restore(home / "out/a.db", home)
    assert totals() == before
    assert sql(
        DATABASE, "SELECT DISTINCT substr(json_extract(parameters, '$.topic'), 1, 13) FROM flow_run"
    ) == [("See [redacted",)]


def test_a_full_disk_leaves_the_earlier_backup_and_nothing_else(home):
    cli("backup", "out/a.db")
    earlier = written(home)

    done = subprocess.run(
        [sys.executable, "-m", "editdesk", "backup", "out/a.db"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
        capture_output=True,
        text=True,
    )

    assert (done.returncode, done.stderr[:28]) == (1, "error: No backup was written")
    assert written(home) == earlier


@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_damaged_database_does_not_replace_a_good_backup(home, kept):
    cli("backup", "out/a.db")
    earlier, content = written(home), DATABASE.read_bytes()
    DATABASE.write_bytes(content[: int(len(content) * kept)].ljust(len(content), b"x"))

    results = [cli("backup", "out/a.db"), cli("report")]

    assert [(result.status, str(DATABASE) in result.err) for result in results] == [(1, True)] * 2
    assert written(home) == earlier


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_partial_file(home, monkeypatch, number):
    monkeypatch.setattr(backup, "_remove_keys", lambda copy: signal.raise_signal(number))
    (home / "out/.a.db.partial").mkdir()
    (home / "out/.a.db.partial/copy.db").write_text("from a backup that was killed")

    with pytest.raises(SystemExit, match="130"):
        cli("backup", "out/a.db")

    assert written(home) == {}


def test_an_earlier_backup_is_replaced_unless_it_has_more_records(home):
    assert [cli("backup", "out/a.db").status for _ in range(2)] == [0, 0]
    earlier = written(home)
    sql(DATABASE, "DELETE FROM artifact WHERE key LIKE 'run-%-tea-%'")

    result = cli("backup", "out/a.db")

    assert (result.status, "holds 4 run records" in result.err, written(home)) == (2, True, earlier)


@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("out", "is a folder"),
        ("missing/a.db", "does not exist"),
        ("sites.toml", "is no backup"),
        ("notes.bak", "is no backup"),
        ("shop.db", "is no backup"),
        ("live.db", "is no backup"),
        ("~nobody-here/a.db", "does not exist"),
        (os.devnull, "is no backup"),
        (DATABASE, "being backed up"),
        (f"{DATABASE}-wal", "being backed up"),
    ],
)
def test_a_wrong_name_destroys_nothing(home, name, told):
    (home / "notes.bak").write_text("Mine")
    sql("shop.db", "CREATE TABLE orders (id)")
    shutil.copyfile(DATABASE, "live.db")
    before = totals()

    result = cli("backup", name)

    assert (result.status, told in result.err, totals()) == (2, True, before)


@pytest.mark.parametrize("variable", ["PREFECT_API_URL", "PREFECT_SERVER_DATABASE_CONNECTION_URL"])
def test_records_that_are_kept_elsewhere_are_not_passed_off_as_backed_up(home, variable):
    os.environ[variable] = "http://127.0.0.1:9/api"

    result = cli("backup", "out/a.db")

    assert (result.status, "pg_dump" in result.err, written(home)) == (2, True, {})


def test_a_project_without_runs_says_so(home):
    shutil.rmtree(home / ".editdesk")

    assert "nothing to back up" in cli("backup", "out/a.db").err
