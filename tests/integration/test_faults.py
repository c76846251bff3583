"""Calls and turns that go wrong. Every test counts sessions and messages on the ledger."""

import itertools
from datetime import UTC, datetime, timedelta

import pytest

from editdesk.agents import watch
from tests.support.project import prefect_api, until

EDIT_TWICE = ["research", "edit", "edit", "verify"]


@pytest.mark.on_both_ports
@pytest.mark.parametrize(
    ("operation", "skip"),
    [("sessions.create", 0), ("events.send", 0), ("sessions.create", 1), ("events.send", 2)],
)
@pytest.mark.parametrize(("effect", "after"), [("drop", True), ("status", True), ("status", False)])
def test_a_lost_reply_repeats_no_session_and_no_message(project, operation, skip, effect, after):
    project.configure(service={"listing_lag": 0.8})
    project.conditions.listing_lag = project.conditions.queue_lag = 0.4 if after else 0
    project.fault(operation, effect, after=after, skip=skip)

    project.assert_paid_once(project.run(key=None))


@pytest.mark.on_both_ports
@pytest.mark.parametrize("status", [429, 529])
@pytest.mark.parametrize("operation", ["sessions.create", "files.list"])
@pytest.mark.slow
def test_retry_after_is_honoured(project, operation, status):
    project.fault(operation, status=status, retry_after=1)

    project.assert_paid_once(project.run(key=None))

    refused, again = project.calls(operation)[:2]
    assert again["at"] - refused["at"] >= 1


@pytest.mark.on_both_ports
def test_an_outage_is_retried_in_one_layer_only(project):
    project.fault("files.list", status=503, retry_after=0.01, times=1000)

    record = project.run().record

    assert record["outcome"] == "failed"
    assert len(project.calls("files.list")) == 8
    assert project.phases == ["research"]
    assert record["cost_usd"] == 0.12


@pytest.mark.on_both_ports
@pytest.mark.parametrize(
    ("status", "code", "fix"),
    [
        (429, "enforced_spend_limit_reached", "spend limit"),
        (401, None, "ANTHROPIC_API_KEY"),
        (403, None, "workspace"),
    ],
)
def test_what_waiting_cannot_cure_fails_at_once_with_the_fix(project, status, code, fix):
    project.fault("sessions.create", status=status, error_code=code, times=9)

    result = project.run()

    assert (result.status, result.record["outcome"]) == (1, "failed")
    assert fix in result.record["reason"]
    assert len(project.calls("sessions.create")) == 1


@pytest.mark.on_both_ports
@pytest.mark.parametrize("stream", ["cut", "pings", "replay", "unknown", "broken"])
def test_a_turn_is_followed_to_its_own_end_whatever_the_stream_does(project, stream, monkeypatch):
    assert watch.POLL_SECONDS < 20
    monkeypatch.setattr(watch, "POLL_SECONDS", 0.3)
    project.conditions.stream, project.conditions.page_size, project.conditions.turn_seconds = stream, 3, 0.2

    project.assert_paid_once(project.run(key=None))

    assert all(one["ended_at"] <= next_one["sent_at"] for one, next_one in itertools.pairwise(project.turns))


@pytest.mark.on_both_ports
def test_a_status_that_is_wrong_in_both_directions_gives_no_early_success_and_no_failed_swap(project):
    project.configure_site(tools={"add": ["bash"]})
    project.conditions.queue_lag = project.conditions.status_lag = 0.3

    project.assert_paid_once(project.run(key=None))

    assert project.sessions[0]["swaps"] == 2
    assert project.sessions[0]["archived_at"]


@pytest.mark.on_both_ports
def test_files_that_are_listed_late_are_waited_for(project):
    project.configure(service={"output_wait": 30})
    project.conditions.file_lag = 0.4

    project.assert_paid_once(project.run(key=None))


@pytest.mark.on_both_ports
@pytest.mark.parametrize(
    ("kind", "told"),
    [
        ("die", "retries_exhausted"),
        ("hang", "passed its timeout"),
        ("no_files", "without writing edit-1-ja.md"),
        ("bad_files", "edit-1-ja.md is not valid"),
        ("huge_file", "limit of 5 MB"),
    ],
)
def test_a_failed_turn_is_retried_alone_and_the_agent_is_told_why(project, kind, told):
    project.configure(phases={"edit": {"timeout": 2 if kind == "hang" else 60}})
    project.mishap(kind, "edit")

    result = project.run(key=None)

    project.assert_paid_once(result, EDIT_TWICE)
    assert told in project.turns[2]["text"]
    assert told in result.record["phases"][1]["problem"]
    assert project.sessions[0]["interrupts"] == (kind == "hang")


