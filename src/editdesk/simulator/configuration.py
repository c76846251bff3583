"""How the service applies a change to an agent's configuration, fills in defaults and refuses nonsense."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from editdesk.simulator.basics import Json, Refusal
from editdesk.simulator.shapes import BUILT_INS, ToolsAndServers

TOOLSET = "agent_toolset_20260401"


def changed(agent: Json, change: ToolsAndServers) -> Json:
    """`agent` with each field that `change` names replaced whole."""
    given = change.model_dump(exclude_unset=True, exclude={"type", "id", "version", "metadata"})
    if "model" in given:
        given["model"] = _model(given["model"])
    if "tools" in given:
        given["tools"] = [_filled(tool) for tool in given["tools"]]
    if "skills" in given:
        given["skills"] = [skill | {"version": skill.get("version") or "latest"} for skill in given["skills"]]
    result = agent | given
    _check(result)
    return result


def enabled_tools(agent: Json) -> set[str]:
    for toolset in agent["tools"]:
        if toolset["type"] == TOOLSET:
            named = {config["name"]: config["enabled"] for config in toolset["configs"]}
            return {name for name in BUILT_INS if named.get(name, toolset["default_config"]["enabled"])}
    return set()


def check_networking(agent: Json, environment: Json) -> None:
    networking = environment["config"].get("networking", {})
    if networking.get("type") != "limited":
        return
    hosts = [urlsplit(server["url"]).hostname for server in agent["mcp_servers"]]
    needed = [] if networking["allow_mcp_servers"] else hosts
    for tool in agent["tools"]:
        for config in tool.get("configs", []):
            needed += [domain.partition("/")[0] for domain in config.get("allowed_domains", [])]
    for host in needed:
        allowed = networking["allowed_hosts"]
        if not any(host == ok or (ok.startswith("*.") and str(host).endswith(ok[1:])) for ok in allowed):
            raise Refusal(f"{host} is not among the environment's allowed_hosts")


def patched(metadata: Mapping[str, str], patch: Mapping[str, str | None]) -> dict[str, str]:
    result = _present({**metadata, **patch})
    if len(result) > 16:
        raise Refusal("metadata: at most 16 pairs")
    return result


def _present(fields: Json | None) -> Json:
    return {key: value for key, value in (fields or {}).items() if value is not None}


def _model(model: Any) -> Json:
    if model is None:
        raise Refusal("model: may not be null", code="agent_model_required")
    fields = {"id": model} if isinstance(model, str) else {key: model[key] for key in model if model[key]}
    if isinstance(fields.get("effort"), str):
        fields["effort"] = {"type": fields["effort"]}
    if "effort" in fields and "haiku" in fields["id"]:
        raise Refusal(f"model: {fields['id']} does not support effort")
    return {"effort": {"type": "high"}, "speed": "standard"} | fields


def _filled(tool: Json) -> Json:
    if tool["type"] == "custom":
        return tool
    policy = "always_allow" if tool["type"] == TOOLSET else "always_ask"
    default = {"enabled": True, "permission_policy": {"type": policy}} | _present(tool.get("default_config"))
    configs = [default | _present(config) for config in tool.get("configs", [])]
    if tool["type"] == TOOLSET:
        configs = [config | {"type": config["name"]} for config in configs]
    return tool | {"default_config": default, "configs": configs}


def _check(agent: Json) -> None:
    tools = agent["tools"]
    servers = [server["name"] for server in agent["mcp_servers"]]
    toolsets = [tool["mcp_server_name"] for tool in tools if tool["type"] == "mcp_toolset"]
    for what, names in (
        ("MCP server", servers),
        ("mcp_toolset", toolsets),
        ("built-in toolset", [tool["type"] for tool in tools if tool["type"] == TOOLSET]),
        *(("tool config", [config["name"] for config in tool.get("configs", [])]) for tool in tools),
    ):
        if len(set(names)) < len(names):
            raise Refusal(f"a {what} is repeated")
    if unpaired := set(servers) ^ set(toolsets):
        raise Refusal(f"each MCP server needs one mcp_toolset, and the other way round: {sorted(unpaired)}")
    if agent["skills"] and "read" not in enabled_tools(agent):
        raise Refusal("skills need the read tool")
