"""`editdesk plan`."""

import asyncio
from typing import Annotated

from attrs import asdict
from cyclopts import Parameter, validators
from rich.text import Text

from editdesk.agents.base import declared_agent, fetch_agent
from editdesk.agents.messages import template_problems
from editdesk.agents.service import connect
from editdesk.cli.shared.output import coloured, show, show_field, show_json, warn
from editdesk.policy.agent import Agent
from editdesk.policy.config_file import load_config
from editdesk.policy.guard import obstacles, violations
from editdesk.policy.lockfile import Project
from editdesk.policy.phases import WRITER
from editdesk.policy.plan import Plan, resolve
from editdesk.policy.tools import collapse
from editdesk.policy.upgrade import Upgrade, compare
from editdesk.redaction import one_line


async def plan(
    *sites: str,
    base_version: Annotated[int | None, Parameter(validator=validators.Number(gte=1))] = None,
    json: bool = False,
) -> int:
    """Show each site's final configuration and the guard's verdict.

    Args:
        sites: The sites to show. Default: all.
        base_version: Show what this version of the base agent would change.
        json: Print one object per site and line.
    """
    project = Project.of(load_config())
    config = project.config
    chosen = project.config.chosen(sites)
    versions = {*map(config.base_version, chosen), *filter(None, [base_version])}
    bases = await _bases(project, versions, base_version)
    refused = []
    inheriting = []
    for site in chosen:
        today = resolve(project, site, bases[config.base_version(site)])
        shown = resolve(project, site, bases[base_version]) if base_version else today
        upgrade = compare(today, shown) if base_version else None
        found = violations(project, shown)
        # `run` would refuse these too, but they are no widening.
        blockers = [*obstacles(project, shown), *template_problems(shown)]
        if found:
            refused.append(site)
        if upgrade and upgrade.changes:
            inheriting.append(site)
        (_show_json if json else _show)(shown, found, blockers, upgrade)
    if base_version and not json:
        show(f"Version {base_version} would change: {', '.join(inheriting) or 'no site'}.")
        show(f"The guard would refuse: {', '.join(refused) or 'no site'}.")
    return 2 if refused else 0


async def _bases(project: Project, versions: set[int | None], asked: int | None) -> dict[int | None, Agent]:
    if not (project.has_agent or asked):
        warn("`editdesk setup` has not run, so this is the plan for the base that it would create.")
        return dict.fromkeys(versions, declared_agent(project.config.base))
    agent_id = project.agent_id
    async with connect(project.config) as service:
        fetched = await asyncio.gather(*(fetch_agent(service, agent_id, version) for version in versions))
    return dict(zip(versions, fetched, strict=True))


def _show_json(plan: Plan, found: list[str], blockers: list[str], upgrade: Upgrade | None) -> None:
    phases = plan.phases.items()
    show_json(
        {
            "site": plan.site,
            "base": {"id": plan.base.id, "version": plan.base.version},
            "model": plan.agent.model.id,
            "model_inherited": plan.model_inherited,
            "system": plan.agent.system,
            "tools": collapse(plan.agent.tools),
            "mcp_servers": plan.agent.server_names,
            "skills": plan.skills,
            "overrides": plan.overrides,
            "diffs": plan.diffs,
            "phases": {name: collapse(phase.agent.tools) for name, phase in phases},
            "sessions": {name: {"name": p.session, "model": p.agent.model.id} for name, p in phases},
            "withheld": {name: phase.withheld for name, phase in phases},
            "denied": {name: phase.denied for name, phase in phases},
            "warnings": [*plan.warnings, *(f"`run` will refuse: {blocker}" for blocker in blockers)],
            "violations": found,
            "upgrade": upgrade and asdict(upgrade),
        }
    )


def _show(plan: Plan, found: list[str], blockers: list[str], upgrade: Upgrade | None) -> None:
    def listed(names: tuple[str, ...], field: str) -> Text:
        return Text.assemble(one_line(", ".join(names), 2000) or "none", "  ", coloured(plan.diffs[field]))

    agent = plan.agent
    show(plan.site, "bold")
    show_field("base", f"{plan.base.id} version {plan.base.version}")
    show_field("model", agent.model.id + " (inherited)" * plan.model_inherited)
    origin = "own" if "system" in plan.overrides else "inherited"
    show_field("system", f"{origin}: {one_line(agent.system or 'none', 40)}")
    show_field("tools", listed(collapse(agent.tools), "tools"))
    show_field("mcp_servers", listed(agent.server_names, "mcp_servers"))
    show_field("skills", listed(plan.skills, "skills"))
    for name, phase in plan.phases.items():
        lacks = {"denied": phase.denied, "withheld, as the site lacks it": phase.withheld}
        notes = "".join(f"  ({why}: {', '.join(tools)})" for why, tools in lacks.items() if tools)
        if phase.session != WRITER:
            notes = f"  (in its own session, on {phase.agent.model.id}){notes}"
        granted = ", ".join([*collapse(phase.agent.tools), *phase.agent.server_names]) or "none"
        show_field(name, Text.assemble(one_line(granted, 2000), (f"  {one_line(notes, 2000)}", "dim")))
    if upgrade:
        label = f"v{upgrade.from_version} to v{upgrade.to_version}"
        for field, changes in upgrade.changes.items():
            show_field(label, Text.assemble(f"inherits {field}: ", coloured(changes)))
        for removal in upgrade.stale_removals:
            show_field(label, f"removing `{removal}` goes stale")
        if not (upgrade.changes or upgrade.stale_removals):
            show_field(label, "no change")
    for warning in plan.warnings:
        show_field("warning", warning, "yellow")
    for violation in found:
        show_field("violation", violation.removeprefix(f"{plan.site}: "), "red")
    for blocker in blockers:
        show_field("cannot run", blocker.removeprefix(f"{plan.site}: "), "red")
    allowed = Text("allowed, but cannot run yet" if blockers else "allowed", "green")
    show_field("verdict", Text("refused", "bold red") if found else allowed)
    show()