@pytest.mark.on_both_ports
@pytest.mark.parametrize("kind", ["die", "hang", "no_files", "bad_files"])
def test_a_failed_verdict_is_retried_alone_in_verifys_session(project, kind):
    project.configure(phases={"verify": {"timeout": 2 if kind == "hang" else 60}})
    project.mishap(kind, "verify")

    project.assert_paid_once(project.run(key=None), ["research", "edit", "verify", "verify"])

    assert [session["interrupts"] for session in project.sessions] == [0, kind == "hang"]


@pytest.mark.slow
def test_retries_are_prefect_task_retries_and_are_bounded_for_each_attempt(project):
    project.configure(phases={"edit": {"retries": 1}})
    project.mishap("die", "edit", times=3)

    failed = project.run()

    assert (failed.status, failed.record["outcome"], failed.record["cost_usd"]) == (1, "failed", 0.36)
    assert project.phases == ["research", "edit", "edit"]
    assert not project.sessions[0]["archived_at"]
    assert failed.err.splitlines()[-1] == f"Resume with: editdesk run {project.site} --key k"
    wanted = {"flow_runs": {"id": {"any_": [failed.record["flow_run_id"]]}}}
    assert prefect_api("/flow_runs/filter", wanted)[0]["state_type"] == "FAILED"
    edit = wanted | {"task_runs": {"name": {"like_": "edit ·"}, "state": {"type": {"any_": ["FAILED"]}}}}
    assert until(lambda: prefect_api("/task_runs/filter", edit))[0]["run_count"] == 2

    assert project.run().record["outcome"] == "failed"
    assert project.phases == ["research", "edit", "edit", "edit"]
    project.assert_paid_once(project.run(), ["research", *["edit"] * 4, "verify"])


@pytest.mark.on_both_ports
@pytest.mark.parametrize(
    ("kind", "cause"), [("refusal", "refused"), ("billing", "billing"), ("mcp_auth", "`notes` rejected")]
)
def test_what_another_message_would_only_repeat_is_not_retried(project, kind, cause):
    project.add_server()
    project.mishap(kind, "research")

    record = project.run().record

    assert record["outcome"] == "failed"
    assert cause in record["reason"]
    assert project.phases == ["research"]
    assert not project.sessions[0]["working"]
    assert project.run().record["outcome"] == "drafted"
    assert len(project.writers) == 1


@pytest.mark.on_both_ports
def test_raising_the_budget_continues_the_same_session(project):
    project.mishap("budget", "edit")

    for _ in range(2):
        result = project.run()
        assert (result.status, result.record["outcome"], result.record["cost_usd"]) == (1, "over_budget", 2.4)
        assert "$3.00, but for $0.60 that is kept for verify" in result.record["reason"]
        assert project.phases == ["research", "edit"]

    project.configure(limits={"usd_per_run": 5})
    project.assert_paid_once(project.run())


@pytest.mark.on_both_ports
def test_lowering_the_budget_binds_the_session_that_is_resumed(project):
    project.mishap("refusal", "edit")
    project.run()
    project.configure(limits={"usd_per_run": 1})

    assert project.run().record["outcome"] == "drafted"
    assert project.sessions[0]["budget"]["max_list_cost"]["amount"] == "80"


@pytest.mark.on_both_ports
def test_a_last_turn_that_crosses_the_cap_still_gives_its_article(project):
    project.configure(limits={"usd_per_run": 0.3}, service={"output_wait": 30})
    project.conditions.file_lag = 0.3

    project.assert_paid_once(project.run(key=None))


@pytest.mark.on_both_ports
def test_a_swap_that_is_refused_although_the_status_says_idle_is_tried_again(project):
    project.fault("sessions.update", status=400, times=3)

    project.assert_paid_once(project.run(key=None))


@pytest.mark.on_both_ports
def test_a_turn_that_finishes_as_it_crosses_the_cap_is_not_bought_again(project):
    project.configure(limits={"usd_per_run": 0.2})
    assert project.run().record["outcome"] == "over_budget"
    assert project.phases == ["research", "edit"]

    project.configure(limits={"usd_per_run": 1})
    project.assert_paid_once(project.run())


