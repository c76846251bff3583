"""The checks of `editdesk doctor` that ask the service. None of them creates a session."""

from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from editdesk.agents.service import Json, Service, as_json, explained
from editdesk.errors import EditdeskError
from editdesk.policy.guard import same_url
from editdesk.policy.lock import Project
from editdesk.policy.plan import Plan

_PLACEHOLDERS = (
    ".example.com",
    ".example.org",
    ".example.net",
    ".example",
    ".invalid",
    ".test",
    ".localhost",
)


Level = Literal["ok", "warning", "problem"]


@dataclass(frozen=True)
class Check:
    subject: str
    level: Level
    detail: str


async def check_key(service: Service) -> Check:
    try:
        with explained():
            await service.api.agents.list(limit=1)
    except EditdeskError as error:
        return Check("API key", "problem", str(error))
    return Check("API key", "ok", "accepted")


async def check_environment(service: Service, project: Project, plans: Sequence[Plan]) -> list[Check]:
    try:
        with explained():
            environment = as_json(await service.api.environments.retrieve(project.environment_id))
    except EditdeskError as error:
        return [Check("environment", "problem", str(error))]
    if environment.get("archived_at"):
        return [
            Check(
                "environment",
                "problem",
                f"{environment['id']} is archived. Name another, or run `editdesk setup`.",
            )
        ]
    networking = environment["config"].get("networking") or {}
    return [
        Check("environment", "ok", environment["id"]),
        *(c for plan in plans for c in _networking(plan, networking)),
    ]


async def check_skills(service: Service, project: Project) -> AsyncIterator[Check]:
    for name, skill in project.skills.items():
        try:
            with explained():
                if skill.type == "custom":
                    await service.api.skills.versions.retrieve(skill.version or "latest", skill_id=skill.id)
            yield Check(f"skill {name}", "ok", skill.id)
        except EditdeskError as error:
            yield Check(
                f"skill {name}", "problem", f"{error} Run `editdesk setup`, or correct skills.{name}.id."
            )


def check_addresses(project: Project) -> Iterator[Check]:
    for name, table in project.config.mcp_servers.items():
        host = urlsplit(table.url).hostname or ""
        if f".{host}".endswith(_PLACEHOLDERS):
            fix = f"Put the server's real address in mcp_servers.{name}.url."
            yield Check(f"MCP server {name}", "problem", f"{host} is a placeholder. {fix}")


async def check_servers(service: Service, project: Project) -> AsyncIterator[Check]:
    for name, table in project.config.mcp_servers.items():
        subject = f"MCP server {name}"
        if table.vault_id is None:
            continue
        try:
            with explained():
                vault = await service.api.vaults.retrieve(table.vault_id)
                credentials = [
                    as_json(c) async for c in service.api.vaults.credentials.list(table.vault_id, limit=100)
                ]
        except EditdeskError as error:
            yield Check(subject, "problem", f"{error} Correct mcp_servers.{name}.vault_id.")
            continue
        urls = [c["auth"].get("mcp_server_url") or "" for c in credentials if not c.get("archived_at")]
        if vault.archived_at:
            yield Check(
                subject,
                "problem",
                f"Vault {vault.id} is archived. Name another in mcp_servers.{name}.vault_id.",
            )
        elif any(same_url(url, table.url) for url in urls):
            yield Check(subject, "ok", f"{vault.id} holds its credential")
        else:
            yield Check(
                subject,
                "problem",
                f"Vault {vault.id} has no credential for this URL. Add one in the Claude Console.",
            )


def _networking(plan: Plan, networking: Json) -> Iterator[Check]:
    subject, used = (
        f"network of {plan.site}",
        {tool for phase in plan.phases.values() for tool in phase.agent.tools},
    )
    if networking.get("type") != "limited":
        if "bash" in used:
            yield Check(
                subject,
                "warning",
                "`bash` reaches the open web. Limit the environment's networking (base.allowed_hosts).",
            )
        return
    hosts = networking.get("allowed_hosts") or []

    def reaches(host: str) -> bool:
        return any(host == ok or (ok.startswith("*.") and host.endswith(ok[1:])) for ok in hosts)

    if used & {"web_search", "web_fetch"}:
        if hosts:
            yield Check(
                subject,
                "warning",
                f"Research can see only {', '.join(hosts)}. Add any other host that it needs.",
            )
        else:
            yield Check(
                subject,
                "problem",
                "Networking is limited to no host, so research finds nothing. Add allowed_hosts.",
            )
    needed = (
        []
        if networking.get("allow_mcp_servers")
        else [urlsplit(s.url).hostname or "" for s in plan.agent.servers]
    )
    for tool in plan.agent.tools:
        needed += [
            d.partition("/")[0] for d in plan.agent.tool_settings.get(tool, {}).get("allowed_domains", [])
        ]
    for host in dict.fromkeys(needed):
        if not reaches(host):
            yield Check(
                subject,
                "problem",
                f"The environment blocks {host}, which the site needs. Add it to allowed_hosts.",
            )
