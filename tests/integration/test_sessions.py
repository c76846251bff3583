"""Verify's own session."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from editdesk.waiting import poll
from tests.support import memory
from tests.support.project import CLEAN_RUN, cli


@pytest.fixture
def ports():
    return "memory"


def phases_by_session(project):
    return [[turn["phase"] for turn in session["turns"]] for session in project.sessions]


def test_both_sessions_are_one_run_with_one_cost_and_both_are_archived(project):
    project.mishap("reject", "verify")

    record = project.run().record

    assert phases_by_session(project) == [["research", "edit", "edit"], ["verify", "verify"]]
    assert [turn["name"] for turn in record["phases"]] == [*CLEAN_RUN, "edit", "verify"]
    assert (record["outcome"], record["cost_usd"]) == ("drafted", 0.6)
    assert record["session_id"] == record["session_ids"][0]
    assert all(session["archived_at"] for session in project.sessions)


def test_they_share_the_budget(project):
    project.configure_site(usd_per_run=0.45)
    project.mishap("reject", "verify", times=3)

    record = project.run().record

    assert (record["outcome"], len(project.turns)) == ("over_budget", 4)


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_later_attempt_takes_both_over(project, is_lost):
    project.mishap("refusal", "verify")
    assert project.run().record["outcome"] == "failed"
    if is_lost:
        project.wipe()

    assert project.run().record["outcome"] == "drafted"
    assert phases_by_session(project) == [["research", "edit"], ["verify", "verify"]]


def test_each_may_be_replaced_once(project):
    project.mishap("terminate", "edit")
    project.mishap("terminate", "verify")

    assert project.run().record["outcome"] == "drafted"
    assert phases_by_session(project) == [["research", "edit"], ["edit"], ["verify"], ["verify"]]


async def test_a_cancelled_run_stops_the_one_that_works(project):
    project.mishap("hang", "verify")
    launch = memory.new_launch()
    attempt = asyncio.create_task(project.attempt(launch=launch))
    await poll(lambda: asyncio.sleep(0, "verify" in project.phases))

    launch.halt("cancelled")

    assert (await attempt).outcome == "cancelled"
    assert [session["working"] for session in project.sessions] == [False, False]


def test_it_has_the_sites_overrides_its_own_tools_and_model_and_nothing_of_the_writers_but_the_work(project):
    project.add_server()
    project.configure(phases={"verify": {"model": "claude-opus-4-8", "mcp_servers": []}})
    project.configure_site(system="Be kind.", effort="high", tools={"add": ["bash"]})

    record = project.run("--topic", "Tea").record

    writer, judge = (session["agent"] for session in project.sessions)
    assert (judge["system"], judge["version"], judge["mcp_servers"]) == ("Be kind.", 1, [])
    assert [writer["model"]["id"], judge["model"]["id"]] == ["claude-sonnet-5-5", "claude-opus-4-8"]
    assert [turn["model"] for turn in record["phases"]] == [*["claude-sonnet-5-5"] * 2, "claude-opus-4-8"]
    assert (project.sessions[1]["swaps"], "web_search" in project.turns[-1]["tools"]) == (0, False)
    message = project.turns[-1]["text"]
    assert ["Set the goal" in message, '"slug": "tea"' in message, "work is done" in message] == [1, 1, 0]
    [sources] = project.sessions[1]["mounted"].values()
    assert "===== https://example.com/tea (excerpts only) =====" in sources
    assert project.workspace.uploads == {}


def test_the_guard_judges_its_model_before_anything_is_paid_for(project):
    project.configure(
        phases={"verify": {"model": "claude-opus-4-8"}}, allow={"models": ["claude-sonnet-5-5"]}
    )

    record = project.run().record

    assert (record["outcome"], project.sessions) == ("refused", [])
    assert "phases.verify: model `claude-opus-4-8` is not in allow.models" in record["reason"]


def test_shared_keeps_all_three_phases_and_the_whole_budget_in_one_session(project):
    project.configure(phases={"verify": {"session": "Shared"}})

    record = project.run().record

    assert phases_by_session(project) == [CLEAN_RUN]
    assert project.sessions[0]["budget"]["max_list_cost"]["amount"] == "300"
    assert [claim["confirmed"] for claim in record["claims"] if claim["url"]] == [True] * 4

    project.configure(phases={"verify": {"model": "claude-opus-4-8"}})
    assert "phases.verify.model = 'claude-opus-4-8': a session cannot change its model" in cli("plan").err


def test_a_writer_that_spends_its_whole_share_leaves_enough_to_verify(project):
    project.configure_site(usd_per_run=0.30)

    result = project.run()

    project.assert_paid_once(result)
    assert [session["budget"]["max_list_cost"]["amount"] for session in project.sessions] == ["24", "6"]


def test_if_the_service_tells_no_cost_the_two_caps_add_up_to_the_budget(project):
    project.conditions.cents_per_turn = None

    project.run()

    assert [session["budget"]["max_list_cost"]["amount"] for session in project.sessions] == ["240", "60"]


def test_an_attempt_without_a_record_waits_for_the_second_session_to_be_listed(project, monkeypatch):
    monkeypatch.setattr("editdesk.engine.takeover._age_of_process", lambda: 0)
    project.mishap("refusal", "verify")
    project.run()
    project.wipe()
    project.configure(service={"listing_lag": 1.5})
    project.conditions.listing_lag = 1
    writer = next(iter(project.workspace.sessions.values()))
    writer.resource["created_at"] = (datetime.now(UTC) - timedelta(minutes=1)).isoformat()

    project.assert_paid_once(project.run(), [*CLEAN_RUN, "verify"])
