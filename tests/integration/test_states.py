"""What a person does to a flow run in the UI while its agent is working."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from editdesk.deployments.worker.stranded import Stranded
from editdesk.policy.config_file import load_config
from tests.support.project import CLEAN_RUN, prefect_api, until, with_prefect

pytestmark = pytest.mark.slow


def press(project, kind, name=None, *, force=False, key="k"):
    state = {"type": kind, "name": name, "state_details": {"pause_reschedule": name == "Suspended"}}
    flow_run_id = until(project.records)[key]["flow_run_id"]
    answer = prefect_api(f"/flow_runs/{flow_run_id}/set_state", {"state": state, "force": force})
    assert answer["status"] != "ABORT", answer
    return flow_run_id


def state_of(flow_run_id):
    return prefect_api(f"/flow_runs/{flow_run_id}", method="GET")["state_type"]


def sweep():
    with_prefect(lambda client: Stranded(client).sweep(load_config()))


def fall_silent(flow_run_id):
    beat = (datetime.now(UTC) - timedelta(minutes=2)).isoformat()
    prefect_api(f"/flow_runs/{flow_run_id}/labels", {"editdesk.beat": beat}, method="PATCH")


def wait_until_the_process_has_looked():
    time.sleep(2.5)


def test_cancel_after_pause_stops_the_turn(project):
    process = project.working_run()
    press(project, "PAUSED")
    wait_until_the_process_has_looked()
    assert process.is_alive

    flow_run_id = press(project, "CANCELLING")

    assert process.result().record["outcome"] == "cancelled"
    assert (project.sessions[0]["working"], state_of(flow_run_id)) == (False, "CANCELLED")


def test_a_paused_run_finishes_its_turn_and_begins_no_other_until_it_is_resumed(project):
    with project.holding("research"):
        process = project.start()
        project.wait_for_turn("research")
        flow_run_id = press(project, "PAUSED")
    until(lambda: process.has_said("waits for its flow run to be resumed"))
    assert project.phases == ["research"]

    prefect_api(f"/flow_runs/{flow_run_id}/resume", {})

    project.assert_paid_once(process.result())
    assert state_of(flow_run_id) == "COMPLETED"


@pytest.mark.parametrize("kind", ["FAILED", "COMPLETED", "CANCELLED"])
def test_a_final_state_from_outside_stops_the_turn_and_stands(project, kind):
    process = project.working_run()

    flow_run_id = press(project, kind, force=True)

    assert process.result().status == 1
    assert (project.sessions[0]["working"], project.records()["k"]["outcome"]) == (False, "cancelled")
    assert state_of(flow_run_id) == kind


def test_a_double_submit_pays_for_one_session(project):
    with project.holding("research", times=2):
        processes = [project.start(key=None), project.start(key=None)]
        until(lambda: not all(process.is_alive for process in processes))

    records = [process.result().record for process in processes]
    first, twin = sorted(records, key=lambda record: record["outcome"])
    assert (first["outcome"], twin["outcome"], project.phases) == ("drafted", "skipped", CLEAN_RUN)
    assert first["key"] in twin["reason"]


@pytest.mark.parametrize(
    ("kind", "lock", "outcome"),
    [
        ("CANCELLED", "kept", "cancelled"),
        ("deleted", "kept", "cancelled"),
        ("COMPLETED", "lost", "failed"),
        *((kind, "kept", "failed") for kind in ("FAILED", "PAUSED", "CRASHED", "SCHEDULED", None)),
    ],
)
def test_a_dead_run_reaches_an_end_whatever_its_flow_runs_state(project, kind, lock, outcome):
    process = project.working_run()
    flow_run_id = project.records()["k"]["flow_run_id"]
    sweep()
    process.kill()
    sweep()
    assert project.sessions[0]["working"]  # Its key can still take the turn over.

    if kind == "deleted":
        prefect_api(f"/flow_runs/{flow_run_id}", method="DELETE")
    elif kind:
        press(project, kind, force=True)
    if kind in ("PAUSED", "CRASHED", "SCHEDULED", None):
        fall_silent(flow_run_id)
    if lock == "lost":
        project.lose_locks()
    sweep()

    record = project.records()["k"]
    assert (project.sessions[0]["working"], record["outcome"], record["cost_usd"]) == (False, outcome, 0.24)
    assert "has no process" in record["reason"]
