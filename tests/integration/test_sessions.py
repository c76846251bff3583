"""A phase that names a session of its own."""

import asyncio

import pytest
from attrs import evolve

from editdesk.policy import jobs
from editdesk.policy.phases import EDIT, RESEARCH, VERIFY
from editdesk.waiting import poll
from tests.support import memory
from tests.support.project import CLEAN_RUN


@pytest.fixture
def ports():
    return "memory"


@pytest.fixture(autouse=True)
def verify_apart(monkeypatch):
    apart = evolve(jobs.WRITE, phases=(RESEARCH, EDIT, evolve(VERIFY, session="checker")))
    monkeypatch.setattr("editdesk.policy.request.job_named", lambda *_: apart)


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
