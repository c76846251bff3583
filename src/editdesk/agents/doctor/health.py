"""The free checks of `editdesk doctor` that ask the service. None of them creates a session."""

import contextlib
import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Literal
from urllib.parse import urlsplit

import anthropic
from attrs import frozen

from editdesk.agents.service import Json, Service, as_json, explained
from editdesk.agents.setup.skill_files import read_skill
from editdesk.errors import EditdeskError
from editdesk.files import read_text
from editdesk.policy.config import ToolDelta
from editdesk.policy.guard import same_url
from editdesk.policy.lockfile import Project
from editdesk.policy.models import VERIFY_SHARE, article_cost, is_named, takes_effort
from editdesk.policy.phases import RESEARCH, VERIFY
from editdesk.policy.plan import Plan
from editdesk.redaction import one_line

_PLACEHOLDER = re.compile(r"(?:^|\.)(?:example(?:\.com|\.org|\.net)?|invalid|test|localhost)$")

Level = Literal["ok", "warning", "problem"]
Say = Callable[[Level, str], None]


@frozen
class Checkup:
    report: Callable[[str, Level, str], None]
    """Is given the subject, the level and the detail of each finding."""

    @contextlib.contextmanager
    def of(self, subject: str, fix: str = "") -> Iterator[Say]:
        """An error in the block is reported as the subject's problem, and the next check goes on."""
        try:
            with explained():
                yield lambda level, detail: self.report(subject, level, detail)
        except EditdeskError as error:
            self.report(subject, "problem", f"{error} {fix}".strip())


async def check_key(checkup: Checkup, service: Service) -> bool:
    with checkup.of("API key") as say:
        await service.api.agents.list(limit=1)
        say("ok", "accepted")
        return True
    return False


async def check_environment(
    checkup: Checkup, service: Service, project: Project, plans: Sequence[Plan]
) -> None:
    with checkup.of("environment") as say:
        environment = as_json(await service.api.environments.retrieve(project.environment_id))
        if environment.get("archived_at"):
            raise EditdeskError(f"{environment['id']} is archived. Name another, or run `editdesk setup`.")
        if environment["config"].get("type") == "self_hosted":
            cause = f"{environment['id']} is self-hosted, so the agent's files stay on its disk, unread."
            fix = "Name a cloud environment in base.environment_id, or remove that and run `editdesk setup`."
            raise EditdeskError(f"{cause} {fix}")
        say("ok", environment["id"])
        for plan in plans:
            with checkup.of(f"network of {plan.site}") as say_of_site:
                _check_networking(say_of_site, plan, environment["config"].get("networking") or {})


async def check_models(checkup: Checkup, service: Service, plans: Sequence[Plan]) -> None:
    with checkup.of("models") as say:
        try:
            listed = {model.id: as_json(model) async for model in service.api.models.list(limit=1000)}
        except (anthropic.NotFoundError, anthropic.PermissionDeniedError) as error:
            say("warning", f"They were not checked, since the list answered {error.status_code}.")
            return
        for name in dict.fromkeys(name for plan in plans for name in _models_of(plan)):
            with checkup.of(f"model {name}") as say_of_model:
                # The list has neither aliases nor retired models.
                with contextlib.suppress(anthropic.NotFoundError):
                    listed[name] = listed.get(name) or as_json(await service.api.models.retrieve(name))
                _check_model(say_of_model, name, listed, [p for p in plans if name in _models_of(p)])


def check_budget(say: Say, project: Project, plan: Plan) -> None:
    budget = project.config.budget(plan.site)
    writing, judging = (article_cost(agent.model) for agent in (plan.agent, plan.phases[VERIFY.name].agent))
    cost = writing and (1 - VERIFY_SHARE) * writing + VERIFY_SHARE * max(writing, judging or 0)
    if cost and budget < cost:
        cause = f"An article on {' and '.join(_models_of(plan))} is estimated at ${cost:.2f}"
        fix = f"Set sites.{plan.site}.usd_per_run = {math.ceil(cost * 1.5)}, or choose a cheaper model."
        say("problem", f"{cause}, so a budget of ${budget:.2f} is likely to stop the run midway. {fix}")


def check_reading(say: Say, project: Project, plan: Plan) -> None:
    """editdesk widens no project by itself, so this gives the lines that would."""
    research = plan.phases[RESEARCH.name]
    if "web_fetch" in research.agent.tools or "web_search" not in research.agent.tools:
        return
    config = project.config
    lines = []
    if "web_fetch" not in config.allow.tools:
        lines.append(f"under [allow], tools = {json.dumps([*config.allow.tools, 'web_fetch'])}")
    if "web_fetch" not in plan.agent.tools:
        lines.append(f"under [sites.{plan.site}], tools = {_with_fetch(config.site(plan.site).tools)}")
    for phase in (research, plan.phases[VERIFY.name]):
        listed = phase.definition.tools if phase.settings.tools is None else phase.settings.tools
        if "web_fetch" not in listed:
            is_sites_own = phase.settings.tools != getattr(config.phases, phase.name).tools
            table = f"sites.{plan.site}." * is_sites_own + f"phases.{phase.name}"
            lines.append(f"{_place_in(read_text(config.path), table)} = {json.dumps([*listed, 'web_fetch'])}")
    cause = (
        "Research has no `web_fetch`, so few claims can be confirmed, and most articles will wait for you."
    )
    say("warning", f"{cause} To grant it, set these in sites.toml: {'; '.join(lines)}")


