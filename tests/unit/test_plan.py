import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from editdesk.policy import guard
from editdesk.policy.agent import Model, Server, Skill
from editdesk.policy.request import Request
from editdesk.policy.tools import BUILT_IN, collapse, expand
from tests.support.policy import base, planned

NOTES = {"notes": {"url": "https://example.com/notes", "permission": "always_allow"}}
TOOLS = st.lists(st.sampled_from([*BUILT_IN, "text_editor"]), unique=True)


@pytest.mark.parametrize(
    ("choice", "result", "diff"),
    [
        ({"add": ["bash"]}, "web_search text_editor bash", "+bash"),
        ({"remove": ["web_search"]}, "text_editor", "-web_search"),
        ({"add": ["bash"], "remove": ["web_search"]}, "text_editor bash", "-web_search +bash"),
        ({"add": ["web_search"]}, "web_search text_editor", ""),
        ({"remove": ["computer"]}, "web_search text_editor", ""),
        ({"remove": ["grep"]}, "web_search read write edit glob", "-grep"),
        (["Bash", "text_editor"], "bash text_editor", "-web_search +bash"),
    ],
)
def test_deltas(choice, result, diff):
    _, plan = planned({"tools": choice})

    assert (" ".join(collapse(plan.agent.tools)), " ".join(plan.diffs["tools"])) == (result, diff)
    assert any("the base has no `computer`" in warning for warning in plan.warnings) == (
        "computer" in str(choice)
    )


def test_an_empty_tool_list_warns_and_cannot_run():
    project, plan = planned({"tools": []})

    assert "empty" in plan.warnings[0]
    assert guard.violations(project, plan) == []
    assert len(guard.obstacles(project, plan)) == 3


def test_a_skill_needs_read_in_every_phase():
    site = {"skills": ["s"], "phases": {"edit": {"tools": ["write"]}}}

    [obstacle] = guard.obstacles(*planned(site, skills={"s": {"id": "skill_1"}}))

    assert "edit has skills but no `read`" in obstacle


@pytest.mark.parametrize(
    ("on", "tables", "cause"),
    [
        (base(tools=("read", "web_fetch")), {}, "`web_fetch` is not in allow.tools"),
        (base(servers=(Server("notes", "https://example.com/notes", {}),)), {}, "not in allow.mcp_servers"),
        (
            base(servers=(Server("notes", "https://example.org/notes?token=hunter2", {}),)),
            {"mcp_servers": NOTES, "allow": {"mcp_servers": ["notes"]}},
            "points to https://example.org/notes,",
        ),
        (base(skills=(Skill("skill_9"),)), {}, "`skill_9` is not in allow.skills"),
        (base(), {"allow": {"models": ["opus"]}}, "`sonnet` is not in allow.models"),
        (base(multiagent=True), {}, "multiagent"),
    ],
)
def test_what_is_inherited_is_judged_too(on, tables, cause):
    [violation] = guard.violations(*planned(on=on, **tables))

    assert violation.startswith("blog: ")
    assert cause in violation


def test_every_violation_is_listed_and_another_sites_server_is_one():
    servers = {"notes": NOTES["notes"] | {"sites": ["other"]}}
    site = {"mcp_servers": ["notes"], "tools": {"add": ["web_fetch"]}, "skills": ["unknown"]}

    found = guard.violations(
        *planned(site, mcp_servers=servers, allow={"mcp_servers": ["notes"]}, sites={"other": {}})
    )

    assert len(found) == 3
    assert "belongs to other" in found[1]


def test_another_model_keeps_the_region_and_says_that_it_drops_the_effort():
    _, plan = planned({"model": "opus"}, base(model=Model("sonnet", "max", "fast", "us")))

    assert plan.agent.model == Model("opus", inference_geo="us")
    assert "effort `max`" in plan.warnings[0]


def test_an_echo_that_is_wider_than_what_was_sent_is_noticed():
    sent = base(tool_settings={"web_search": {"allowed_domains": ["a.org", "b.org"]}})
    reordered = evolve(
        sent, tools=sent.tools[::-1], tool_settings={"web_search": {"allowed_domains": ["b.org", "a.org"]}}
    )

    assert list(guard.departures(sent, reordered)) == []
    assert len(list(guard.departures(sent, evolve(sent, tool_settings={})))) == 1
    assert len(list(guard.departures(sent, evolve(sent, tools=(*sent.tools, "bash"))))) == 1
    assert len(list(guard.fixed_departures(sent, evolve(sent, version=2, model=Model("opus"))))) == 2


@given(of_base=TOOLS, added=TOOLS, one_off=TOOLS, allowed=TOOLS, of_edit=TOOLS)
def test_the_guard_passes_exactly_the_allowlist_and_no_phase_widens_its_site(
    of_base, added, one_off, allowed, of_edit
):
    site = {"tools": {"add": added}, "phases": {"edit": {"tools": of_edit}}}

    project, plan = planned(
        site, base(tools=expand(of_base)), Request(add_tools=one_off), allow={"tools": allowed}
    )

    assert plan.agent.tools == expand([*of_base, *added, *one_off])
    assert (guard.violations(project, plan) == []) == (set(plan.agent.tools) <= set(expand(allowed)))
    assert set(plan.phases["edit"].agent.tools) == set(expand(of_edit)) & set(plan.agent.tools)
    lists = [phase.agent.tools for phase in plan.phases.values()]
    shared = set.intersection(*map(set, lists))
    assert len({tools[: len(shared)] for tools in lists}) == 1


@pytest.mark.parametrize(
    ("other", "is_same"),
    [("HTTPS://MCP.example.com:443/a/", True), ("https://mcp.example.com:8443/a", False)],
)
def test_a_credentials_url_is_matched_as_the_service_matches_it(other, is_same):
    assert guard.same_url("https://mcp.example.com/a", other) == is_same
