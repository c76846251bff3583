"""What another version of the base would change for a site."""

from attrs import asdict, frozen

from editdesk.policy.deltas import diff
from editdesk.policy.plan import Plan
from editdesk.policy.tools import collapse


@frozen
class Upgrade:
    from_version: int
    to_version: int
    changes: dict[str, tuple[str, ...]]
    """By field, what the site would inherit. Empty when its overrides shield it."""
    stale_removals: tuple[str, ...]


def compare(today: Plan, then: Plan) -> Upgrade:
    old, new = today.agent, then.agent
    kept_tools = [tool for tool in old.tools if tool in new.tools]
    reset_tools = [tool for tool in kept_tools if old.tool_settings.get(tool) != new.tool_settings.get(tool)]
    new_servers = {server.name: server for server in new.servers}
    changes = {
        "model": diff(_model_facts(today), _model_facts(then)),
        "system": ("~text",) if old.system != new.system else (),
        "tools": (*diff(old.tools, new.tools, collapse), *(f"~{tool}" for tool in collapse(reset_tools))),
        "mcp_servers": (
            *diff(old.server_names, new.server_names),
            *(f"~{server.name}" for server in old.servers if new_servers.get(server.name, server) != server),
        ),
        "skills": (
            *diff(today.skills, then.skills),
            *(f"~{was.id}" for was in old.skills for now in new.skills if was.id == now.id and was != now),
        ),
    }
    stale = tuple(name for field, name in then.stale if (field, name) not in today.stale)
    return Upgrade(today.base.version, then.base.version, {k: v for k, v in changes.items() if v}, stale)


def _model_facts(plan: Plan) -> list[str]:
    facts = asdict(plan.agent.model)
    return [facts.pop("id"), *(f"{key}={value}" for key, value in facts.items() if value)]
