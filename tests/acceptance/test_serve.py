"""`editdesk serve` as a real process, with its real server and worker."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from tests.support.git import Remote
from tests.support.isolation import start_editdesk
from tests.support.project import CLEAN_RUN, cli, until
from tests.support.reviews import Reviews


def child(serve, marker):
    return next(c for c in psutil.Process(serve.process.pid).children() if marker in " ".join(c.cmdline()))


def test_listening_beyond_loopback_needs_a_password(bare_project):
    result = cli("serve", "--host", "0.0.0.0")

    assert result.status == 2
    assert "PREFECT_SERVER_API_AUTH_STRING" in result.err


@pytest.mark.slow
def test_a_real_cron_schedule_fires_a_run_and_other_commands_use_the_same_server(serve):
    project, remote = serve.project, Remote(serve.project.folder)
    project.configure_site(repo="remote.git")
    serve.start()

    project.configure_site(schedule="* * * * *")

    until(lambda: project.sessions and project.sessions[0]["archived_at"], 200)
    project.configure_site(schedule=None)
    done = {"flow_runs": {"state": {"type": {"any_": ["COMPLETED"]}}}}
    assert until(lambda: serve.api("/flow_runs/filter", done), 90)[0]["auto_scheduled"]

    key = min(project.records(serve.api_url))
    serve.wait_for(serve.trigger("editdesk-review/approve", draft=f"{project.site}/{key}"), "Completed")
    assert len(remote.subjects()) == 2
    log = project.folder / "report.log"
    assert start_editdesk("report", folder=project.folder, log=log, PREFECT_API_URL=None).wait() == 0
    assert "published:1" in log.read_text()


@pytest.mark.slow
def test_an_edit_made_while_serve_starts_is_applied(serve):
    serve.launch()
    until((serve.project.folder / ".editdesk/prefect/server.log").exists)

    serve.project.configure_site(schedule="0 0 1 1 *")

    until(lambda: "-01-01 00:00 UTC" in serve.log.read_text(), 180)


@pytest.mark.slow
@pytest.mark.parametrize(
    "event", ["SIGTERM", "Ctrl-C", "kill -9 of all", "kill -9 of the server", "kill -9 of the flow"]
)
def test_a_run_and_the_schedule_survive(serve, event):
    project = serve.project
    project.configure_site(schedule="0 0 1 1 *")
    project.mishap("slow", "edit", amount=8)
    flow_run_id = serve.start().trigger()
    project.wait_for_turn("edit", 90)
    children = psutil.Process(serve.process.pid).children(recursive=True)

    if event == "kill -9 of the server":
        child(serve, "server.process").kill()
        until(lambda: "started again" in serve.log.read_text())
    elif event == "kill -9 of the flow":
        child(serve, "prefect.engine").kill()
    else:
        if event == "SIGTERM":
            serve.process.terminate()
        else:
            os.killpg(serve.process.pid, signal.SIGINT if event == "Ctrl-C" else signal.SIGKILL)
        assert serve.process.wait(60) == (-9 if event == "kill -9 of all" else 0)
        until(lambda: not any(c.is_running() and c.status() != psutil.STATUS_ZOMBIE for c in children), 30)
        serve.start()

    serve.wait_for(flow_run_id, "Completed")
    assert (len(project.writers), project.phases) == (1, CLEAN_RUN)
    assert [s["active"] for s in serve.api(f"/deployments/{serve.deployment()}/schedules", method="GET")] == [
        True
    ]
    assert "Traceback" not in serve.log.read_text()
    assert serve.log.read_text().count("Deployments:") == 1


@pytest.mark.slow
def test_a_click_on_run_starts_one_run_although_the_database_is_busy(serve):
    address = f"{serve.start().api_url}/deployments/{serve.deployment()}/create_flow_run"
    far_off = {"type": "SCHEDULED", "state_details": {"scheduled_time": "2100-01-01T00:00:00Z"}}

    def click(name):
        return httpx.post(
            address, json={"name": name, "state": far_off}, auth=serve.auth, timeout=60
        ).status_code

    names = [f"click-{number:02}" for number in range(40)]
    with ThreadPoolExecutor(8) as people:
        statuses = set(people.map(click, names))

    assert statuses == {201}
    assert sorted(flow_run["name"] for flow_run in serve.api("/flow_runs/filter", {})) == names


def pause(serve, flow_run_id):
    """What Pause in the UI does."""
    state = {"type": "PAUSED", "name": "Suspended", "state_details": {"pause_reschedule": True}}
    assert serve.api(f"/flow_runs/{flow_run_id}/set_state", {"state": state})["status"] == "ACCEPT"


@pytest.mark.slow
def test_cancel_after_pause_stops_the_turn_and_a_double_submit_has_paid_once(serve):
    project = serve.project
    project.mishap("hang", "edit")
    clicks = [serve.start().trigger(topic="Tea"), serve.trigger(topic="Tea")]
    project.wait_for_turn("edit", 90)
    [twin] = until(
        lambda: serve.api("/flow_runs/filter", {"flow_runs": {"state": {"name": {"any_": ["Skipped"]}}}}), 90
    )
    assert "has the same parameters" in twin["state"]["message"]
    [flow_run_id] = set(clicks) - {twin["id"]}

    pause(serve, flow_run_id)
    time.sleep(3)  # The process looks at its flow run every two seconds.
    serve.api(f"/flow_runs/{flow_run_id}/set_state", {"state": {"type": "CANCELLING"}})

    serve.wait_for(flow_run_id, "Cancelled")
    until(
        lambda: (
            sorted(r["outcome"] for r in project.records(serve.api_url).values()) == ["cancelled", "skipped"]
        )
    )
    assert [session["working"] for session in project.sessions] == [False]


@pytest.mark.slow
def test_a_suspended_run_goes_on_in_the_same_session(serve):
    project = serve.project
    with project.holding("edit"):
        flow_run_id = serve.start().trigger()
        project.wait_for_turn("edit", 90)
        process = child(serve, "prefect.engine")
        pause(serve, flow_run_id)
    process.wait(60)
    assert project.phases == ["research", "edit"]

    serve.api(f"/flow_runs/{flow_run_id}/resume", {})

    serve.wait_for(flow_run_id, "Completed")
    assert (len(project.writers), project.phases) == (1, CLEAN_RUN)
    assert "Traceback" not in serve.log.read_text()


@pytest.mark.slow
def test_a_draft_from_before_serve_waits_with_no_process_through_a_restart_and_a_crash(serve):
    project, reviews = serve.project, Reviews(serve.project, serve.api_url)
    project.configure_site(repo="remote.git")
    remote, log = Remote(project.folder), project.folder / "command.log"

    def command(*arguments):
        log.write_text("")
        assert start_editdesk(*arguments, folder=project.folder, log=log, PREFECT_API_URL=None).wait() == 0
        return log.read_text()

    command("run", project.site, "--topic", "Cron", "--key", "k")
    assert f"{project.site}/cron  Cron" in command("status")
    serve.start()
    review = reviews.one()
    assert len(psutil.Process(serve.process.pid).children()) == 1  # That one is the server.
    os.killpg(serve.process.pid, signal.SIGKILL)
    until(
        lambda: not any(c.laddr.port == serve.port for c in psutil.net_connections() if c.status == "LISTEN")
    )
    serve.start()
    assert [again["state_id"] for again in reviews.waiting()] == [review["state_id"]]

    pushed = project.folder / "pushed"
    remote.hook("post-receive", f"touch {pushed}; sleep 5")
    reviews.resume(review, decision="approve")
    until(pushed.exists, 90)
    child(serve, "prefect.engine").kill()

    assert "published" in serve.wait_for(review["id"], "Completed")["state"]["message"]
    assert (remote.subjects(), reviews.site_run()[0]["outcome"]) == (["Add Cron", "By hand"], "published")
    assert "Waiting for you: nothing" in command("status")


@pytest.mark.slow
def test_an_approval_does_not_wait_behind_runs_that_wait_for_a_session(serve):
    project, reviews = serve.project, Reviews(serve.project, serve.api_url)
    others = project.add_sites(4)
    project.configure(limits={"sessions": 1})
    serve.start().trigger()
    review = reviews.one()

    with project.holding("research"):
        runs = [serve.trigger(f"editdesk-site/{site}") for site in others]
        until(lambda: [reviews.now(run)["state_name"] for run in runs].count("Running") == 3, 120)
        reviews.resume(review, decision="approve")

        serve.wait_for(review["id"], "Completed")
        assert [reviews.now(run)["state_type"] for run in runs].count("SCHEDULED") == 1
