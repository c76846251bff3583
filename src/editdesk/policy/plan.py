"""The one resolver: base + site + request -> exactly what will be sent. `plan` and `run` both call it."""

from collections.abc import Iterator, Mapping, Sequence

from attrs import evolve, frozen

from editdesk.policy.agent import Agent, Model, Server
from editdesk.policy.config import Names, PhaseTable, Site, VerifyTable
from editdesk.policy.deltas import diff, select, stale_removals, unique
from editdesk.policy.lockfile import Project
from editdesk.policy.models import DEFAULT_EFFORTS, takes_effort
from editdesk.policy.phases import PHASES, WRITER, Phase
from editdesk.policy.request import Request
from editdesk.policy.tools import BUILT_IN, collapse, expand, in_fixed_order


@frozen
class PhasePlan:
    definition: Phase
    agent: Agent
    withheld: Names
    """What the phase would use, but its site does not have."""
    denied: Names
    """What the site has, but the phase does not get."""
    settings: PhaseTable
    session: str

    @property
    def name(self) -> str:
        return self.definition.name


@frozen
class Plan:
    site: str
    base: Agent
    agent: Agent
    overrides: Names
    """The fields that the request names. The others are left out, and so inherited."""
    skills: Names
    undefined: tuple[tuple[str, str], ...]
    """(field, name) of servers and skills that the site asks for and that have no URL or id."""
    diffs: Mapping[str, Names]
    stale: tuple[tuple[str, str], ...]
    phases: Mapping[str, PhasePlan]
    vaults: Mapping[str, str]
    """The id of each, by the MCP server whose credential it holds."""
    warnings: tuple[str, ...] = ()

    @property
    def model_inherited(self) -> bool:
        return "model" not in self.overrides

    def for_session(self, name: str) -> "Plan":
        """The writer's session begins with all of the site's tools. Any other has only those of its phase."""
        phase = next((phase for phase in self.phases.values() if phase.session == name), None)
        if phase is None or name == WRITER:
            return self
        model = ("model",) * (phase.agent.model != self.agent.model)
        overrides = unique([*self.overrides, *model, "tools", "mcp_servers"])
        vaults = {
            server: vault for server, vault in self.vaults.items() if server in phase.agent.server_names
        }
        return evolve(self, agent=phase.agent, overrides=overrides, vaults=vaults)


def resolve(project: Project, name: str, base: Agent, request: Request | None = None) -> Plan:
    site = project.config.site(name)
    request = request or Request()
    site_tools = select(base.tools, site.tools, expand)
    tools = select(site_tools, request.tools, expand)

    server_names = select(base.server_names, site.mcp_servers)
    servers = {server: _server(project, base, server) for server in server_names}

    base_skills = {project.skill_name(skill): skill for skill in base.skills}
    skill_names = select(tuple(base_skills), site.skills)
    skills = {s: base_skills.get(s) or project.skills.get(s) for s in skill_names}
    model = request.model or site.model
    agent = evolve(
        base,
        model=_model(base.model, model, site.effort),
        system=_system(base.system, site),
        tools=tools,
        servers=tuple(server for server in servers.values() if server),
        skills=tuple(skill for skill in skills.values() if skill),
    )
    # The service pairs servers with their toolsets, so the two arrays always travel together.
    own_tools = site.tools is not None or site.mcp_servers is not None or tools != base.tools
    overridden = {
        "model": bool(model or site.effort),
        "system": agent.system != base.system,
        "tools": own_tools,
        "mcp_servers": own_tools,
        "skills": site.skills is not None,
    }
    plan = Plan(
        site=name,
        base=base,
        agent=agent,
        overrides=tuple(field for field, is_overridden in overridden.items() if is_overridden),
        skills=skill_names,
        undefined=(
            *(("mcp_servers", server) for server, found in servers.items() if not found),
            *(("skills", skill) for skill, found in skills.items() if not found),
        ),
        diffs={
            "tools": diff(base.tools, tools, collapse),
            "mcp_servers": diff(base.server_names, server_names),
            "skills": diff(tuple(base_skills), skill_names),
        },
        stale=(
            *(("tools", tool) for tool in stale_removals(base.tools, site.tools, expand)),
            *(("tools", tool) for tool in stale_removals(site_tools, request.tools, expand)),
            *(("mcp_servers", server) for server in stale_removals(base.server_names, site.mcp_servers)),
            *(("skills", skill) for skill in stale_removals(tuple(base_skills), site.skills)),
        ),
        phases=_phases(request.definition.phases, site, agent),
        vaults={
            server: table.vault_id
            for server in server_names
            if (table := project.config.mcp_servers.get(server)) and table.vault_id
        },
    )
    return evolve(plan, warnings=tuple(_warnings(project, plan)))


