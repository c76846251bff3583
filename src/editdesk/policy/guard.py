"""The guard. An override replaces the base and the base is no ceiling, so this is the only one."""

from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

from editdesk.policy.agent import Agent
from editdesk.policy.config import Names
from editdesk.policy.lockfile import Project
from editdesk.policy.models import is_named
from editdesk.policy.plan import Plan
from editdesk.policy.tools import BUILT_IN, collapse, expand
from editdesk.redaction import SECRET, one_line

MAX_SYSTEM = 100_000
MAX_SERVERS = 20
MAX_SKILLS = 20
_REMOVE_OR_ALLOW = "Remove it from the site, or allow it."


def violations(project: Project, plan: Plan) -> list[str]:
    """Every reason why the final configuration may not be sent."""
    found = list(beyond_allowlist(project, plan.site, plan.agent))
    for phase in plan.phases.values():
        if phase.agent.model.id != plan.agent.model.id:
            found += (f"phases.{phase.name}: {one}" for one in _unlisted_model(project, phase.agent))
    for tool in plan.agent.tools:
        if tool not in BUILT_IN and tool not in plan.base.tool_settings:
            fix = f"Use one of: {', '.join(collapse(BUILT_IN))}."
            found.append(f"tool `{tool}` is neither built in nor on the base. {fix}")
    for field, name in plan.undefined:
        if name not in _allowed(project, field):
            found.append(f"`{name}` is not in allow.{field}. Add it there, or take it out of the site.")
        elif name not in getattr(project.config, field):
            found.append(f"`{name}` is not on the base and has no [{field}.{name}] table. Add one.")
    if SECRET.search(plan.agent.system or ""):
        found.append("the system prompt holds what looks like an API key. Take it out.")
    return [f"{plan.site}: {violation}" for violation in found]


def obstacles(project: Project, plan: Plan) -> list[str]:
    """Every reason why a permitted plan could not produce an article, so that nothing is paid for it."""
    missing = (name for field, name in plan.undefined if field == "skills" and name in project.config.skills)
    found = [f"skill `{name}` has not been uploaded. Run `editdesk setup`." for name in missing]
    for phase in plan.phases.values():
        if not {"write", "bash"} & set(phase.agent.tools):
            found.append(f"{phase.name} cannot write its files. Give the site and the phase `text_editor`.")
        if plan.skills and "read" not in phase.agent.tools:
            found.append(f"{phase.name} has skills but no `read`. Give the site and the phase `text_editor`.")
    if plan.base.archived:
        found.append(f"base agent {plan.base.id} is archived. Name another, or run `editdesk setup`.")
    for what, count, limit in (
        ("characters of system prompt", len(plan.agent.system or ""), MAX_SYSTEM),
        ("MCP servers", len(plan.agent.servers), MAX_SERVERS),
        ("skills", len(plan.skills), MAX_SKILLS),
    ):
        if count > limit:
            found.append(f"{count:,} {what} is over the service's limit of {limit:,}. Use fewer.")
    return [f"{plan.site}: {obstacle}" for obstacle in found]


def beyond_allowlist(project: Project, site: str, agent: Agent) -> Iterator[str]:
    """Judges a planned agent and a live session's alike."""
    allow = project.config.allow
    allowed_tools = expand(allow.tools)
    for tool in collapse(tool for tool in agent.tools if tool not in allowed_tools):
        cause = " (the base's toolset is on by default)" if tool in agent.on_by_default else ""
        yield f"tool `{one_line(tool)}`{cause} is not in allow.tools. {_REMOVE_OR_ALLOW}"
    for server in agent.servers:
        table = project.config.mcp_servers.get(server.name)
        if server.name not in allow.mcp_servers:
            yield f"MCP server `{server.name}` is not in allow.mcp_servers. {_REMOVE_OR_ALLOW}"
        if table and not same_url(table.url, server.url):
            fix = f"[mcp_servers] has {_without_query(table.url)}. Correct the base agent or the table."
            yield f"MCP server `{server.name}` points to {_without_query(server.url)}, but {fix}"
        if table and table.sites is not None and site not in table.sites:
            fix = f"Remove it from the site, or add {site} to its `sites`."
            yield f"MCP server `{server.name}` belongs to {', '.join(table.sites) or 'no site'}. {fix}"
    for skill in map(project.skill_name, agent.skills):
        if skill not in _allowed(project, "skills"):
            yield f"skill `{skill}` is not in allow.skills. {_REMOVE_OR_ALLOW}"
    yield from _unlisted_model(project, agent)
    if agent.multiagent:
        yield "the base has `multiagent`, whose agents escape the allowlist. Use a base without it."