async def check_skills(checkup: Checkup, service: Service, project: Project) -> None:
    for name, table in project.config.skills.items():
        # A worker needs only sites.lock, and may have no copy of the folder.
        if table.path and table.path.exists():
            with checkup.of(f"skill {name}"):
                read_skill(name, table.path)
    for name, skill in project.skills.items():
        with checkup.of(f"skill {name}", f"Run `editdesk setup`, or correct skills.{name}.id.") as say:
            if skill.type == "custom":
                await service.api.skills.versions.retrieve(skill.version or "latest", skill_id=skill.id)
            say("ok", skill.id)


def check_addresses(checkup: Checkup, project: Project) -> None:
    for name, table in project.config.mcp_servers.items():
        host = urlsplit(table.url).hostname or ""
        if _PLACEHOLDER.search(host):
            fix = f"Put the server's real address in mcp_servers.{name}.url."
            checkup.report(f"MCP server {name}", "problem", f"{host} is a placeholder. {fix}")


async def check_servers(checkup: Checkup, service: Service, project: Project) -> None:
    for name, table in project.config.mcp_servers.items():
        if table.vault_id is None:
            continue
        with checkup.of(f"MCP server {name}", f"Correct mcp_servers.{name}.vault_id.") as say:
            vault = await service.api.vaults.retrieve(table.vault_id)
            listing = service.api.vaults.credentials.list(table.vault_id, limit=100)
            urls = [as_json(c)["auth"].get("mcp_server_url") async for c in listing if not c.archived_at]
            if vault.archived_at:
                say("problem", f"Vault {vault.id} is archived. Name another in mcp_servers.{name}.vault_id.")
            elif any(same_url(url or "", table.url) for url in urls):
                say("ok", f"{vault.id} holds its credential")
            else:
                say("problem", f"Vault {vault.id} has no credential for this URL. Add one in the Console.")


def _models_of(plan: Plan) -> list[str]:
    return list(dict.fromkeys(phase.agent.model.id for phase in plan.phases.values()))


def _with_fetch(selection: ToolDelta | Sequence[str] | None) -> str:
    if isinstance(selection, Sequence):
        return json.dumps([*selection, "web_fetch"])
    removed = [tool for tool in (selection.remove if selection else ()) if tool != "web_fetch"]
    added = json.dumps([*(selection.add if selection else ()), "web_fetch"])
    return f"{{ add = {added}{f', remove = {json.dumps(removed)}' * bool(removed)} }}"


def _place_in(text: str, table: str) -> str:
    """Where that table's `tools` goes. TOML allows no header for a table that dotted keys have begun."""
    names = table.split(".")
    count = next((n for n in range(len(names), 0, -1) if f"[{'.'.join(names[:n])}]" in text), len(names))
    return f"under [{'.'.join(names[:count])}], {'.'.join([*names[count:], 'tools'])}"


def _place_of(name: str, plan: Plan) -> str:
    if name != plan.agent.model.id:
        return "phases.verify.model"
    return "the base agent" if plan.model_inherited else f"sites.{plan.site}.model"


def _check_model(say: Say, name: str, listed: dict[str, Json], plans: Sequence[Plan]) -> None:
    model = listed.get(name) or next((m for m in listed.values() if is_named(m["id"], name)), None)
    active = dict.fromkeys(m["id"] for m in listed.values() if m.get("lifecycle", "active") == "active")
    places = (_place_of(name, plan) for plan in plans)
    fix = f"Change {one_line(', '.join(dict.fromkeys(places)))} to one of: {', '.join(list(active)[:8])}."
    if model is None or model.get("lifecycle") == "retired":
        cause = "It is retired." if model else "It is not in the service's list of models."
        say("problem", f"{cause} {fix}")
        return
    if model.get("lifecycle") == "deprecated":
        end = f"on {model['retires_at'][:10]}" if model.get("retires_at") else "later"
        say("warning", f"It is deprecated: closed to new users now, and to be retired {end}. {fix}")
    else:
        say("ok", "available")
    efforts = (model.get("capabilities") or {}).get("effort") or {"supported": takes_effort(name)}
    for plan in plans:
        effort = None if plan.model_inherited or name != plan.agent.model.id else plan.agent.model.effort
        if effort and not (efforts.get(effort) or efforts).get("supported"):
            say("problem", f"It has no effort `{effort}`. Change or remove sites.{plan.site}.effort.")


def _check_networking(say: Say, plan: Plan, networking: Json) -> None:
    agent = plan.agent
    used = {tool for phase in plan.phases.values() for tool in phase.agent.tools}
    if networking.get("type") != "limited":
        if "bash" in used:
            say("warning", "`bash` reaches the open web. Limit the environment with base.allowed_hosts.")
        return
    hosts = networking.get("allowed_hosts") or []
    if used & {"web_search", "web_fetch"}:
        if hosts:
            say("warning", f"Research can see only {', '.join(hosts)}. Add any other host that it needs.")
        else:
            say("problem", "Networking is limited to no host, so research finds nothing. Add allowed_hosts.")
    servers = () if networking.get("allow_mcp_servers") else agent.servers
    needed = [urlsplit(server.url).hostname or "" for server in servers]
    for tool in agent.tools:
        needed += [d.partition("/")[0] for d in agent.tool_settings.get(tool, {}).get("allowed_domains", [])]
    for host in dict.fromkeys(needed):
        if not any(host == ok or (ok.startswith("*.") and host.endswith(ok[1:])) for ok in hosts):
            say("problem", f"The environment blocks {host}, which the site needs. Add it to allowed_hosts.")
