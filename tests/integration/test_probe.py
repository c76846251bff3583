"""`editdesk doctor --live`, on the simulator as it is and with each assumption broken in turn."""

import os
import re
import signal
from typing import get_args

import pytest

from editdesk.agents.doctor import probe
from editdesk.agents.doctor.assumptions import ASSUMPTIONS
from editdesk.simulator.script import Departure, Fault
from tests.support.project import cli, until

pytestmark = pytest.mark.slow

BROKEN = {
    "tools_not_overridden": ("problem", "overrides"),
    "system_unheeded": ("problem", "overrides"),
    "effort_ignored": ("warning", "effort"),
    "budget_ignored": ("problem", "budget"),
    "swap_ignored": ("problem", "tool change"),
    "swap_unheeded": ("problem", "tool change"),
    "mounts_empty": ("problem", "mounted files"),
    "outputs_renamed": ("problem", "outputs"),
    "message_after_idle": ("problem", "event order"),
    "usage_missing": ("problem", "usage"),
    "usage_per_turn": ("problem", "usage"),
}


@pytest.fixture
def project(bare_project):
    del os.environ["PREFECT_API_URL"]
    bare_project.setup()
    return bare_project


def verdicts(result):
    found = re.findall(
        r"(?m)^(ok|warning|problem) +([a-z ]+): (.*)", result.out.partition("The live test")[2]
    )
    assert [name for _, name, _ in found] == list(ASSUMPTIONS)
    return {name: (level, detail) for level, name, detail in found}


def failing(result):
    lines = verdicts(result).items()
    return [(level, name) for name, (level, told) in lines if level != "ok" and "ot tested" not in told]


def assert_nothing_is_left(project):
    [session] = project.writers
    assert not session["working"]
    assert session["archived_at"]
    assert project.workspace.uploads == {}


def test_every_assumption_holds_in_one_small_session_and_plain_doctor_is_free(project):
    project.add_skill()
    project.add_server()
    project.configure(mcp_servers={"notes": {"url": "https://mcp.notes.org/?token=hunter2"}})
    project.configure_site(skills=["style"], publish="draft")
    project.configure(allow={"tools": ["web_fetch", "web_search", "text_editor"]})
    project.setup()
    assert (cli("doctor").status, project.sessions) == (0, [])

    result = cli("doctor", "--live")

    assert result.status == 0
    assert {level for level, _ in verdicts(result).values()} == {"ok"}
    assert_nothing_is_left(project)
    assert project.sessions[0]["budget"]["max_list_cost"]["amount"] == "50"
    assert [turn["mcp_servers"] for turn in project.turns] == [[], []]
    assert "a budget of $0.50" in result.out
    report = result.out.split("```")[1]
    assert "cost $0.24" in report
    assert "agent.tool_result(search_result)" in report
    assert not any(word in report for word in ("dummy-key", "hunter2", project.site, str(project.folder)))
    assert not (project.folder / "drafts").exists()


@pytest.mark.parametrize("departure", get_args(Departure))
def test_a_broken_assumption_fails_its_own_line_and_no_other(project, departure):
    project.conditions.departure = departure

    result = cli("doctor", "--live")

    assert failing(result) == [BROKEN[departure]]
    assert result.status == (BROKEN[departure][0] == "problem")
    assert_nothing_is_left(project)
    assert bool(project.turns) == (departure not in ("tools_not_overridden", "budget_ignored"))


@pytest.mark.parametrize(
    ("conditions", "fault", "line"),
    [
        ({"listing_lag": 30}, None, ("problem", "listing")),
        ({"cents_per_turn": None}, None, ("problem", "usage")),
        ({"search_results": "empty"}, None, ("warning", "search results")),
        ({"stream": "pings"}, None, ("warning", "event stream")),
        ({}, {"operation": "files.upload"}, ("problem", "mounted files")),
        ({}, {"operation": "sessions.create"}, ("problem", "mounted files")),
        ({}, {"operation": "sessions.update"}, ("problem", "tool change")),
        ({}, {"operation": "files.download", "times": 2}, ("problem", "outputs")),
        ({}, {"operation": "sessions.archive"}, ("problem", "archiving")),
    ],
)
def test_a_refusal_or_a_lag_fails_its_own_line_too(project, conditions, fault, line):
    for name, value in conditions.items():
        setattr(project.conditions, name, value)
    if fault:
        status = 400 if fault["operation"] == "sessions.create" else 403
        project.workspace.script.faults.append(Fault(status=status, **fault))

    assert failing(cli("doctor", "--live")) == [line]
    assert [session["working"] for session in project.sessions] == [False]


