"""init, setup, plan and doctor."""

import os
import re
import tomllib

import anthropic
import pytest

from tests.support.project import cli

CREATES = ["agents.create", "environments.create", "skills.create"]


def counts(project):
    workspace = project.workspace
    versions = sum(map(len, workspace.agents.values()))
    return versions, len(workspace.environments), len(workspace.skill_versions)


def test_from_a_key_to_a_draft_in_three_commands(workspace, folder, prefect_server):
    assert cli("init", "blog").status == 0
    os.chdir("blog")
    # The shared server holds other tests' spending.
    config = folder / "blog" / "sites.toml"
    config.write_text(config.read_text().replace("usd_per_day = 10", "usd_per_day = 10000"))
    assert cli("setup").status == 0
    assert cli("doctor").status == 0

    record = cli("run", "myblog", "--json").record

    assert (record["outcome"], record["skills"]) == ("drafted", ["article-gate", "templating-gate"])


def test_init_overwrites_nothing(folder):
    (folder / ".gitignore").write_text("mine\n")

    assert cli("init").status == 0
    written = (folder / "sites.toml").read_text()
    assert cli("init").status == 2

    assert ((folder / ".gitignore").read_text(), (folder / "sites.toml").read_text()) == ("mine\n", written)


def test_a_dry_run_and_a_second_call_change_nothing(bare_project):
    bare_project.add_skill()
    assert "create  skill style" in cli("setup", "--dry-run").out
    assert counts(bare_project) == (0, 0, 0)

    bare_project.setup()
    lock = (bare_project.folder / "sites.lock").read_text()

    assert "Nothing to change" in cli("setup").out
    assert counts(bare_project) == (1, 1, 1)
    assert (bare_project.folder / "sites.lock").read_text() == lock
    assert tomllib.loads(lock)["agent"]["id"] == bare_project.agent_id


def test_changes_are_shown_and_become_new_versions(bare_project):
    skill = bare_project.add_skill()
    bare_project.setup()
    skill.write_text(skill.read_text() + "Be kind.\n")
    bare_project.configure(base={"tools": ["text_editor", "bash"]})

    shown = cli("setup").out

    assert "tools: -web_search +bash" in shown
    assert "~SKILL.md" in shown
    assert counts(bare_project) == (2, 1, 2)


@pytest.mark.parametrize("operation", CREATES)
def test_a_lost_reply_and_then_a_lost_lock_make_no_duplicate(bare_project, operation):
    bare_project.add_skill()
    bare_project.conditions.listing_lag = 0.2
    bare_project.fault(operation, "drop", after=True)
    bare_project.setup()
    (bare_project.folder / "sites.lock").unlink()

    bare_project.setup()

    assert counts(bare_project) == (1, 1, 1)


@pytest.mark.parametrize("operation", CREATES)
@pytest.mark.slow
def test_a_call_that_ended_halfway_is_finished_without_a_duplicate(bare_project, operation):
    bare_project.add_skill()
    bare_project.conditions.listing_lag = 0.25
    bare_project.fault(operation, status=403, after=True)
    assert cli("setup").status == 1

    bare_project.setup()

    assert counts(bare_project) == (1, 1, 1)


def test_setup_stops_if_somebody_else_changed_the_agent(bare_project):
    bare_project.setup()
    bare_project.sdk.agents.update(bare_project.agent_id, system="Theirs.")
    bare_project.add_skill()

    result = cli("setup")

    assert result.status == 1
    assert "Somebody else changed" in result.err
    assert counts(bare_project) == (2, 1, 0)
    assert cli("setup", "--overwrite").status == 0
    assert counts(bare_project) == (3, 1, 1)


def test_what_is_given_by_id_is_never_modified(bare_project):
    agent = bare_project.sdk.agents.create(name="theirs", model="claude-opus-4-8")
    environment = bare_project.sdk.environments.create(name="theirs")
    bare_project.configure(base={"agent_id": agent.id, "environment_id": environment.id, "system": "Mine."})
    bare_project.workspace.calls.clear()

    assert cli("setup").status == 0
    assert bare_project.workspace.calls == []