def _server(project: Project, base: Agent, name: str) -> Server | None:
    """The base's own entry wins, so that its policies survive and the guard sees its URL."""
    for server in base.servers:
        if server.name == name:
            return server
    if table := project.config.mcp_servers.get(name):
        policy = {"enabled": True, "permission_policy": {"type": table.permission}}
        return Server(name, table.url, {"default_config": policy})
    return None


def _model(base: Model, chosen: str | None, effort: str | None) -> Model:
    if not (chosen or effort):
        return base
    if chosen in (None, base.id):
        return evolve(base, effort=effort or (base.effort if takes_effort(base.id) else None))
    # Another model may lack the base's effort or speed, but it must stay in the base's region.
    return Model(str(chosen), effort=effort, inference_geo=base.inference_geo)


def _system(base: str | None, site: Site) -> str | None:
    own = site.system if site.system_file is None else site.system_file
    system = base if own is None else own
    addition = site.system_append or site.system_append_file
    return "\n\n".join(filter(None, [system, addition])) or None


def _phases(definitions: Sequence[Phase], site: Site, agent: Agent) -> dict[str, PhasePlan]:
    tables: dict[Phase, PhaseTable] = {phase: getattr(site.phases, phase.name) for phase in definitions}
    wanted = {phase: expand(phase.tools if t.tools is None else t.tools) for phase, t in tables.items()}
    shared = set(agent.tools).intersection(*wanted.values())
    phases = {}
    for phase, table in tables.items():
        granted = set(wanted[phase]) & set(agent.tools)
        # Shared tools first, so that the phases' lists have the longest possible common start.
        tools = (*in_fixed_order(shared), *in_fixed_order(granted - shared))
        servers = tuple(s for s in agent.servers if table.mcp_servers is None or s.name in table.mcp_servers)
        chosen = table.model if isinstance(table, VerifyTable) else None
        phases[phase.name] = PhasePlan(
            definition=phase,
            agent=evolve(agent, tools=tools, servers=servers, model=_model(agent.model, chosen, None)),
            withheld=(
                *collapse(tool for tool in wanted[phase] if tool not in granted),
                *(server for server in table.mcp_servers or () if server not in agent.server_names),
            ),
            denied=(
                *collapse(tool for tool in agent.tools if tool not in granted),
                *(server.name for server in agent.servers if server not in servers),
            ),
            settings=table,
            session=site.session_of(phase),
        )
    return phases


def _warnings(project: Project, plan: Plan) -> Iterator[str]:
    agent = plan.agent
    base = plan.base
    for field, name in plan.stale:
        yield f"{field}: the base has no `{name}`, so removing it changes nothing."
    if not agent.tools:
        yield "tools: the final list is empty, so the agent can write no file and `run` will refuse."
    used = {tool for phase in plan.phases.values() for tool in phase.agent.tools}
    is_whole_job = len(plan.phases) == len(PHASES)
    for tool in collapse(tool for tool in agent.tools if tool not in used and is_whole_job):
        yield f"tools: no phase lists `{tool}`, so it is never on. Add it under [phases.<name>] tools."
    for phase in plan.phases.values():
        for tool in phase.settings.tools or ():
            if tool not in (*BUILT_IN, "text_editor", *base.tool_settings):
                yield f"phases.{phase.name}.tools: there is no tool `{tool}`. Check the spelling."
    policies = {tool: agent.tool_settings.get(tool, {}) for tool in agent.tools}
    policies |= {server.name: server.toolset.get("default_config", {}) for server in agent.servers}
    for name, settings in policies.items():
        if (settings.get("permission_policy") or {}).get("type") == "always_ask":
            yield f"`{name}` asks for confirmation, which a run always denies."
    for server in agent.server_names:
        if server not in project.config.mcp_servers:
            yield f"mcp_servers: `{server}` comes from the base. Pin its URL under [mcp_servers.{server}]."
    if base.model.effort not in DEFAULT_EFFORTS and not agent.model.effort and takes_effort(agent.model.id):
        yield f"model: the base's effort `{base.model.effort}` does not carry over. Set `effort` to keep it."
    if base.cloud_role:
        yield f"Every session acts as {base.cloud_role}, which no site can override."
