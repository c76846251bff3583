"""Deployments, lateness, the watchdog and notifications, on a real server but without a worker."""

import os
from datetime import UTC, datetime, timedelta
from uuid import UUID

import pytest
from prefect.flow_engine import run_flow_async

from editdesk.deployments.worker.watchdog import RESUMES, Watchdog
from editdesk.flows.site import site_flow
from editdesk.policy.config_file import load_config
from tests.support.project import cli, prefect_api, with_prefect

pytestmark = pytest.mark.slow


def deploy(project):
    result = cli("deploy", "--pool", project.site)
    assert result.status == 0, result
    return result.out.splitlines()[-1]


def deployments(project):
    found = prefect_api("/deployments/filter", {"work_pools": {"name": {"any_": [project.site]}}})
    return {deployment["name"]: deployment for deployment in found}


def schedule(project, hours_ago=0, **parameters):
    due = (datetime.now(UTC) - timedelta(hours=hours_ago)).isoformat()
    body = {
        "state": {"type": "SCHEDULED", "state_details": {"scheduled_time": due}},
        "parameters": parameters,
    }
    return prefect_api(f"/deployments/{deployments(project)[project.site]['id']}/create_flow_run", body)["id"]


def missed(project, hours_ago):
    """Runs that Prefect's scheduler made, oldest first."""
    deployment, moment = deployments(project)[project.site]["id"], datetime.now(UTC)
    times = (f"{moment - timedelta(hours=hours):%Y%m%dT%H%M%SZ}" for hours in hours_ago)
    prefect_api(f"/deployments/{deployment}/schedules", [{"schedule": {"rrule": f"RDATE:{','.join(times)}"}}])
    prefect_api(
        f"/deployments/{deployment}/schedule", {"start_time": (moment - timedelta(days=1)).isoformat()}
    )
    wanted = {"deployments": {"id": {"any_": [deployment]}}, "sort": "EXPECTED_START_TIME_ASC"}
    return [flow_run["id"] for flow_run in prefect_api("/flow_runs/filter", wanted)]


def set_state(flow_run_id, *kinds):
    for kind in kinds:
        prefect_api(f"/flow_runs/{flow_run_id}/set_state", {"state": {"type": kind}, "force": True})


def state(flow_run_id):
    return prefect_api(f"/flow_runs/{flow_run_id}", method="GET")["state"]


def execute(flow_run_id):
    """What a worker's process does."""

    async def executing(client):
        flow_run = await client.read_flow_run(UUID(flow_run_id))
        await run_flow_async(site_flow, flow_run, flow_run.parameters, return_type="state")

    set_state(flow_run_id, "PENDING")
    with_prefect(executing)
    return state(flow_run_id)


def tend(project):
    async def tending(client):
        watchdog = Watchdog(client, load_config(), project.site)
        for flow_run in await watchdog.unsettled_runs():
            await watchdog.tend(flow_run)

    with_prefect(tending)


def test_applying_touches_only_what_changed_and_what_is_ours(project):
    [leaving] = project.add_sites(1)
    project.configure(timezone="Asia/Tokyo", sites={project.site: {"schedule": "40 7 * * *"}})
    deploy(project)
    before = deployments(project)
    ours = before[project.site]
    [cron] = ours["schedules"]
    assert before.keys() == {
        project.site,
        leaving,
        "all-sites",
        "approve",
        "review",
        "report",
        "revise",
        "fix",
        "revise-draft",
    }
    assert (cron["schedule"]["cron"], cron["schedule"]["timezone"]) == ("40 7 * * *", "Asia/Tokyo")
    assert all(field["description"] for field in ours["parameter_openapi_schema"]["properties"].values())
    assert deploy(project) == "Deployments: 9 unchanged."

    theirs = {
        "name": "theirs",
        "flow_id": ours["flow_id"],
        "work_pool_name": project.site,
        "tags": ["editdesk"],
    }
    prefect_api("/deployments/", theirs)
    prefect_api(f"/deployments/{ours['id']}/schedules/{cron['id']}", {"active": False}, method="PATCH")
    prefect_api(f"/deployments/{ours['id']}/schedules", [{"schedule": {"cron": "0 0 1 1 *"}}])
    project.configure(sites={leaving: None, project.site: {"schedule": "0 8 * * *"}})

    assert deploy(project) == "Deployments: 1 updated, 7 unchanged, 1 removed."
    after = deployments(project)
    assert after.keys() == before.keys() - {leaving} | {"theirs"}
    times = {(s["schedule"]["cron"], s["active"]) for s in after[project.site]["schedules"]}
    assert times == {("0 8 * * *", False), ("0 0 1 1 *", True)}

    project.configure_site(schedule=None)
    deploy(project)
    assert len(deployments(project)[project.site]["schedules"]) == 1