@pytest.mark.slow
def test_plan_shows_what_run_sends(project):
    project.configure_site(tools={"add": ["bash"], "remove": ["web_search", "computer"]})

    plan, text = cli("plan", "--json").record, cli("plan").out
    record = project.run().record

    assert plan["diffs"]["tools"] == ["-web_search", "+bash"]
    assert plan["phases"] == {turn["name"]: turn["tools"] for turn in record["phases"]}
    for field in ("model", "model_inherited", "tools", "mcp_servers", "skills", "diffs"):
        assert plan[field] == record[field]
    assert plan["warnings"] == record["warnings"][:1]
    assert "the base has no `computer`" in text
    assert "withheld, as the site lacks it: web_search" in text


def test_plan_shows_a_base_version_before_it_lands(bare_project):
    shielded, stale = bare_project.add_sites(2)
    sites = {shielded: {"tools": ["text_editor"], "model": "m"}, stale: {"tools": {"remove": ["web_search"]}}}
    bare_project.configure(base={"version": 1}, sites=sites)
    bare_project.setup()
    configs = [{"name": name, "enabled": False} for name in ("web_search", "bash")]
    toolset = {"type": "agent_toolset_20260401", "configs": configs}
    bare_project.sdk.agents.update(bare_project.agent_id, model="claude-opus-4-8", tools=[toolset])
    assert cli("plan").status == 0

    result = cli("plan", "--base-version", 2, "--json")

    inherits, own, removes = result.lines
    assert result.status == 2
    assert inherits["upgrade"]["changes"]["tools"] == ["-web_search", "+web_fetch"]
    assert inherits["upgrade"]["changes"]["model"] == ["-claude-sonnet-5-5", "+claude-opus-4-8"]
    assert "web_fetch" in inherits["violations"][0]
    assert (own["upgrade"]["changes"], own["violations"]) == ({}, [])
    assert removes["upgrade"]["stale_removals"] == ["web_search"]
    assert f"would refuse: {bare_project.site}, {stale}." in cli("plan", "--base-version", 2).out

    bare_project.configure(sites={shielded: {"base_version": 2}})
    assert [line["base"]["version"] for line in cli("plan", "--json").lines] == [1, 2, 1]


def test_doctor_names_each_problem_with_its_fix_and_creates_no_session(project):
    project.add_server()
    vault = project.sdk.vaults.create(display_name="empty")
    project.configure(base={"allowed_hosts": []}, mcp_servers={"notes": {"vault_id": vault.id}})
    project.setup()
    project.configure(skills={"gone": {"id": "skill_gone"}}, notify={"url_env": "UNSET_VARIABLE"})
    project.configure_site(repo="nowhere.git", tools={"add": ["web_fetch"]})
    project.sdk.agents.archive(project.agent_id)

    result = cli("doctor")

    problems = "\n".join(line for line in result.out.splitlines() if line.startswith("problem"))
    assert result.status == 1
    for expected in (
        *("is a placeholder", "is archived", "research finds nothing", "skills.gone.id", "no credential"),
        *("not in allow.tools", "Check `repo`", "UNSET_VARIABLE"),
    ):
        assert expected in problems
    assert project.sessions == []


def test_an_existing_project_gets_web_fetch_only_through_the_lines_that_doctor_gives(project):
    project.configure_site(tools={"add": ["bash"]})
    assert "web_fetch" not in str(cli("plan", "--json").record["phases"])

    [advice] = re.findall(r"set these in sites.toml: (.*)", cli("doctor").out)
    for table, line in re.findall(r"under (\[.+?\]), ([^;]+)", advice):
        project.configure(**tomllib.loads(f"{table}\n{line}"))

    phases = cli("plan", "--json").record["phases"]
    assert ["web_fetch" in tools for tools in phases.values()] == [True, False, True]
    assert ("bash" in phases["verify"], "web_fetch" in cli("doctor").out) == (True, False)


def test_those_lines_fit_a_file_with_dotted_keys(project):
    text = f"[base]\n[allow]\ntools = []\n[phases]\nresearch.retries = 1\n[sites.{project.site}]\n"
    (project.folder / "sites.toml").write_text(text)

    assert "under [phases], research.tools = " in cli("doctor").out


def test_doctor_warns_that_bash_has_the_open_web_and_reports_a_bad_key(project):
    project.configure_site(tools={"add": ["bash"]})
    assert "`bash` reaches the open web" in cli("doctor").out

    project.fault("*", status=401, times=99)
    os.environ["PREFECT_API_URL"] = "http://127.0.0.1:9/api"
    out = cli("doctor").out

    assert "problem  API key" in out
    assert "problem  Prefect" in out


