"""Attempts that end mid-turn, on the ports in memory. test_resume.py does the same with real processes."""

import asyncio

import pytest

from tests.support.memory import new_launch, new_ports
from tests.support.project import CLEAN_RUN

pytestmark = pytest.mark.slow


@pytest.fixture
def ports():
    return "memory"


def halted(project, phase, reason, key="k"):
    """Runs until the phase's turn is under way, and then halts the launch."""

    async def halting():
        launch = new_launch()
        attempt = asyncio.create_task(project.attempt("--topic", "Kept topic", key=key, launch=launch))
        await asyncio.to_thread(project.wait_for_turn, phase)
        launch.halt(reason)
        return await attempt

    return asyncio.run(halting())


def die_in(project, phase, key="k"):
    halted(project, phase, "outlived", key)
    project.ports.locks.held.clear()


@pytest.mark.parametrize("records", ["kept", "lost"])
@pytest.mark.parametrize("phase", CLEAN_RUN)
def test_the_same_key_takes_over_the_same_turn(project, phase, records):
    project.mishap("slow", phase, amount=0.4)
    die_in(project, phase)
    if records == "lost":
        project.ports = new_ports()

    result = project.run()

    project.assert_paid_once(result)
    assert (result.record["topic"], result.record["cost_usd"]) == ("Kept topic", 0.36)


@pytest.mark.parametrize("reason", ["cancelled", "ended"])
def test_a_stop_ends_the_remote_turn_and_the_same_key_goes_on(project, reason):
    project.mishap("hang", "edit")

    record = halted(project, "edit", reason)

    assert (record.outcome, record.cost_usd, project.sessions[0]["working"]) == ("cancelled", 0.24, False)
    project.assert_paid_once(project.run(), ["research", "edit", "edit", "verify"])


def test_a_live_session_is_judged_by_todays_allowlist(project):
    project.mishap("hang", "research")
    die_in(project, "research")
    project.configure(allow={"tools": ["text_editor"]}, sites={project.site: {"tools": ["text_editor"]}})

    project.assert_paid_once(project.run(), ["research", *CLEAN_RUN])

    assert ["web_search" in turn["tools"] for turn in project.turns] == [True, False, False, False]


def test_the_next_run_stops_an_orphan_that_left_no_record(project):
    project.mishap("hang", "edit")
    die_in(project, "edit", key="dead")
    project.ports = new_ports()

    assert project.run(key="next").record["outcome"] == "drafted"

    closed = project.records()["dead"]
    assert (closed["outcome"], closed["cost_usd"], project.sessions[0]["working"]) == ("failed", 0.24, False)