def edit_in_ui(project, parameters=None, **schedule):
    ours = deployments(project)[project.site]
    if parameters:
        prefect_api(f"/deployments/{ours['id']}", {"parameters": parameters}, method="PATCH")
    if schedule:
        [cron] = ours["schedules"]
        prefect_api(f"/deployments/{ours['id']}/schedules/{cron['id']}", schedule, method="PATCH")


def as_by_an_older_release(project):
    ours = deployments(project)[project.site]
    prefect_api(f"/deployments/{ours['id']}", {"version": "editdesk-0123456789ab"}, method="PATCH")


def test_an_edit_in_the_ui_stays_until_sites_toml_changes_the_same_thing(project, notifications):
    def applied():
        result, ours = cli("deploy", "--pool", project.site), deployments(project)[project.site]
        [cron] = ours["schedules"]
        return result, (ours["parameters"]["draft_only"], cron["schedule"]["cron"], cron["parameters"])

    project.configure_site(schedule="40 7 * * *")
    deploy(project)
    edit_in_ui(project, {"site": "other", "draft_only": True}, schedule={"cron": "5 9 * * *"})
    [cron] = (ours := deployments(project)[project.site])["schedules"]
    change = {"parameters": {"topic": "Tea"}}
    prefect_api(f"/deployments/{ours['id']}/schedules/{cron['id']}", change, method="PATCH")

    result, settings = applied()
    assert settings == (True, "5 9 * * *", {"topic": "Tea"})
    for said in (
        "`5 9 * * *` (UTC), as set in the UI, stays",
        "keep draft_only = True",
        "replaced site = 'other'",
    ):
        assert said in result.err
    assert " 09:05 UTC" in result.out

    project.configure_site(schedule="0 8 * * *")
    result, settings = applied()
    assert settings == (True, "0 8 * * *", {"topic": "Tea"})
    assert "sites.toml replaced `5 9 * * *` (UTC), which the UI had, with `0 8 * * *`" in result.err
    assert "`5 9 * * *`" in notifications[-1]["message"]

    project.configure_site(schedule="0 6 * * *")
    assert "replaced" not in applied()[0].err


def test_an_upgrade_keeps_draft_only_and_says_which_schedule_it_replaced(project):
    project.configure_site(schedule="40 7 * * *")
    deploy(project)
    as_by_an_older_release(project)
    assert "replaced" not in cli("deploy", "--pool", project.site).err

    as_by_an_older_release(project)
    edit_in_ui(project, {"site": project.site, "draft_only": True}, schedule={"cron": "5 9 * * *"})
    assert "sites.toml replaced `5 9 * * *`" in cli("deploy", "--pool", project.site).err
    assert deployments(project)[project.site]["parameters"]["draft_only"] is True

    project.add_sites(1)
    project.configure(sites={project.site: None})
    assert "draft_only = True, as set in the UI, is gone" in cli("deploy", "--pool", project.site).err


def test_a_change_of_schedule_keeps_the_rest_of_the_uis_form(project):
    deploy(project)
    edits = {"work_queue_name": "night", "description": "Mine.", "tags": ["mine"]}
    address = f"/deployments/{deployments(project)[project.site]['id']}"
    prefect_api(address, edits | {"concurrency_limit": 2, "work_pool_name": project.site}, method="PATCH")

    project.configure_site(schedule="0 8 * * *")
    deploy(project)

    ours = deployments(project)[project.site]
    assert (ours["work_queue_name"], ours["description"], "mine" in ours["tags"]) == ("night", "Mine.", True)
    assert ours["global_concurrency_limit"]["limit"] == 2