@pytest.mark.parametrize(
    ("front", "told"),
    [
        ("name: House Style\ndescription: How we write.", "name = 'House Style': use at most 64"),
        (f"name: {'a' * 65}\ndescription: How we write.", "use at most 64"),
        ("name: claudelab-style\ndescription: How we write.", "reserves the word `claude`"),
        ("Name: style\ndescription: How we write.", "`name` is missing"),
        ("name: style\ndescription:", "`description` is missing"),
        (f"name: style\ndescription: {'あ' * 1025}", "1,025 characters"),
        ("name: style\ndescription: Use <b>bold</b>.", "the tag <b>"),
        ("name: style\ndescription: Note: a colon", "Quote values"),
    ],
    ids=range(8),
)
def test_a_skill_that_the_service_would_refuse_stops_setup_before_anything_is_made(bare_project, front, told):
    skill = bare_project.add_skill()
    skill.write_text(f"---\n{front}\n---\nBe brief.\n")

    result = cli("setup")

    assert result.status == 2
    assert str(skill) in result.err
    assert told in result.err
    assert counts(bare_project) == (0, 0, 0)
    with pytest.raises(anthropic.BadRequestError):
        bare_project.sdk.skills.create(files=[("style/SKILL.md", skill.read_bytes())])


def test_a_skill_is_uploaded_under_its_own_name_which_it_then_keeps(bare_project):
    skill = bare_project.add_skill()
    text = f"\ufeff\r\n---\r\nname: house\r\ndescription: 1 < 2 {'あ' * 1018}\r\n---\r\n"
    skill.write_bytes(text.encode())
    bare_project.setup()
    skill.write_bytes(text.replace("house", "home").encode())

    result = cli("setup")

    assert (result.status, counts(bare_project)) == (2, (1, 1, 1))
    assert "Put 'house' back" in result.err


def test_a_key_that_may_not_download_a_skill_can_still_update_it(bare_project):
    skill = bare_project.add_skill()
    bare_project.setup()
    skill.write_text(skill.read_text() + "Be kind.\n")
    bare_project.fault("skills.versions.download", status=403, times=9)

    assert [cli("setup").status for _ in range(2)] == [0, 0]
    assert counts(bare_project) == (1, 1, 2)


@pytest.mark.parametrize(
    ("site", "lifecycle", "line", "told"),
    [
        ({"model": "claude-sonet-5-5"}, None, "problem  model claude-sonet-5-5", "claude-sonnet-5-5"),
        ({}, "retired", "problem  model claude-sonnet-5-5", "retired. Change the base agent"),
        ({}, "deprecated", "warning  model claude-sonnet-5-5", "retired on 2027-06-01"),
        ({"model": "claude-haiku-4-5"}, None, "ok       model claude-haiku-4-5", "available"),
        ({"model": "claude-haiku-4-5", "effort": "low"}, None, "problem  model", "no effort `low`"),
        ({"model": "claude-opus-4-8"}, None, "problem  budget of", "usd_per_run = 6"),
        ({"model": "claude-opus-5-6", "usd_per_run": 2}, None, "problem  budget of", "at $2.88"),
        ({"model": "claude-opus-4-8", "usd_per_run": 6}, None, "ok       plan of", "allowed"),
    ],
)
def test_doctor_knows_a_model_or_a_budget_that_would_stop_a_run(project, site, lifecycle, line, told):
    project.configure_site(**site)
    project.conditions.page_size = 2
    project.conditions.lifecycles = {"claude-sonnet-5-5": lifecycle or "active"}

    result = cli("doctor")

    assert [told in found for found in result.out.splitlines() if found.startswith(line)] == [True]
    assert result.status == line.startswith("problem")
    assert project.sessions == []


def test_doctor_knows_that_a_self_hosted_environment_hands_back_no_files(project):
    environment = project.sdk.environments.create(name="mine", config={"type": "self_hosted"})
    project.configure(base={"environment_id": environment.id})

    result = cli("doctor")

    assert result.status == 1
    assert f"problem  environment: {environment.id} is self-hosted" in result.out
