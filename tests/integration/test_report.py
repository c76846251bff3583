"""`editdesk report` and the report flow."""

import asyncio
import csv
import io
import json
import os
import subprocess
import sys
from datetime import UTC, date, datetime

import pytest

from editdesk.deployments.worker.totals import TotalsArtifact
from editdesk.flows.report import report_flow
from editdesk.history.record import RunRecord
from editdesk.runtime.history import History
from editdesk.runtime.records import RecordStore
from editdesk.runtime.server_reader import ServerReader
from tests.support.project import cli, prefect_api, with_prefect

pytestmark = pytest.mark.slow

LOG = """\
2026-03-01T06:00:00+09:00 [session] site=tea model=(inherit) tools=2 mcp=mcp-tea
2026-03-01 18:00 [session] site=tea model=(inherit) tools=3 mcp=mcp-tea+mcp-old
2026-03-01 [deploy] finished
2026-03-02 [session] site=bikes model=claude-opus-4-8 tools=2 mcp=
[session] site=tea model=(inherit) tools=2 mcp=mcp-tea
"""


def save(*records):
    async def saving(client):
        for record in records:
            await RecordStore(client).save(record)

    with_prefect(saving)


def record(project, key, moment, **fields):
    usual = {
        "outcome": "drafted",
        "session_id": "sesn_1",
        "model": "m",
        "tools": ["text_editor"],
        "cost_usd": 0.5,
    }
    return RunRecord(key=key, site=project.site, started_at=datetime.fromisoformat(moment), **usual | fields)


def test_records_are_added_up_by_local_date_site_and_model_without_a_key(project):
    project.configure(timezone="Asia/Tokyo")
    save(
        record(project, "before", "2026-02-28T14:59Z"),
        record(project, "a", "2026-02-28T15:00Z", mcp_servers=["mcp-old"]),
        record(
            project, "b", "2026-03-01T03:00Z", tools=["text_editor", "bash"], outcome="failed", cost_usd=None
        ),
        record(project, "c", "2026-03-01T04:00Z", model_inherited=False, model="opus"),
        record(project, "after", "2026-03-01T15:00Z"),
    )
    del os.environ["ANTHROPIC_API_KEY"]
    options = ["report", "--site", project.site, "--since", "2026-03-01", "--until", "2026-03-01"]

    result = cli(*options, "--format", "tsv")

    assert [line.split("\t") for line in result.out.splitlines()] == [
        ["date", "site", "model", "runs", "tools", "mcp", "model_ran", "outcomes", "retries", "cost_usd"],
        [
            "2026-03-01",
            project.site,
            "(inherit)",
            "2",
            "1/2",
            "mcp-old",
            "m",
            "drafted:1,failed:1",
            "0",
            "0.50",
        ],
        ["2026-03-01", project.site, "opus", "1", "1", "", "opus", "drafted:1", "0", "0.50"],
    ]
    table = cli(*options).out
    for expected in (
        "2 of 3 runs inherited",
        "tools changed within the day",
        "mcp-old is not on today's",
        "0.50+",
    ):
        assert expected in table


def test_a_date_range_reads_only_that_range(project):
    save(
        *(
            record(project, str(day), f"2025-{day}T12:00Z")
            for day in ("01-31", "02-01", "02-28", "03-02", "03-03")
        )
    )

    async def read(client):
        records = History(ServerReader(client)).outlines(
            date(2025, 2, 1), date(2025, 3, 2), site=project.site
        )
        return [record.key async for record in records]

    assert with_prefect(read) == ["02-01", "02-28", "03-02"]


def test_a_record_that_was_written_twice_counts_once_as_it_last_was(project):
    outcomes = ("running", "running", "drafted")
    save(*(record(project, "k", "2026-03-01T12:00Z", outcome=outcome) for outcome in outcomes))

    [row] = cli("report", "--site", project.site, "--format", "json").record["rows"]

    assert (len(project.artifacts("run-record")), row["outcomes"]) == (3, "drafted:1")


def test_one_run_is_shown_phase_by_phase(project):
    project.mishap("die", "edit")
    project.run(key=project.site)

    out = cli("report", "--run", project.site).out

    assert [line.split()[:2] for line in out.splitlines() if "$0.12" in line] == [
        *(["research", "1"], ["edit", "1"], ["edit", "2"], ["verify", "1"])
    ]
    assert "retries_exhausted" in out
    assert cli("report", "--run", "no such key").status == 2


