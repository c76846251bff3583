"""A turn that dies before it reads its message, which the service then keeps for the next turn."""

import pytest

from editdesk.agents import watch
from tests.support.project import CLEAN_RUN

pytestmark = pytest.mark.slow

pytestmark = pytest.mark.on_both_ports


def assert_each_phase_was_asked_for_once(project, result):
    assert (result.record["outcome"], result.record["reason"]) == ("drafted", None)
    assert len(project.writers) == 1
    assert [phase for phase in project.phases if phase] == CLEAN_RUN
    assert [(turn["name"], turn["problem"]) for turn in result.record["phases"]] == [
        (phase, None) for phase in CLEAN_RUN
    ]
    assert not project.sessions[0]["working"]


@pytest.mark.parametrize("phase", CLEAN_RUN)
@pytest.mark.parametrize(("is_listed", "joins"), [(False, True), (True, False)])
def test_a_billing_error_ends_the_run_and_the_same_key_goes_on_with_the_same_message(
    project, phase, is_listed, joins
):
    project.conditions.lists_queued, project.conditions.joins_queued = is_listed, joins
    project.mishap("billing", phase, unread=True)

    failed = project.run().record

    assert failed["outcome"] == "failed"
    assert "billing error" in failed["reason"]
    assert failed["cost_usd"] == 0.12 * CLEAN_RUN.index(phase)
    assert (project.turns[-1]["read_at"], project.sessions[0]["interrupts"]) == (None, 0)
    project.wipe()
    assert_each_phase_was_asked_for_once(project, project.run())


def test_resuming_before_the_cause_is_mended_names_it_again(project):
    project.mishap("billing", "edit", unread=True, times=2)

    assert ["billing error" in project.run().record["reason"] for _ in range(2)] == [True, True]
    assert_each_phase_was_asked_for_once(project, project.run())


@pytest.mark.parametrize("stream", ["normal", "pings"])
def test_a_passing_error_is_retried_without_a_second_copy_of_the_message(project, stream, monkeypatch):
    monkeypatch.setattr(watch, "POLL_SECONDS", 0.3)
    project.conditions.stream = stream
    project.mishap("die", "edit", unread=True, times=2)

    result = project.run(key=None)

    assert_each_phase_was_asked_for_once(project, result)
    assert "before it read its message" in result.record["warnings"][0]


def test_those_retries_are_bounded(project):
    project.configure(phases={"research": {"retries": 1}})
    project.mishap("die", "research", unread=True, times=99)

    record = project.run().record

    assert record["outcome"] == "failed"
    assert "model_overloaded_error" in record["reason"]
    assert project.phases == ["research", ""]


@pytest.mark.parametrize("skip", [0, 1], ids=["of the message", "of the call to wake up"])
def test_a_lost_reply_makes_no_further_message(project, skip):
    project.mishap("die", "research", unread=True, times=2)
    project.fault("events.send", "drop", after=True, skip=skip)

    assert_each_phase_was_asked_for_once(project, project.run(key=None))
    assert project.phases[:4] == ["research", "", "", "edit"]


def test_a_message_that_the_service_has_dropped_is_sent_again(project):
    project.mishap("billing", "edit", unread=True)
    project.run()
    next(iter(project.workspace.sessions.values()))._queued.clear()

    assert project.run().record["outcome"] == "drafted"
    assert [turn["phase"] for turn in project.turns if turn["read_at"]] == ["research", "", "edit", "verify"]


def test_a_tool_that_has_been_disallowed_since_is_gone_before_the_message_is_read(project):
    project.configure_site(gate={"severity": {"unseen-source": "off"}})
    project.mishap("billing", "research", unread=True)
    project.run()
    project.configure(allow={"tools": ["text_editor"]})
    project.configure_site(tools={"remove": ["web_search"]}, revisions=0)
    project.mishap("claims", "verify", claims={"": {"verdict": "unsupported"}})

    result = project.run()

    assert (result.record["outcome"], [phase for phase in project.phases if phase]) == ("held", CLEAN_RUN)
    assert "web_search" not in project.turns[1]["tools"]


def test_a_session_that_is_terminated_with_the_message_unread_is_replaced(project):
    project.mishap("terminate", "edit", unread=True)

    assert project.run(key=None).record["outcome"] == "drafted"
    assert [turn["phase"] for turn in project.turns if turn["read_at"]] == CLEAN_RUN


@pytest.mark.parametrize("queue_lag", [0, 0.3], ids=["before the next message", "with the next one queued"])
def test_the_death_of_the_wake_ups_own_turn_costs_no_phase(project, queue_lag):
    project.conditions.joins_queued, project.conditions.queue_lag = False, queue_lag
    project.mishap("die", "research", unread=True)
    project.mishap("billing", "")

    if (result := project.run()).status:
        assert "billing error" in result.record["reason"]
        result = project.run()

    assert_each_phase_was_asked_for_once(project, result)
