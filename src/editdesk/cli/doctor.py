"""`editdesk doctor`."""

import os
from collections.abc import AsyncIterator, Iterator

from editdesk.agents.base import fetch_agent
from editdesk.agents.health import (
    Check,
    Level,
    check_addresses,
    check_environment,
    check_key,
    check_servers,
    check_skills,
)
from editdesk.agents.messages import template_problems
from editdesk.agents.service import Service, connect, explained
from editdesk.articles.guide import read_notes
from editdesk.articles.readiness import delivery_obstacles, writing_obstacles
from editdesk.articles.site_articles import SiteArticles
from editdesk.articles.topics import first_unused, read_topics
from editdesk.cli.connection import prepare
from editdesk.cli.output import show
from editdesk.deployments.connection import address_of_serve
from editdesk.deployments.server import Server
from editdesk.errors import EditdeskError
from editdesk.policy.config import Config
from editdesk.policy.config_file import load_config
from editdesk.policy.guard import obstacles, violations
from editdesk.policy.lock import Project
from editdesk.policy.plan import Plan, resolve

_STYLES = {"ok": "green", "warning": "yellow", "problem": "red"}


async def doctor() -> int:
    """Check everything that a run needs, without paying for a session."""
    problems = 0
    async for check in _checks(Project.of(load_config())):
        show(f"{check.level:<8} {check.subject}: {check.detail}", _STYLES[check.level])
        problems += check.level == "problem"
    show(f"\nProblems: {problems}." if problems else "\nNo problems.")
    return int(problems > 0)


async def _checks(project: Project) -> AsyncIterator[Check]:
    config = project.config
    yield Check("config", "ok", str(config.path))
    for check in check_addresses(project):
        yield check
    try:
        async with connect(config) as service:
            yield (key := await check_key(service))
            if key.level == "ok":
                async for check in _on_the_service(service, project):
                    yield check
    except EditdeskError as error:
        yield Check("API key", "problem", str(error))
    for site in config.sites:
        async for check in _article_checks(SiteArticles(config, site)):
            yield check
    for check in _around_prefect(config):
        yield check


async def _on_the_service(service: Service, project: Project) -> AsyncIterator[Check]:
    config, bases = project.config, {}
    for version in dict.fromkeys(map(config.base_version, config.sites)):
        try:
            with explained():
                bases[version] = base = await fetch_agent(service, project.agent_id, version)
            if base.archived:
                yield Check(
                    "agent", "problem", f"{base.id} is archived. Name another, or run `editdesk setup`."
                )
            else:
                yield Check("agent", "ok", f"{base.id} version {base.version}")
        except EditdeskError as error:
            yield Check("agent", "problem", str(error))
    sites = [site for site in config.sites if config.base_version(site) in bases]
    plans = [resolve(project, site, bases[config.base_version(site)]) for site in sites]
    for check in await check_environment(service, project, plans):
        yield check
    for checks in (check_skills(service, project), check_servers(service, project)):
        async for check in checks:
            yield check
    for plan in plans:
        for check in _of_plan(project, plan):
            yield check


def _of_plan(project: Project, plan: Plan) -> Iterator[Check]:
    subject = f"plan of {plan.site}"
    found = [*violations(project, plan), *obstacles(project, plan), *template_problems(plan)]
    yield from (Check(subject, "problem", problem.removeprefix(f"{plan.site}: ")) for problem in found)
    yield from (Check(subject, "warning", warning) for warning in plan.warnings)
    limits, budget = project.config.limits, project.config.budget(plan.site)
    if budget > min(filter(None, [limits.usd_per_day, limits.usd_per_month, budget])):
        yield Check(
            subject,
            "problem",
            "usd_per_run is above the daily or monthly limit, so no run can start. Lower it.",
        )
    elif not found:
        yield Check(subject, "ok", "allowed")


async def _article_checks(collection: SiteArticles) -> AsyncIterator[Check]:
    name, site, used = collection.name, collection.site, []
    subject = f"repository of {name}"
    try:
        if collection.clone:
            await collection.clone.fetch()
            blog, used = await collection.blog(), await collection.used_topics()
            fitting = f"{len(blog.articles)} files match `path` on {collection.clone.branch}"
            yield Check(subject, "ok", f"{fitting}; the generator is {blog.generator.name}")
        # A run that only writes a draft is not stopped by these, but `review approve` would be.
        for obstacle in await delivery_obstacles(site, collection.clone):
            level: Level = "warning" if site.publish == "draft" else "problem"
            yield Check(subject, level, obstacle.removeprefix(f"{name}: "))
        for caution in (await collection.blog()).form.cautions:
            yield Check(f"form of {name}", "warning", caution)
        if unwritable := collection.drafts.obstacle():
            yield Check(f"drafts of {name}", "problem", unwritable.removeprefix(f"{name}: "))
        for obstacle in await writing_obstacles(collection):
            yield Check(f"gate of {name}", "problem", obstacle.removeprefix(f"{name}: "))
    except EditdeskError as error:
        yield Check(subject, "problem", str(error))
    try:
        read_notes(site.notes)
    except EditdeskError as error:
        yield Check(f"notes of {name}", "problem", str(error).removeprefix("notes: "))
    if site.topics:
        subject = f"topics of {name}"
        try:
            topic = first_unused(
                read_topics(site.topics), used or [d.manifest.topic or "" for d in collection.drafts.all()]
            )
            yield (
                Check(subject, "ok", f"next: {topic}")
                if topic
                else Check(subject, "warning", f"All are used. Add more to {site.topics}.")
            )
        except EditdeskError as error:
            yield Check(subject, "problem", str(error))


def _around_prefect(config: Config) -> Iterator[Check]:
    prepare()
    if url := os.environ.get("PREFECT_API_URL") or address_of_serve(config.folder):
        try:
            Server(url).wait_until_ready()
            yield Check("Prefect", "ok", url)
        except EditdeskError as error:
            yield Check("Prefect", "problem", str(error))
    elif any(site.schedule for site in config.sites.values()):
        yield Check("Prefect", "warning", "No server is up, so no schedule fires. Start `editdesk serve`.")
    else:
        yield Check("Prefect", "ok", "each command starts a temporary server on .editdesk/")
    if config.notify:
        import apprise

        variable = config.notify.url_env
        urls = os.environ.get(variable, "").split()
        if urls and apprise.Apprise().add(list(urls)):
            yield Check("notifications", "ok", variable)
        else:
            yield Check(
                "notifications", "problem", f"{variable} holds no Apprise URL. Set it where the runs start."
            )
