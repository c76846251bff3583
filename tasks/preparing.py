"""From the base agent to a checked session."""

import asyncio

from editdesk.agents.base import fetch_agent
from editdesk.agents.messages import template_problems
from editdesk.articles.library import Library
from editdesk.articles.readiness import delivery_obstacles, writing_obstacles
from editdesk.articles.topics import first_unused, read_topics
from editdesk.errors import GitError, Refused
from editdesk.history.record import topics_used
from editdesk.policy.agent import Agent
from editdesk.policy.guard import obstacles, violations
from editdesk.policy.plan import Plan, resolve
from editdesk.tasks.batch import Batch
from editdesk.tasks.recording import note_plan
from editdesk.tasks.run import Run
from editdesk.tasks.step import step


async def fetch_base(run: Run) -> Agent:
    """Once for all the sites that use a version. A resumed run keeps its session's."""
    batch, sessions = run.batch, run.conversation.sessions
    version = sessions[-1].agent.version if sessions else batch.config.base_version(run.site)
    if version not in batch.bases:
        batch.bases[version] = asyncio.create_task(_fetch_base(batch, version))
    return await asyncio.shield(batch.bases[version])


@step("fetch base", "fetch base")
async def _fetch_base(batch: Batch, version: int | None) -> Agent:
    return await fetch_agent(batch.service, batch.project.agent_id, version)


@step("apply deltas")
async def apply_deltas(run: Run, base: Agent) -> Plan:
    plan, reference = resolve(run.batch.project, run.site, base, run.request), run.record.base
    note_plan(run.record, plan)
    for warning in plan.warnings:
        run.warn(warning)
    if reference.previous_version == base.version:
        reference.previous_version = None
    elif reference.previous_version:
        run.warn(f"The base is at version {base.version}; the previous run had {reference.previous_version}.")
    return plan


@step("guard")
async def guard(run: Run, plan: Plan) -> Plan:
    project = run.batch.project
    if found := [*violations(project, plan), *obstacles(project, plan), *template_problems(plan)]:
        raise Refused(found)
    return plan


async def choose_topic(run: Run) -> Library:
    """Returns the site's other articles, against which the topic will be judged."""
    await run.fetch_repository()
    if run.settings.topics and not (run.request.topic or run.conversation.sessions):
        topics = read_topics(run.settings.topics)
        records = [record async for record in run.batch.store.read(site=run.site) if record.key != run.key]
        topic = first_unused(topics, [*await run.desk.used_topics(), *topics_used(records)])
        run.request = run.request.model_copy(update={"topic": topic})
        if topic is None:
            run.warn(f"{run.settings.topics} has no unused topic, so the agent proposes one.")
    run.record.topic = run.request.topic
    library = await run.desk.library(run.key)
    await asyncio.to_thread(library.prepare)
    for problem in run.desk.drafts.problems:
        run.warn(problem)
    return library


async def check_readiness(run: Run) -> None:
    """Once a session is paid for, the run goes on to a draft, which is better than nothing."""
    is_new = not run.conversation.sessions
    if is_new and (found := await writing_obstacles(run.desk)):
        raise Refused(found)
    found = (
        [str(run.fetch_error)] if run.fetch_error else await delivery_obstacles(run.settings, run.desk.clone)
    )
    if found and is_new and run.will_push:
        raise GitError(f"{' '.join(found)} Nothing was paid for. With --draft-only the run needs no push.")
    for obstacle in () if run.fetch_error else found:
        run.warn(f"The article cannot be pushed as things stand. {obstacle}")


@step("create session")
async def create_session(run: Run, plan: Plan) -> str:
    await run.conversation.open(plan)
    run.save_soon()
    return run.conversation.session.id
