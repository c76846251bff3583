"""`editdesk doctor`."""

import os

from editdesk.agents.base import fetch_agent
from editdesk.agents.doctor import health
from editdesk.agents.doctor.health import Checkup, Level, Say
from editdesk.agents.messages import template_problems
from editdesk.agents.service import Service, connect
from editdesk.cli.prefect_health import check_prefect
from editdesk.cli.probe import probe_service
from editdesk.cli.shared.output import show
from editdesk.delivery.page import obstacle_to_waiting
from editdesk.delivery.readiness import delivery_obstacles, writing_obstacles
from editdesk.delivery.repository import Repository
from editdesk.drafts.folders import Folders
from editdesk.drafts.latest import without_site
from editdesk.engine.work.material import read_notes
from editdesk.errors import EditdeskError
from editdesk.gate.topics import first_unused, read_topics
from editdesk.policy.config import Config
from editdesk.policy.config_file import load_config
from editdesk.policy.guard import obstacles, violations
from editdesk.policy.lockfile import Project
from editdesk.policy.plan import Plan, resolve

_STYLES = {"ok": "green", "warning": "yellow", "problem": "red"}


async def doctor(*, live: bool = False) -> int:
    """Check everything that a run needs. Only --live pays for a session.

    Args:
        live: Also test editdesk's assumptions on the service, in one session with a budget of $0.50.
    """
    project = Project.of(load_config())
    problems = []
    plans = list[Plan]()

    def report(subject: str, level: Level, detail: str) -> None:
        # A message that begins with its site or field would say that twice.
        detail = detail.removeprefix(f"{subject.rpartition(' of ')[2]}: ").removeprefix("notes: ")
        show(f"{level:<8} {subject}: {detail}", _STYLES[level])
        if level == "problem":
            problems.append(subject)

    config = project.config
    checkup = Checkup(report)
    report("config", "ok", str(config.path))
    health.check_addresses(checkup, project)
    with checkup.of("API key"):
        async with connect(config) as service:
            if await health.check_key(checkup, service):
                plans = await _check_service(checkup, service, project)
    for site in config.sites:
        await _check_articles(checkup, Repository(config, site))
    folders = Folders(config)
    for draft in folders.open(folders.former_sites):
        report("drafts", "warning", without_site(draft))
    check_prefect(checkup, config)
    _check_notifications(checkup, config)
    usable = [plan for plan in plans if _needs_of(plan).isdisjoint(problems)]
    if live and usable:
        with checkup.of("live test"):
            if await probe_service(checkup, project, usable):
                return 130
    elif live:
        report(
            "live test", "problem", "No site could open a session, so nothing was paid for. Fix the above."
        )
    show(f"\nProblems: {len(problems)}." if problems else "\nNo problems.")
    return int(bool(problems))


def _needs_of(plan: Plan) -> set[str]:
    """The subjects that must have no problem, or the site can have no session."""
    return {"environment", f"model {plan.agent.model.id}", f"plan of {plan.site}"}


async def _check_service(checkup: Checkup, service: Service, project: Project) -> list[Plan]:
    config = project.config
    bases = {}
    for version in dict.fromkeys(map(config.base_version, config.sites)):
        with checkup.of("agent") as say:
            bases[version] = base = await fetch_agent(service, project.agent_id, version)
            if base.archived:
                raise EditdeskError(f"{base.id} is archived. Name another, or run `editdesk setup`.")
            say("ok", f"{base.id} version {base.version}")
    sites = [site for site in config.sites if config.base_version(site) in bases]
    plans = [resolve(project, site, bases[config.base_version(site)]) for site in sites]
    await health.check_environment(checkup, service, project, plans)
    await health.check_models(checkup, service, plans)
    await health.check_skills(checkup, service, project)
    await health.check_servers(checkup, service, project)
    for plan in plans:
        with checkup.of(f"plan of {plan.site}") as say:
            _check_plan(say, project, plan)
        with checkup.of(f"budget of {plan.site}") as say:
            health.check_budget(say, project, plan)
        with checkup.of(f"sources of {plan.site}") as say:
            health.check_reading(say, project, plan)
    return plans


def _check_plan(say: Say, project: Project, plan: Plan) -> None:
    found = [*violations(project, plan), *obstacles(project, plan), *template_problems(plan)]
    for problem in found:
        say("problem", problem)
    for warning in plan.warnings:
        say("warning", warning)
    limits = project.config.limits
    budget = project.config.budget(plan.site)
    if budget > min(filter(None, [limits.usd_per_day, limits.usd_per_month, budget])):
        say("problem", "usd_per_run is above the daily or monthly limit, so no run can start. Lower it.")
    elif not found:
        say("ok", "allowed")


async def _check_articles(checkup: Checkup, repository: Repository) -> None:
    name = repository.name
    site = repository.site
    folders = Folders(repository.config)
    with checkup.of(f"repository of {name}") as say:
        if repository.clone:
            await repository.clone.fetch()
            blog = await repository.blog()
            fitting = f"{len(blog.articles)} files match `path` on {repository.clone.branch}"
            say("ok", f"{fitting}; the generator is {blog.generator.name}")
        # A run that only writes a draft is not stopped by these, but `review approve` would be.
        for obstacle in await delivery_obstacles(site, repository.clone):
            say("warning" if repository.destination.needs_approval else "problem", obstacle)
        if site.live_within is not None and (problem := obstacle_to_waiting(await repository.blog())):
            say("warning", problem)
        for caution in (await repository.blog()).form.cautions:
            checkup.report(f"form of {name}", "warning", caution)
        for obstacle in await writing_obstacles(repository):
            checkup.report(f"gate of {name}", "problem", obstacle)
    if unwritable := folders.obstacle(name):
        checkup.report(f"drafts of {name}", "problem", unwritable)
    with checkup.of(f"notes of {name}"):
        read_notes(site.notes)
    with checkup.of(f"topics of {name}") as say:
        used = [*await repository.topics(), *folders.topics(name)] if site.topics else []
        if site.topics and (topic := first_unused(read_topics(site.topics), used)):
            say("ok", f"next: {topic}")
        elif site.topics:
            say("warning", f"All are used. Add more to {site.topics}.")


def _check_notifications(checkup: Checkup, config: Config) -> None:
    if config.notify:
        import apprise

        variable = config.notify.url_env
        with checkup.of("notifications") as say:
            if not (urls := os.environ.get(variable, "").split()) or not apprise.Apprise().add(list(urls)):
                raise EditdeskError(f"{variable} holds no Apprise URL. Set it where the runs start.")
            say("ok", variable)
