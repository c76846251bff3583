"""Processes that die, meet each other, or are told to stop."""

import signal
import time
from pathlib import Path

import pytest

from tests.support.project import CLEAN_RUN, cli, prefect_api, until


def state_of(record):
    return prefect_api(f"/flow_runs/{record['flow_run_id']}", method="GET")["state_type"]


@pytest.mark.slow
@pytest.mark.parametrize("disk", ["kept", "wiped"])
@pytest.mark.parametrize("phase", CLEAN_RUN)
def test_after_kill_9_the_same_key_takes_over_the_same_turn(project, phase, disk):
    project.mishap("slow", phase, amount=1)
    process = project.start("--topic", "Kept topic")
    project.wait_for_turn(phase)
    process.kill()
    if disk == "wiped":
        project.wipe()

    result = project.run()

    project.assert_paid_once(result)
    assert (result.record["topic"], result.record["cost_usd"]) == ("Kept topic", 0.36)
    assert len(project.artifacts("run-record")) == 1


@pytest.mark.slow
def test_a_session_that_is_not_listed_yet_is_not_created_again(project):
    project.configure(service={"listing_lag": 2})
    project.conditions.listing_lag = 2
    project.fault("sessions.create", "hang", after=True)
    process = project.start()
    until(lambda: project.sessions)
    process.kill()
    project.wipe()

    project.assert_paid_once(project.start().result())


@pytest.mark.slow
def test_the_same_key_twice_at_once_pays_once(project):
    project.conditions.turn_seconds = 0.3

    results = [process.result() for process in [project.start(), project.start()]]

    for result in results:
        project.assert_paid_once(result)


@pytest.mark.on_both_ports
def test_a_finished_run_is_only_reported(project):
    first = project.run()
    project.workspace.calls.clear()

    assert project.run().record == first.record
    assert project.workspace.calls == []


@pytest.mark.on_both_ports
@pytest.mark.parametrize("outcome", ["drafted", "held"])
def test_a_finished_run_is_rebuilt_from_the_service_when_all_else_is_lost(project, outcome):
    project.configure_site(revisions=0)
    if outcome == "held":
        project.mishap("reject", "verify")
    first = project.run().record
    text = Path(first["outputs"][0]).read_text()
    project.wipe()

    second = project.run().record

    assert (len(project.writers), project.phases) == (1, CLEAN_RUN)
    for field in ("outcome", "session_id", "cost_usd", "outputs", "article", "findings"):
        assert second[field] == first[field]
    assert Path(second["outputs"][0]).read_text() == text


@pytest.mark.slow
def test_a_live_session_is_judged_by_todays_allowlist(project):
    project.configure_site(model="claude-opus-4-8")
    project.working_run().kill()
    project.configure(allow={"models": ["claude-sonnet-5-5"]}, sites={project.site: {"model": None}})

    result = project.run()

    assert (result.status, result.record["outcome"]) == (2, "refused")
    assert "claude-opus-4-8" in result.record["reason"]
    assert project.phases == ["research", "edit"]
    assert not project.sessions[0]["working"]


@pytest.mark.slow
def test_a_turn_with_a_tool_that_is_no_longer_allowed_starts_again_without_it(project):
    # The second turn picks another topic, and cites pages that the first turn did not find.
    project.conditions.search_results = "empty"
    project.working_run("research").kill()
    project.configure(allow={"tools": ["text_editor"]}, sites={project.site: {"tools": ["text_editor"]}})

    project.assert_paid_once(project.run(), ["research", *CLEAN_RUN])

    assert ["web_search" in turn["tools"] for turn in project.turns] == [True, False, False, False]


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_remote_turn_before_the_process_ends(project, number):
    project.conditions.interrupt_lag = 0.7
    process = project.working_run()

    process.send(number)
    result = process.result()

    assert not project.sessions[0]["working"]
    assert (result.status, result.record["outcome"], result.record["cost_usd"]) == (1, "cancelled", 0.24)
    assert project.records()["k"]["outcome"] == "cancelled"
    assert state_of(result.record) == "CANCELLED"
    project.assert_paid_once(project.run(), ["research", "edit", "edit", "verify"])


@pytest.mark.slow
def test_a_message_that_is_still_queued_is_stopped_too(project):
    project.conditions.queue_lag = 1.5
    project.mishap("hang", "research")
    process = project.start()
    until(lambda: project.turns)

    process.send(signal.SIGINT)

    assert process.result().record["outcome"] == "cancelled"
    assert project.turns[0]["ended_at"]


@pytest.mark.slow
def test_a_takeover_that_fails_halfway_still_stops_the_session(project):
    project.working_run().kill()
    project.fault("sessions.retrieve", status=403)

    assert project.run().record["outcome"] == "failed"
    assert not project.sessions[0]["working"]


