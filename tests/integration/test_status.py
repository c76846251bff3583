"""`editdesk status`."""

import os
from datetime import UTC, datetime, timedelta

import pytest

from tests.integration.test_deployments import deploy, execute, schedule
from tests.integration.test_report import record, save
from tests.support.project import cli, prefect_api


def status():
    return cli("status", "--json").record


def test_a_new_project_has_only_its_schedule_and_starts_no_server(bare_project):
    bare_project.add_sites(1)
    bare_project.configure_site(schedule="40 7 * * *", timezone="Asia/Tokyo")
    del os.environ["PREFECT_API_URL"], os.environ["ANTHROPIC_API_KEY"]

    found = status()

    [coming] = found["next"]
    assert [found[part] for part in ("waiting", "running", "failed")] == [[], [], []]
    assert (coming["site"], coming["at"][10:]) == (bare_project.site, "T07:40:00+09:00")
    assert timedelta() < datetime.fromisoformat(coming["at"]) - datetime.now(UTC) <= timedelta(days=1)
    assert "until `editdesk serve` is running" in cli("status").out
    assert not (bare_project.folder / ".editdesk/prefect").exists()


@pytest.mark.slow
def test_a_draft_waits_and_a_failure_stands_until_its_command_has_made_it_good(project):
    project.run("--topic", "Cron", key="a")
    project.mishap("refusal", "edit")
    project.run("--topic", "Flaky tests", key="b")

    found = status()

    [failed] = found["failed"]
    assert [(draft["draft"], draft["title"]) for draft in found["waiting"]] == [
        (f"{project.site}/cron", "Cron")
    ]
    assert (failed["key"], failed["reason"]) == ("b", project.records()["b"]["reason"])
    assert failed["command"] in cli("status").out
    assert cli(*failed["command"].split()[1:]).status == 0
    assert status()["failed"] == []


@pytest.mark.slow
def test_spending_counts_the_local_day_and_month_against_the_limits(project):
    project.configure(limits={"usd_per_month": 9000})
    moment, before = datetime.now(UTC), status()["spent"]
    first = moment.replace(day=1, hour=0, minute=0)
    save(
        record(project, "today", moment.isoformat(), cost_usd=0.1),
        record(project, "first", first.isoformat(), cost_usd=0.2),
        record(project, "earlier", (first - timedelta(minutes=1)).isoformat(), cost_usd=4),
    )

    spent = status()["spent"]

    added = {period: round(spent[period] - before[period], 2) for period in spent}
    assert added == {"today": 0.3 if moment.day == 1 else 0.1, "month": 0.3}
    assert "of $9000.00 this month" in cli("status").out


@pytest.mark.slow
def test_a_run_is_running_only_while_it_has_a_process(project):
    process = project.working_run()
    [running] = status()["running"]
    assert (running["key"], "in edit" in running["reason"]) == ("k", True)

    process.kill()

    found = status()
    assert (found["running"], [run["key"] for run in found["failed"]]) == ([], ["k"])


@pytest.mark.slow
def test_a_workers_run_that_failed_before_it_had_a_record_is_listed_until_it_is_made_good(project):
    deploy(project)
    key = os.environ.pop("ANTHROPIC_API_KEY")
    for _ in range(2):
        execute(schedule(project, topic="Cron", draft_only=True))

    [failed] = status()["failed"]

    assert "ANTHROPIC_API_KEY" in failed["reason"]
    assert failed["command"].endswith("--draft-only --topic Cron")
    os.environ["ANTHROPIC_API_KEY"] = key
    cli(*failed["command"].split()[1:])
    assert status()["failed"] == []


@pytest.mark.slow
def test_the_next_run_follows_what_is_set_in_the_ui(project):
    project.configure_site(schedule="0 0 1 1 *")
    cli("deploy", "--pool", project.site)
    ours = prefect_api(f"/deployments/name/editdesk-site/{project.site}", method="GET")["id"]

    prefect_api(f"/deployments/{ours}/schedules", [{"schedule": {"interval": 600}}])
    assert datetime.fromisoformat(status()["next"][0]["at"]) - datetime.now(UTC) <= timedelta(minutes=10)

    prefect_api(f"/deployments/{ours}/pause_deployment")
    assert (status()["next"], f"{project.site}  paused" in cli("status").out) == ([], True)