@pytest.mark.on_both_ports
@pytest.mark.parametrize("kind", ["ask", "custom_tool", "unlisted_call"])
@pytest.mark.parametrize("first_answer", ["arrives", "is lost", "fails"])
def test_a_call_that_needs_a_person_is_declined_once(project, kind, first_answer):
    project.mishap(kind, "research")
    if first_answer != "arrives":
        project.fault("events.send", skip=1, after=first_answer == "is lost")

    result = project.run(key=None)

    project.assert_paid_once(result)
    assert project.sessions[0]["answers"] == 1
    assert sum(result.record["phases"][0]["denied_calls"].values()) == 1
    assert any("declined" in warning for warning in result.record["warnings"])


@pytest.mark.on_both_ports
def test_a_tool_that_the_phase_does_not_have_stops_the_run(project):
    project.mishap("rogue_tool", "edit")

    record = project.run().record

    assert record["outcome"] == "failed"
    assert "web_fetch" in record["reason"]
    assert project.phases == ["research", "edit"]
    assert (project.sessions[0]["interrupts"], project.sessions[0]["working"]) == (1, False)


@pytest.mark.on_both_ports
def test_a_call_that_the_service_denied_is_no_trespass(project):
    project.mishap("denied_tool", "edit")

    project.assert_paid_once(project.run(key=None))


@pytest.mark.on_both_ports
def test_a_terminated_session_is_replaced_and_the_cost_adds_up(project):
    project.mishap("terminate", "verify")

    record = project.run().record

    assert (record["outcome"], record["cost_usd"]) == ("drafted", 0.48)
    assert [[turn["phase"] for turn in session["turns"]] for session in project.sessions] == [
        ["research", "edit"],
        ["verify"],
        ["verify"],
    ]
    assert project.sessions[2]["budget"]["max_list_cost"]["amount"] == "264"
    assert project.sessions[2]["mounted"] == project.sessions[1]["mounted"]
    assert "Set the goal" in project.turns[-1]["text"]


@pytest.mark.on_both_ports
def test_a_session_is_replaced_once_at_most_over_all_attempts(project):
    project.mishap("terminate", "edit", times=9)

    assert [project.run().record["outcome"] for _ in range(2)] == ["failed", "failed"]
    assert len(project.writers) == 2


@pytest.mark.on_both_ports
def test_an_expired_sandbox_gets_a_fresh_session(project):
    project.mishap("refusal", "edit")
    project.run()
    session = next(iter(project.workspace.sessions.values()))
    session.resource["created_at"] = (datetime.now(UTC) - timedelta(days=31)).isoformat()

    record = project.run().record

    assert (record["outcome"], len(record["session_ids"])) == ("drafted", 3)
    assert project.phases == EDIT_TWICE


@pytest.mark.slow
def test_the_checked_base_version_runs_though_a_newer_one_appears(project):
    project.fault("sessions.create", status=429, retry_after=1)
    process = project.start()
    until(lambda: project.calls("sessions.create"))
    project.sdk.agents.update(project.agent_id, tools=[{"type": "agent_toolset_20260401"}])

    project.assert_paid_once(process.result())

    assert project.sessions[0]["agent"]["version"] == 1


@pytest.mark.on_both_ports
def test_a_cost_that_is_not_reported_is_null(project):
    project.conditions.cents_per_turn = None

    record = project.run(key=None).record

    assert (record["outcome"], record["cost_usd"]) == ("drafted", None)
    assert [turn["cost_usd"] for turn in record["phases"]] == [None] * 3


@pytest.mark.on_both_ports
@pytest.mark.parametrize(
    ("base", "own"),
    [("claude-sonnet-5-5", "claude-opus-4-8"), ("claude-haiku-4-5", "claude-haiku-4-5")],
)
def test_the_default_effort_that_the_service_reports_is_no_choice_of_the_owner(project, base, own):
    project.configure(base={"model": base})
    project.configure_site(model=own)
    project.setup()

    result = project.run(key=None)

    project.assert_paid_once(result)
    assert project.sessions[0]["agent"]["model"]["effort"] == {"type": "high"}
    assert result.record["warnings"] == []
