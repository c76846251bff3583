"""A run from the command to its record, when nothing outside goes wrong."""

import asyncio
import json
import os
from pathlib import Path

import pytest

from editdesk.engine.notifications import notify
from editdesk.policy.config_file import load_config
from tests.support.project import CLEAN_RUN, cli, prefect_api, until

EDITOR = ["edit", "glob", "grep", "read", "write"]


def flow_run(record):
    return prefect_api(f"/flow_runs/{record['flow_run_id']}", method="GET")


def test_a_run_goes_through_three_phases_with_their_own_tools(project):
    project.add_server()
    project.add_skill()
    project.configure_site(
        tools={"add": ["bash"]}, skills=["style"], model="claude-opus-4-8", system="Be kind."
    )
    project.setup()

    result = project.run("--topic", "Cron and time zones", key=None)

    project.assert_paid_once(result)
    assert result.status == 0
    [session] = project.writers
    assert [turn["tools"] for turn in project.turns] == [
        sorted([*EDITOR, "web_search"]),
        EDITOR,
        ["bash", *EDITOR],
    ]
    assert [turn["mcp_servers"] for turn in project.turns] == [["notes"]] * 3
    assert session["request"]["agent"]["type"] == "agent_with_overrides"
    assert session["request"]["agent"]["version"] == 1
    assert session["budget"]["max_list_cost"]["amount"] == "240"
    assert session["archived_at"]
    assert len(project.workspace.calls) <= 35

    record = result.record
    assert record == project.records()[record["key"]]
    assert (record["model"], record["model_inherited"]) == ("claude-opus-4-8", False)
    assert record["diffs"] == {"tools": ["+bash"], "mcp_servers": ["+notes"], "skills": ["+style"]}
    assert [(turn["name"], turn["cost_usd"]) for turn in record["phases"]] == [(p, 0.12) for p in CLEAN_RUN]
    assert record["phases"][0]["tool_calls"] == {"web_search": 1}
    assert record["cost_usd"] == 0.36
    assert [Path(path).relative_to(project.folder).parts[-2:] for path in record["outputs"]] == [
        ("cron-and-time-zones", "ja.md"),
        ("cron-and-time-zones", "en.md"),
    ]
    assert "Simulated" in Path(record["outputs"][0]).read_text()


def test_prefect_shows_the_true_graph_the_summary_and_the_site(project):
    record = project.run().record

    run = flow_run(record)
    assert (run["name"], run["state_name"]) == (
        f"{project.site} · write · {record['article']['title']} · k",
        "Completed",
    )
    assert run["state"]["message"] == (
        f"{project.site}: drafted, cost $0.36. "
        f"Review it in Prefect's UI, or with: editdesk review show {project.site}/k"
    )
    assert f"site:{project.site}" in run["tags"]
    [summary] = project.artifacts("markdown")
    assert f"/sessions/{record['session_id']})" in summary["data"]

    def all_tasks():
        tasks = prefect_api("/task_runs/filter", {"flow_runs": {"id": {"any_": [run["id"]]}}})
        return tasks if [task["state_type"] for task in tasks] == ["COMPLETED"] * 11 else None

    tasks = until(all_tasks)
    names = {task["id"]: task["name"].removesuffix(f" · {project.site}") for task in tasks}
    assert {
        names[task["id"]]: {names[edge["id"]] for edges in task["task_inputs"].values() for edge in edges}
        for task in tasks
    } == {
        "base": set(),
        "deltas": {"base"},
        "guard": {"deltas"},
        "brief": set(),
        "session": {"guard", "brief"},
        "research": {"session"},
        "edit": {"session", "research"},
        "gate": {"session", "edit"},
        "verify": {"session", "gate"},
        "draft": {"brief", "verify"},
        "delivery": {"draft", "verify"},
    }
    assert os.environ["ANTHROPIC_API_KEY"] not in json.dumps([run, tasks, summary])


@pytest.mark.on_both_ports
def test_an_omitted_model_is_absent_from_the_request_and_a_swap_that_changes_nothing_is_skipped(project):
    record = project.run().record

    [session] = project.writers
    assert session["request"]["agent"].keys() == {"type", "id", "version"}
    assert (record["model"], record["model_inherited"]) == ("claude-sonnet-5-5", True)
    assert session["swaps"] == 1  # Research has all of the site's tools, and verify has edit's.


@pytest.mark.on_both_ports
def test_an_override_keeps_the_policies_filters_and_region_of_the_base(project):
    search = {"name": "web_search", "enabled": True, "allowed_domains": ["example.org"]}
    editor = [{"name": name, "enabled": True, "permission_policy": {"type": "auto"}} for name in EDITOR]
    toolset = {
        "type": "agent_toolset_20260401",
        "default_config": {"enabled": False},
        "configs": [search, *editor],
    }
    project.sdk.agents.update(
        project.agent_id, tools=[toolset], model={"id": "claude-sonnet-5-5", "inference_geo": "us"}
    )
    project.configure_site(tools={"add": ["bash"]}, model="claude-opus-4-8")

    project.assert_paid_once(project.run())

    sent = project.sessions[0]["request"]["agent"]
    configs = {config["name"]: config for config in sent["tools"][0]["configs"]}
    assert sent["model"] == {"id": "claude-opus-4-8", "inference_geo": "us"}
    assert configs["web_search"]["allowed_domains"] == ["example.org"]
    assert configs["write"]["permission_policy"] == {"type": "auto"}


