"""From the base agent to a checked session."""

import asyncio

from attrs import evolve

from editdesk.agents.marks import basis_of, uploads_of
from editdesk.agents.messages import template_problems
from editdesk.blog.guide import material
from editdesk.delivery.readiness import delivery_obstacles, writing_obstacles
from editdesk.drafts.originals import published_original
from editdesk.engine.run import Run
from editdesk.engine.work.values import Brief, OpenSession
from editdesk.errors import GitError, Refused
from editdesk.gate.topics import first_unused, read_topics
from editdesk.history.outline import topics_used
from editdesk.policy.agent import Agent
from editdesk.policy.guard import obstacles, violations
from editdesk.policy.phases import Job
from editdesk.policy.plan import Plan, resolve
from editdesk.redaction import redact
from editdesk.runtime.steps import step


@step("base")
async def fetch_base(run: Run) -> Agent:
    """A resumed run keeps its session's version."""
    sessions = run.conversation.sessions
    version = sessions[-1].agent.version if sessions else run.batch.config.base_version(run.site)
    # Prefect knows a result by its identity, so each site needs a copy of its own.
    return evolve(await run.batch.base(version))


@step("deltas")
async def apply_deltas(run: Run, base: Agent, job: Job) -> Plan:
    plan = resolve(run.batch.project, run.site, base, run.request, job)
    run.recorder.note_plan(plan, run.previous_base_version)
    return plan


@step("guard")
async def guard(run: Run, plan: Plan) -> Plan:
    project = run.batch.project
    if found := [*violations(project, plan), *obstacles(project, plan), *template_problems(plan)]:
        raise Refused(found)
    return plan


@step("brief")
async def make_brief(run: Run) -> Brief:
    """Reads the blog, chooses the topic, and finds whatever is bound to stop the run before it pays."""
    if unwritable := run.repository.drafts.obstacle():
        raise Refused([unwritable])
    if fetch_error := await run.repository.fetch_once():
        run.recorder.warn(f"The repository is read as it was last fetched. {fetch_error}")
    conversation = run.conversation
    original, topic = None, None
    if run.request.slug:
        # A resumed revision goes on from the text that the agent was given, whatever has been pushed since.
        basis = basis_of(conversation.session.metadata) if conversation.sessions else None
        original = await published_original(run.repository, run.request.slug, basis)
    elif run.request.job == "write":
        topic = conversation.topic if conversation.sessions else run.request.topic or await _next_topic(run)
    run.recorder.note_topic(topic)
    library = await run.repository.library(run.batch.key)
    await asyncio.to_thread(library.prepare)
    run.recorder.warn(*run.repository.drafts.problems)
    await _check_readiness(run, fetch_error)
    return Brief(topic, library, original, run.request.note or "")


@step("session")
async def open_session(run: Run, plan: Plan, brief: Brief) -> OpenSession:
    has_material = run.repository.clone or run.settings.notes or run.repository.drafts.labels()
    request = run.request.model_copy(update={"topic": brief.topic})

    def files() -> dict[str, str]:
        # Research reads as much of the article as the note calls for. Edit is sent it as passages.
        texts = brief.original.texts.items() if brief.original and run.request.slug else ()
        article = "\n".join(f"# {language}.md\n\n{redact(text)}" for language, text in texts)
        return (material(brief.library) if has_material else {}) | (
            {"article.md": article} if article else {}
        )

    await run.conversation.open(plan, request, files, brief.original.commit if brief.original else None)
    return OpenSession(plan, brief, tuple(uploads_of(run.conversation.session.metadata)))


async def _next_topic(run: Run) -> str | None:
    if not run.settings.topics:
        return None
    topics = read_topics(run.settings.topics)
    records = [r async for r in run.batch.ports.records.outlines(site=run.site) if r.key != run.batch.key]
    if not (topic := first_unused(topics, [*await run.repository.used_topics(), *topics_used(records)])):
        run.recorder.warn(f"{run.settings.topics} has no unused topic, so the agent proposes one.")
    return topic


async def _check_readiness(run: Run, fetch_error: GitError | None) -> None:
    """A run whose session is paid for already goes on to a draft, which is better than nothing."""
    is_new = not run.conversation.sessions
    if is_new and (found := await writing_obstacles(run.repository)):
        raise Refused(found)
    clone = run.repository.clone
    found = [str(fetch_error)] if fetch_error else await delivery_obstacles(run.settings, clone)
    if found and is_new and run.will_push:
        raise GitError(f"{' '.join(found)} Nothing was paid for. With --draft-only the run needs no push.")
    if not fetch_error:
        run.recorder.warn(*(f"The article cannot be pushed as things stand. {cause}" for cause in found))