def departures(sent: Agent, echoed: Agent) -> Iterator[str]:
    """Where the tools and servers that the service reports are not the ones that were checked."""
    if set(sent.tools) != set(echoed.tools):
        yield f"its tools are {_listed(collapse(echoed.tools))}, not {_listed(collapse(sent.tools))}"
    for tool in sent.tools:
        settings = (agent.tool_settings.get(tool, {}) for agent in (sent, echoed))
        if tool in echoed.tools and not _holds(*settings):
            yield f"the permission policy or filters of `{tool}` differ"
    servers = {server.name: server for server in echoed.servers}
    if set(sent.server_names) != set(servers):
        yield f"its MCP servers are {_listed(echoed.server_names)}, not {_listed(sent.server_names)}"
    for server in sent.servers:
        echo = servers.get(server.name, server)
        if not same_url(server.url, echo.url) or not _holds(server.toolset, echo.toolset):
            yield f"the URL or permission policy of `{server.name}` differs"


def fixed_departures(sent: Agent, echoed: Agent) -> Iterator[str]:
    """The same for what cannot be changed once a session exists."""
    if (sent.id, sent.version) != (echoed.id, echoed.version):
        yield f"its base is {echoed.id} version {echoed.version}, not {sent.id} version {sent.version}"
    if not is_named(echoed.model.id, sent.model.id):
        yield f"its model is {echoed.model.id}, not {sent.model.id}"
    if sent.model.inference_geo not in (None, echoed.model.inference_geo):
        yield f"it is not pinned to the region `{sent.model.inference_geo}`"
    if extra := {skill.id for skill in echoed.skills} - {skill.id for skill in sent.skills}:
        yield f"it has the skills {_listed(tuple(sorted(extra)))}, which were not asked for"


def same_url(one: str, other: str) -> bool:
    def parts(url: str) -> tuple[str, ...]:
        split = urlsplit(url)
        host = split.netloc.lower().removesuffix(":443" if split.scheme == "https" else ":80")
        return split.scheme, host, split.path.rstrip("/"), split.query

    return parts(one) == parts(other)


def _unlisted_model(project: Project, agent: Agent) -> Iterator[str]:
    models = project.config.allow.models
    if models is not None and agent.model.id not in models:
        yield f"model `{agent.model.id}` is not in allow.models. Choose one of: {', '.join(models)}."


def _holds(sent: Any, echoed: Any) -> bool:
    """Whether all that was sent came back. The service fills in defaults and may reorder lists."""
    if isinstance(sent, Mapping):
        return isinstance(echoed, Mapping) and all(_holds(sent[key], echoed.get(key)) for key in sent)
    if isinstance(sent, list):
        others = echoed or []
        return len(sent) == len(others) and all(any(_holds(item, other) for other in others) for item in sent)
    return bool(sent == echoed)


def _allowed(project: Project, field: str) -> Names:
    names: Names | None = getattr(project.config.allow, field)
    return tuple(project.config.skills) if names is None else names


def _without_query(url: str) -> str:
    # Some MCP servers take their token in the query.
    return one_line(url.partition("?")[0])


def _listed(names: Names) -> str:
    return one_line(", ".join(names), 400) or "none"