@pytest.mark.slow
def test_a_failure_that_a_person_has_resumed_from_does_not_fail_a_later_takeover(project):
    project.add_server()
    project.mishap("mcp_auth", "research")
    assert project.run().record["outcome"] == "failed"
    with project.holding("edit"):
        process = project.start()
        project.wait_for_turn("edit")
        until(lambda: project.records().get("k", {}).get("outcome") == "running")
        process.kill()

    assert project.run().record["outcome"] == "drafted"
    assert project.phases.count("edit") == 1


@pytest.mark.slow
def test_cancelling_the_flow_run_stops_the_remote_turn(project):
    process = project.working_run()

    flow_run_id = project.records()["k"]["flow_run_id"]
    prefect_api(f"/flow_runs/{flow_run_id}/set_state", {"state": {"type": "CANCELLING"}, "force": True})

    assert process.result().record["outcome"] == "cancelled"
    assert not project.sessions[0]["working"]
    assert state_of(project.records()["k"]) == "CANCELLED"


@pytest.mark.slow
def test_an_outlived_attempt_stops_before_its_next_paid_step(project):
    with project.holding("research"):
        process = project.start()
        project.wait_for_turn("research")
        flow_run_id = until(project.records)["k"]["flow_run_id"]
        for kind in ("CRASHED", "SCHEDULED", "PENDING", "RUNNING"):
            prefect_api(f"/flow_runs/{flow_run_id}/set_state", {"state": {"type": kind}, "force": True})

    assert process.result().status == 1
    assert project.phases == ["research"]
    assert project.sessions[0]["interrupts"] == 0
    assert state_of(project.records()["k"]) == "RUNNING"


@pytest.mark.slow
@pytest.mark.parametrize("disk", ["kept", "wiped"])
def test_the_next_run_stops_an_orphan_and_closes_its_record(project, disk):
    project.working_run(key="dead").kill()
    if disk == "wiped":
        project.wipe()

    assert project.run(key="next").record["outcome"] == "drafted"

    orphan, successor = project.writers
    assert orphan["turns"][-1]["ended_at"] <= successor["turns"][0]["sent_at"]
    closed = project.records()["dead"]
    assert (closed["outcome"], closed["cost_usd"]) == ("failed", 0.24)


@pytest.mark.slow
def test_two_runs_of_one_site_take_turns(project):
    project.conditions.turn_seconds = 0.2

    results = [process.result() for process in [project.start(key="a"), project.start(key="b")]]

    assert [result.record["outcome"] for result in results] == ["drafted", "drafted"]
    first, second = project.writers
    assert first["turns"][-1]["ended_at"] <= second["turns"][0]["sent_at"]
    assert first["interrupts"] == 0


@pytest.mark.slow
def test_the_session_limit_holds_across_processes(project):
    sites = [project.site, *project.add_sites(2)]
    project.configure(limits={"sessions": 2})

    with project.holding("research", times=3):
        processes = [project.start(site=site) for site in sites]
        until(lambda: len(project.turns) >= 2)
        until(lambda: any(process.has_said("waits for one of 2 sessions") for process in processes))

    assert [process.result().status for process in processes] == [0, 0, 0]
    spans = [
        (session["turns"][0]["sent_at"], session["turns"][-1]["ended_at"]) for session in project.sessions
    ]
    assert max(sum(start <= moment < end for start, end in spans) for moment, _ in spans) == 2


@pytest.mark.slow
def test_the_daily_limit_holds_when_runs_start_together(project):
    sites = [project.site, *project.add_sites(3)]
    while page := prefect_api("/artifacts/filter", {"artifacts": {"type": {"any_": ["run-record"]}}}):
        for artifact in page:
            prefect_api(f"/artifacts/{artifact['id']}", method="DELETE")
    project.configure(limits={"usd_per_run": 3, "usd_per_day": 7})
    project.conditions.cents_per_turn = 90

    processes = [project.start(site=site) for site in sites[:2]]
    together = cli("run", *sites[2:], "--json").lines
    records = [*together, *(process.result().record for process in processes)]

    assert sorted(record["outcome"] for record in records) == [
        "drafted",
        "drafted",
        "over_budget",
        "over_budget",
    ]
    assert len(project.writers) == 2
    assert all("limits.usd_per_day" in record["reason"] for record in records if record["reason"])


@pytest.mark.slow
def test_ctrl_c_just_after_a_wake_up_stops_the_turn_that_it_starts(project):
    project.mishap("billing", "research", unread=True)
    project.mishap("hang", "research")
    project.run()
    project.conditions.queue_lag = 2
    process = project.start()
    until(lambda: len(project.turns) == 2)
    time.sleep(0.5)

    process.send(signal.SIGINT)

    assert process.result().record["outcome"] == "cancelled"
    assert project.turns[0]["ended_at"]
    until(lambda: not project.sessions[0]["working"], 5)