@pytest.mark.parametrize(
    ("mishap", "told"),
    [
        ({"kind": "billing"}, "billing_error"),
        ({"kind": "billing", "unread": True}, "billing_error"),
        ({"kind": "budget"}, "budget_reached"),
        ({"kind": "hang"}, "did not end"),
    ],
)
def test_a_turn_that_goes_wrong_ends_the_test_with_its_cause(project, monkeypatch, mishap, told):
    monkeypatch.setattr(probe, "TURN_SECONDS", 1)
    project.mishap(phase="research", **mishap)

    result = cli("doctor", "--live")

    assert failing(result) == [("problem", "turns")]
    assert told in verdicts(result)["turns"][1]
    assert_nothing_is_left(project)


def test_lost_replies_and_lags_make_one_session_and_fail_no_line(project):
    project.configure(service={"listing_lag": 1.5, "output_wait": 5})
    project.conditions.queue_lag = project.conditions.status_lag = project.conditions.file_lag = 0.3
    project.fault("sessions.create", "drop", after=True)
    project.fault("events.send", "drop", after=True)
    project.mishap("unlisted_call", "edit")

    assert failing(cli("doctor", "--live")) == []
    assert len(project.turns) == 2
    assert_nothing_is_left(project)


@pytest.mark.parametrize(
    ("form", "level", "told"),
    [
        ("document", "ok", "a block of type document, with 79 characters"),
        ("pdf", "warning", "not the page's whole text"),
        ("empty", "warning", "no content, and no text"),
    ],
)
def test_it_fetches_one_page_and_tells_what_the_event_holds(project, form, level, told):
    project.configure(allow={"tools": ["web_fetch", "web_search", "text_editor"]})
    project.conditions.fetch_results = form

    found = verdicts(cli("doctor", "--live"))["fetched pages"]

    assert (found[0], told in found[1]) == (level, True), found


def test_it_keeps_to_the_allowlist_and_takes_the_cheapest_model(project):
    [cheap] = project.add_sites(1)
    project.configure(allow={"tools": ["text_editor"]}, defaults={"tools": ["text_editor"]})
    project.configure(sites={cheap: {"model": "claude-haiku-4-5"}})

    assert failing(cli("doctor", "--live")) == []
    assert project.sessions[0]["agent"]["model"]["id"] == "claude-haiku-4-5"
    assert not any("web_search" in turn["tools"] for turn in project.turns)


def test_the_turn_is_interrupted_even_if_its_events_cannot_be_read(project):
    project.mishap("hang", "research")
    project.fault("events.list", status=403, skip=1, times=99)

    assert ("problem", "turns") in failing(cli("doctor", "--live"))
    until(lambda: not project.sessions[0]["working"], 5)


def test_a_model_that_refuses_an_effort_is_tested_without_one(project):
    project.configure_site(model="claude-haiku-5-5")
    project.conditions.lifecycles = {"claude-haiku-5-5": "active"}

    result = cli("doctor", "--live")

    assert (result.status, failing(result)) == (0, [])
    assert "takes no effort" in verdicts(result)["effort"][1]


def test_nothing_is_paid_for_if_no_site_could_run(project):
    project.conditions.lifecycles = {"claude-sonnet-5-5": "retired"}

    result = cli("doctor", "--live")

    assert (result.status, project.sessions) == (1, [])
    assert "nothing was paid for" in result.out


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("moment", ["creating", "queued", "working"])
def test_no_signal_leaves_the_session_working(project, number, moment):
    project.configure(service={"listing_lag": 3 if moment == "creating" else 0.8})
    project.conditions.interrupt_lag, project.conditions.queue_lag = 0.5, 1.5 * (moment == "queued")
    project.mishap("hang", "research")
    project.fault("sessions.create", "hang", after=True, times=int(moment == "creating"))
    process = project.start_command("doctor", "--live")
    until(lambda: project.sessions if moment == "creating" else project.turns)
    if moment == "working":
        project.wait_for_turn("research")

    process.send(number)
    until(lambda: process.has_said("Stopping"))
    if moment != "creating":
        process.send(number)

    assert process.result().status == 130
    assert_nothing_is_left(project)