def test_the_report_flow_publishes_the_same_table(project):
    save(record(project, "now", datetime.now(UTC).isoformat()))

    state = asyncio.run(report_flow(site=project.site, return_state=True))

    wanted = {"flow_run_id": {"any_": [str(state.state_details.flow_run_id)]}, "type": {"any_": ["table"]}}
    [table] = prefect_api("/artifacts/filter", {"artifacts": wanted})
    printed = cli("report", "--site", project.site, "--format", "csv").out
    assert json.loads(table["data"]) == list(csv.DictReader(io.StringIO(printed)))


def test_totals_equal_the_services_own_figures(project):
    project.run("--topic", "Cron", key="a")
    cli("review", "approve", project.site, "a")
    project.mishap("refusal", "edit")
    project.run("--topic", "Flaky tests", "--model", "claude-opus-4-8", key="b")
    billed = [int(project.sdk.sessions.retrieve(s["id"]).usage.list_cost.amount) for s in project.sessions]

    def costs(*options):
        rows = cli("report", "--site", project.site, "--format", "json", *options).record["rows"]
        return sorted(round(row["cost_usd"] * 100) for row in rows)

    assert costs("--by", "site") == costs("--by", "base") == [sum(billed)]
    assert costs("--by", "model") == costs("--runs") == [billed[2], billed[0] + billed[1]]


def test_totals_and_single_runs_come_in_every_format(project):
    approved = {"review": {"decision": "approved"}, "article": {"title": "=A|B", "slug": "a", "category": ""}}
    save(record(project, "a", "2026-03-01T12:00Z", **approved), record(project, "b", "2026-03-02T12:00Z"))

    def report(*options):
        return cli("report", "--site", project.site, *options).out

    assert report("--by", "site", "--format", "csv").splitlines() == [
        "site,runs,outcomes,accepted,cost_usd,cost_per_accepted_usd"
        ",claims_per_article,confirmed_share,first_try_share",
        f'{project.site},2,"approved:1,drafted:1",1,1.00,1.00,,,',
    ]
    assert report("--by", "model", "--format", "tsv").splitlines()[1].startswith("m\t2\t")
    assert "'=A|B" in report("--runs", "--format", "csv")
    assert r"| =A\|B |" in report("--runs", "--format", "markdown")
    assert [line.split()[3] for line in report("--runs").splitlines()[2:4]] == ["a", "b"]
    assert cli("report", "--runs", "--by", "site").status == 2


def test_the_totals_in_the_ui_follow_a_change_to_an_old_record(project):
    old = record(project, "old", "2025-01-01T12:00Z")
    save(old)

    async def rows(client):
        totals, store, seen = TotalsArtifact(client), RecordStore(client), []
        await store.find(project.site, "old")
        for outcome in ("failed", "published"):
            await store.save(old.model_copy(update={"outcome": outcome}))
            await totals.refresh()
            [page] = prefect_api("/artifacts/filter", {"artifacts": {"key": {"any_": ["editdesk-totals"]}}})
            seen += [line for line in page["data"].splitlines() if project.site in line]
        return seen

    assert with_prefect(rows) == [
        f"| {project.site} | 1 | failed:1 | 0 | 0.50 |  |  |  |  |",
        f"| {project.site} | 1 | published:1 | 1 | 0.50 | 0.50 |  |  |  |",
    ]


def test_an_old_log_needs_no_project_and_its_unreadable_lines_are_counted(folder):
    command = [sys.executable, "-m", "editdesk", "report", "--log", "-", "--format", "json"]

    done = subprocess.run(command, input=LOG, capture_output=True, text=True, check=True)

    whole = json.loads(done.stdout)
    assert [list(row.values())[:6] for row in whole["rows"]] == [
        ["2026-03-01", "tea", "(inherit)", 2, "2/3", "mcp-old,mcp-tea"],
        ["2026-03-02", "bikes", "claude-opus-4-8", 1, "2", ""],
    ]
    assert (whole["total"], whole["inherited"], whole["unread"]) == (3, 2, 1)
    assert "stdin, line 5" in done.stderr


def test_a_log_saved_on_windows_reads_the_same_and_logs_add_up(folder):
    (folder / "a.log").write_text(LOG)
    (folder / "b.log").write_text("\ufeff" + LOG, newline="\r\n")

    one, other = (cli("report", "--log", name, "--format", "tsv").out for name in ("a.log", "b.log"))

    assert one == other
    assert cli("report", "--log", "a.log", "--log", "b.log", "--format", "json").record["total"] == 6
    assert cli("report", "--log", "c.log").status == 2


def test_no_cell_can_become_a_formula(folder):
    (folder / "a.log").write_text("2026-03-01 [session] site==1+1 model=@SUM(A1) tools=2 mcp=-x\n")

    _, row = csv.reader(io.StringIO(cli("report", "--log", "a.log", "--format", "csv").out))

    assert row[1:6] == ["'=1+1", "'@SUM(A1)", "1", "2", "'-x"]