def test_of_the_missed_scheduled_runs_the_last_is_paid_for_and_so_is_any_that_a_person_started(project):
    deploy(project)
    too_late, overdue, latest = missed(project, hours_ago=(7, 2, 1))
    by_hand = schedule(project, hours_ago=8)
    schedule(project, draft_only=True)

    states = [execute(flow_run) for flow_run in (too_late, overdue, latest, by_hand)]

    assert [state["name"] for state in states] == ["Skipped", "Skipped", "Completed", "Completed"]
    assert "limits.late" in states[0]["message"]
    assert "a later scheduled run" in states[1]["message"]
    assert len(project.writers) == 2


def test_retry_of_an_old_run_is_not_late_and_keeps_its_session(project):
    deploy(project)
    project.mishap("refusal", "edit")
    [flow_run] = missed(project, hours_ago=[1])
    assert execute(flow_run)["type"] == "FAILED"
    project.configure(limits={"late": "1s"})

    set_state(flow_run, "SCHEDULED")

    assert execute(flow_run)["type"] == "COMPLETED"
    assert (len(project.writers), project.phases) == (1, ["research", "edit", "edit", "verify"])


@pytest.mark.parametrize("parameters", [{"add_tools": ["web_fetch"]}, {"model": "claude-opus-4-8"}])
def test_parameters_pass_through_the_guard(project, parameters):
    project.configure(allow={"models": ["claude-sonnet-5-5"]})
    deploy(project)

    ended = execute(schedule(project, **parameters))

    assert (ended["type"], ended["name"]) == ("FAILED", "Refused")
    assert "is not in allow." in ended["message"]
    assert project.sessions == []


def test_a_crashed_run_is_resumed_a_bounded_number_of_times_and_a_person_is_told(project, notifications):
    deploy(project)
    flow_run, names = schedule(project), []
    for _ in range(RESUMES + 1):
        set_state(flow_run, "PENDING", "RUNNING")
        tend(project)
        assert state(flow_run)["type"] == "RUNNING"  # It has not been silent for long.
        set_state(flow_run, "CRASHED")
        tend(project)
        names.append(state(flow_run)["name"])
    tend(project)

    assert names == ["Resuming"] * RESUMES + ["Abandoned"]
    assert len(notifications) == RESUMES + 1


def test_a_run_on_another_machine_that_has_fallen_silent_is_resumed(project):
    deploy(project)
    flow_run = schedule(project)
    set_state(flow_run, "PENDING", "RUNNING")

    def beat(seconds_ago):
        moment = (datetime.now(UTC) - timedelta(seconds=seconds_ago)).isoformat()
        labels = {"editdesk.process": "1 elsewhere 4242 1.00", "editdesk.beat": moment}
        prefect_api(f"/flow_runs/{flow_run}/labels", labels, method="PATCH")
        tend(project)
        return state(flow_run)["name"]

    assert [beat(60), beat(100)] == ["Running", "Resuming"]


@pytest.mark.on_both_ports
def test_runs_that_need_a_person_notify_and_others_do_not(project, notifications):
    project.configure_site(revisions=0)
    project.mishap("budget", "research")
    project.run(key="a")
    project.mishap("reject", "verify")
    project.run("--topic", "Secret rotation", key="b")
    project.run("--topic", "Flaky tests", key="c")

    assert [note["title"].split(": ")[2] for note in notifications] == [
        "over budget, cost $2.40",
        "held, cost $0.36",
    ]
    assert f"editdesk run {project.site} --key a" in notifications[0]["message"]


def test_a_failing_notification_changes_no_outcome_and_its_url_is_never_shown(project):
    os.environ["HOOK"] = "json://127.0.0.1:9/a-secret-path"
    project.configure(notify={"url_env": "HOOK"}, defaults={"revisions": 0})
    project.mishap("reject", "verify")

    result = project.run()

    assert result.record["outcome"] == "held"
    assert "The notification failed" in result.err
    assert "a-secret-path" not in result.out + result.err
