"""The checks of `editdesk doctor` that ask the service. None of them creates a session."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from editdesk.agents.service import Json, Service, as_json, explained
from editdesk.errors import EditdeskError
from editdesk.policy.guard import same_url
from editdesk.policy.lock import Project
from editdesk.policy.plan import Plan

_PLACEHOLDER = re.compile(r"(?:^|\.)(?:example(?:\.com|\.org|\.net)?|invalid|test|localhost)$")

Level = Literal["ok", "warning", "problem"]
Say = Callable[[Level, str], None]


@dataclass(frozen=True)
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
        say("ok", environment["id"])
        for plan in plans:
            with checkup.of(f"network of {plan.site}") as say_of_site:
                _check_networking(say_of_site, plan, environment["config"].get("networking") or {})


async def check_skills(checkup: Checkup, service: Service, project: Project) -> None:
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


def _check_networking(say: Say, plan: Plan, networking: Json) -> None:
    agent, used = plan.agent, {tool for phase in plan.phases.values() for tool in phase.agent.tools}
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