@pytest.mark.parametrize(
    ("site", "base", "cause"),
    [
        ({"tools": {"add": ["web_fetch"]}}, {}, "`web_fetch` is not in allow.tools"),
        ({}, {"tools": [{"type": "agent_toolset_20260401"}]}, "on by default"),
        ({"tools": []}, {}, "research cannot write its files"),
        ({"topics": "missing.txt"}, {}, "missing.txt cannot be read"),
    ],
)
@pytest.mark.slow
def test_a_refusal_creates_no_session_and_leaves_a_record(project, site, base, cause):
    project.configure_site(**site)
    project.sdk.agents.update(project.agent_id, **base)

    result = project.run()

    assert (result.status, result.record["outcome"]) == (2, "refused")
    assert cause in result.record["reason"]
    assert project.sessions == []
    assert len(project.calls("agents.retrieve")) == 1
    assert project.records()["k"]["outcome"] == "refused"
    assert flow_run(result.record)["state_type"] == "FAILED"


@pytest.mark.on_both_ports
def test_findings_go_back_to_edit_in_the_same_session(project):
    project.mishap("flawed", "edit")
    project.mishap("reject", "verify")

    result = project.run()

    project.assert_paid_once(result, ["research", "edit", "edit", "verify", "edit", "verify"])
    assert "[unrendered-bold]" in project.turns[2]["text"]
    assert "設定は**必須です。" in project.turns[2]["text"]
    assert "a figure without a source" in project.turns[4]["text"]
    assert project.turns[4]["text"].endswith("/mnt/session/outputs/edit-3-en.md")


@pytest.mark.on_both_ports
def test_after_the_revisions_the_article_is_held_with_its_findings(project):
    project.configure_site(revisions=1)
    project.mishap("reject", "verify", times=9)

    result = project.run()

    assert (result.status, result.record["outcome"]) == (1, "held")
    assert project.phases == ["research", "edit", "verify", "edit", "verify"]
    assert "without a source" in result.record["findings"][0]
    assert all(Path(path).exists() for path in result.record["outputs"])
    assert project.sessions[0]["archived_at"]


@pytest.mark.slow
def test_under_all_a_failure_or_refusal_touches_no_other_site_and_a_retry_resumes_only_those(project):
    refused, failing = project.add_sites(2)
    project.configure(sites={refused: {"tools": {"add": ["web_fetch"]}}})
    project.mishap("refusal", "edit", site=failing)

    first = cli("run", "--all", "--key", "k", "--json")

    assert [record["outcome"] for record in first.lines] == ["drafted", "refused", "failed"]
    assert first.status == 2
    assert len(project.calls("agents.retrieve")) == 1

    second = cli("run", "--all", "--key", "k", "--json")

    assert [record["outcome"] for record in second.lines] == ["drafted", "refused", "drafted"]
    assert sorted(len(session["turns"]) for session in project.sessions) == [1, 1, 2, 3]
    assert len(project.artifacts("run-record")) == 3


@pytest.mark.on_both_ports
def test_a_new_base_version_is_noted_in_the_next_record(project):
    project.run(key="one")
    project.sdk.agents.update(project.agent_id, system="New rules.")

    record = project.run(key="two").record

    assert (record["base"]["version"], record["base"]["previous_version"]) == (2, 1)
    assert any("previous run had 1" in warning for warning in record["warnings"])


@pytest.mark.on_both_ports
def test_a_replaced_template_is_used_and_a_broken_one_is_refused_before_paying(project):
    template = project.folder / "verify.md"
    project.configure(phases={"verify": {"prompt": "verify.md"}})
    template.write_text("Judge {{ fils }}.")
    assert "'fils' is undefined" in project.run().record["reason"]
    assert project.sessions == []

    template.write_text("Judge {{ files | join(' and ') }} harshly.")
    project.assert_paid_once(project.run())
    assert "Judge edit-1-ja.md and edit-1-en.md harshly." in project.turns[2]["text"]


def test_people_see_progress_on_stderr_and_the_draft_on_stdout(project):
    result = cli("run", project.site, "--topic", "[bold]Cron[/bold]")

    assert "[bold]Cron[/bold]" in result.out
    assert result.out.splitlines()[-1].endswith(f"drafts/{project.site}/bold-cron-bold/en.md")
    assert "$0.12  edit (turn 1)" in result.err
    assert "Flow run" not in result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nope"], "Its sites are: blog-"),
        ([], "Name sites or use --all"),
        (["--all", "--topic", "sk-ant-" + "a1" * 20], "looks like an API key"),
    ],
)
def test_bad_usage_is_explained_before_anything_is_sent(project, arguments, message):
    result = cli("run", *arguments)

    assert result.status == 2
    assert message in result.err
    assert project.workspace.calls == []


def test_without_a_key_it_points_to_the_demo(project):
    del os.environ["ANTHROPIC_API_KEY"]
    os.environ["HOME"] = os.environ["XDG_CONFIG_HOME"] = str(project.folder)

    result = project.run()

    assert result.status == 2
    assert "ANTHROPIC_API_KEY" in result.err
    assert "editdesk demo" in result.err


@pytest.mark.slow
def test_a_failed_fetch_of_the_base_fails_only_the_site_that_made_it(project):
    project.add_sites(1)
    project.configure(limits={"sessions": 1})
    project.fault("agents.retrieve", status=400)

    assert [record["outcome"] for record in cli("run", "--all", "--json").lines] == ["failed", "drafted"]


def test_a_notification_mentions_nobody_and_holds_no_key_in_its_title_or_its_text(notifications):
    words = "@everyone sk-ant-" + "a1B2c3" * 5

    assert asyncio.run(notify(load_config(), words, words)) is None

    [sent] = notifications
    assert sent["title"] == "editdesk: @\u2060everyone [redacted]"
    assert sent["message"].split("\n") == ["@\u2060everyone [redacted]"] * 2
