"""The simulator, through the real SDK with strict validation of every reply."""

import anthropic
import pytest

from tests.support.project import until

TOOLSET = {"type": "agent_toolset_20260401"}
SERVER = {"type": "url", "name": "notes", "url": "https://mcp.example.com/notes"}
MESSAGE = {"type": "user.message", "content": [{"type": "text", "text": "/mnt/session/outputs/edit-1-en.md"}]}
BUDGET = {"type": "limit", "max_list_cost": {"amount": "100", "currency": "USD"}}


@pytest.fixture
def sdk(bare_project):
    return bare_project.sdk


@pytest.fixture
def create(sdk):
    tools = [TOOLSET, {"type": "mcp_toolset", "mcp_server_name": "notes"}]
    agent = sdk.agents.create(name="a", model="claude-sonnet-5-5", tools=tools, mcp_servers=[SERVER])
    environment = sdk.environments.create(name="e")

    def create(budget=BUDGET, **overrides):
        reference = {"type": "agent_with_overrides", "id": agent.id, **overrides}
        return sdk.sessions.create(agent=reference, environment_id=environment.id, budget=budget)

    return create


def test_a_whole_turn(sdk, create):
    session = create()
    with sdk.sessions.events.stream(session.id) as stream:
        sdk.sessions.events.send(session.id, events=[MESSAGE])
        streamed = []
        for event in stream:
            streamed += [event.type] if event.processed_at else []
            if event.type == "session.status_idle":
                break

    assert streamed == [event.type for event in sdk.sessions.events.list(session.id, limit=2)]
    assert streamed[:2] == ["session.status_running", "user.message"]
    assert streamed[-2:] == ["session.usage", "session.status_idle"]
    [file] = sdk.files.list(scope_id=session.id, betas=["managed-agents-2026-04-01"])
    assert b"Simulated" in sdk.files.download(file.id).read()
    assert sdk.sessions.update(session.id, metadata={"a": "b"}).metadata == {"a": "b"}
    assert sdk.sessions.archive(session.id).archived_at
    assert [len(list(sdk.sessions.list(include_archived=flag))) for flag in (False, True)] == [0, 1]


@pytest.mark.parametrize(
    "kind",
    ["die", "refusal", "billing", "mcp_auth", "budget", "ask", "custom_tool", "denied_tool", "terminate"],
)
def test_the_events_of_a_mishap_are_valid(bare_project, sdk, create, kind):
    bare_project.mishap(kind, "edit")
    session = create()

    sdk.sessions.events.send(session.id, events=[MESSAGE])

    assert until(lambda: [e for e in sdk.sessions.events.list(session.id) if e.type == "session.status_idle"])


def test_the_other_resources_are_valid(bare_project, sdk):
    bare_project.add_skill()
    bare_project.setup()
    vault = sdk.vaults.create(display_name="v")
    sdk.vaults.credentials.create(
        vault.id, auth={"type": "static_bearer", "mcp_server_url": SERVER["url"], "token": "t"}
    )

    [skill], [_], [_] = sdk.skills.list(source="custom"), sdk.agents.list(), sdk.environments.list()

    assert sdk.models.retrieve("claude-haiku-4-5") in list(sdk.models.list(limit=2))
    assert sdk.skills.versions.retrieve("latest", skill_id=skill.id).name == "style"
    assert [credential.auth.mcp_server_url for credential in sdk.vaults.credentials.list(vault.id)] == [
        SERVER["url"]
    ]


@pytest.mark.parametrize(
    "overrides",
    [
        {"model": None},
        {"surprise": 1},
        {"mcp_servers": []},
        {"tools": [TOOLSET]},
        {"tools": [TOOLSET, TOOLSET], "mcp_servers": []},
        {"tools": [TOOLSET | {"configs": [{"name": "text_editor"}]}], "mcp_servers": []},
        {"tools": [], "mcp_servers": [], "skills": [{"type": "anthropic", "skill_id": "pdf"}]},
        {"system": "x" * 100_001},
        {"budget": {"type": "limit", "max_list_cost": {"amount": "2.50", "currency": "USD"}}},
    ],
    ids=lambda overrides: "+".join(overrides),
)
def test_what_the_service_refuses_at_create(create, overrides):
    with pytest.raises(anthropic.BadRequestError):
        create(**overrides)


def test_a_running_session_refuses_a_swap_and_archiving_until_it_is_interrupted(bare_project, sdk, create):
    bare_project.mishap("hang", "edit")
    session = create()
    sdk.sessions.events.send(session.id, events=[MESSAGE])
    bare_project.wait_for_turn("edit")

    with pytest.raises(anthropic.BadRequestError, match="while session is running"):
        sdk.sessions.update(session.id, agent={"tools": [], "mcp_servers": []})
    with pytest.raises(anthropic.BadRequestError):
        sdk.sessions.archive(session.id)

    sdk.sessions.events.send(session.id, events=[{"type": "user.interrupt"}])
    until(lambda: sdk.sessions.retrieve(session.id).status == "idle")
    sdk.sessions.archive(session.id)
    with pytest.raises(anthropic.BadRequestError):
        sdk.sessions.events.send(session.id, events=[MESSAGE])


def test_files_need_the_beta_header_and_the_rate_limit_is_enforced(bare_project, sdk, create):
    session = create()
    with pytest.raises(anthropic.BadRequestError, match="beta header"):
        sdk.files.list(scope_id=session.id)

    bare_project.conditions.requests_per_minute = 1
    impatient = anthropic.Anthropic(max_retries=0).beta
    impatient.sessions.retrieve(session.id)
    with pytest.raises(anthropic.RateLimitError):
        impatient.sessions.retrieve(session.id)


def test_the_sdks_own_retry_pays_twice_for_a_lost_reply(bare_project, create):
    bare_project.fault("sessions.create", "drop", after=True)

    create()

    assert len(bare_project.sessions) == 2
