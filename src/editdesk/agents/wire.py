"""Between the service's JSON and policy's `Agent`."""

from collections.abc import Mapping
from typing import Any

from attrs import asdict

from editdesk.agents.service import Json
from editdesk.policy.agent import Agent, Model, Server, Skill
from editdesk.policy.plan import Plan
from editdesk.policy.tools import BUILT_IN

TOOLSET = "agent_toolset_20260401"


def read_agent(resource: Json) -> Agent:
    """An agent resource, or the `agent` of a session."""
    resource = _without_nulls(resource)
    enabled: list[str] = []
    on_by_default = []
    settings: dict[str, Json] = {}
    toolsets: dict[str, Json] = {}
    for entry in resource.get("tools", []):
        if entry["type"] == "mcp_toolset":
            toolsets[entry["mcp_server_name"]] = _except(entry, "type", "mcp_server_name")
        elif entry["type"] == TOOLSET:
            default = {"enabled": True} | entry.get("default_config", {})
            named = {config["name"]: config for config in entry.get("configs", [])}
            for name in dict.fromkeys([*named, *BUILT_IN]):
                config = default | named.get(name, {})
                settings[name] = _except(config, "enabled", "name", "type")
                if config["enabled"]:
                    enabled.append(name)
                    if name not in named:
                        on_by_default.append(name)
        else:
            # A custom tool, or a kind newer than this code: named, so that the guard sees it.
            name = entry.get("name", entry["type"])
            name = f"custom:{name}" if name in BUILT_IN else name
            settings[name] = entry
            enabled.append(name)
    model = resource["model"]
    return Agent(
        id=resource["id"],
        version=resource["version"],
        model=Model(
            model["id"], model.get("effort", {}).get("type"), model.get("speed"), model.get("inference_geo")
        ),
        system=resource.get("system") or None,
        tools=tuple(enabled),
        tool_settings=settings,
        on_by_default=tuple(on_by_default),
        servers=tuple(
            Server(server["name"], server.get("url", ""), toolsets.get(server["name"], {}))
            for server in resource.get("mcp_servers", [])
        ),
        skills=tuple(Skill(s["skill_id"], s["type"], s.get("version")) for s in resource.get("skills", [])),
        multiagent="multiagent" in resource,
        archived="archived_at" in resource,
        cloud_role=resource.get("execution_identity", {}).get("role_arn"),
    )


def tools_and_servers(agent: Agent) -> Any:
    """Both arrays, always: each is replaced whole, and a server must be paired with its toolset."""
    settings = agent.tool_settings
    apart = [name for name in agent.tools if "type" in settings.get(name, {})]
    ordinary = (name for name in agent.tools if name not in apart)
    configs = [{"name": name, "enabled": True, **settings.get(name, {})} for name in ordinary]
    # Unless its default is off, a toolset turns on every tool, including those that it does not name.
    built_in = {"type": TOOLSET, "default_config": {"enabled": False}, "configs": configs}
    toolsets = [{"type": "mcp_toolset", "mcp_server_name": s.name, **s.toolset} for s in agent.servers]
    return {
        "tools": [*([built_in] if configs else []), *(settings[name] for name in apart), *toolsets],
        "mcp_servers": [{"type": "url", "name": server.name, "url": server.url} for server in agent.servers],
    }


def overrides(plan: Plan) -> Any:
    """Inherited fields are absent, not null: null would clear them."""
    agent = plan.agent
    model = _without_nulls(asdict(agent.model))
    skills = [_without_nulls({"type": s.type, "skill_id": s.id, "version": s.version}) for s in agent.skills]
    fields = {"model": model if len(model) > 1 else agent.model.id, "system": agent.system, "skills": skills}
    fields |= tools_and_servers(agent)
    named = {field: fields[field] for field in plan.overrides}
    return {"type": "agent_with_overrides", "id": agent.id, "version": agent.version, **named}


def budget(cents: int) -> Any:
    return {"type": "limit", "max_list_cost": {"amount": str(cents), "currency": "USD"}}


def _except(fields: Mapping[str, Any], *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names}


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        # A JSON schema is the user's own data, in which null has a meaning.
        return {k: v if k == "input_schema" else _without_nulls(v) for k, v in value.items() if v is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value
