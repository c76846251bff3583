"""From the base agent to a checked session."""

import asyncio

from attrs import evolve

from editdesk.agents.evidence import Evidence
from editdesk.agents.messages import template_problems
from editdesk.delivery.readiness import delivery_obstacles, writing_obstacles
from editdesk.drafts.draft import Draft
from editdesk.drafts.originals import published_original
from editdesk.engine.run import Run
from editdesk.engine.work.examination import SOURCES, sources_file
from editdesk.engine.work.material import material
from editdesk.engine.work.sources import owners_links
from editdesk.engine.work.values import Brief, OpenSession, Research
from editdesk.errors import GitError, Refused
from editdesk.gate.claims.sources import OwnWords
from editdesk.gate.library import Library
from editdesk.gate.topics import first_unused, read_topics
from editdesk.history.outline import topics_used
from editdesk.policy.agent import Agent
from editdesk.policy.guard import obstacles, violations
from editdesk.policy.jobs import WRITE
from editdesk.policy.plan import Plan, resolve
from editdesk.redaction import redact
from editdesk.runtime.steps import step


@step("base")
async def fetch_base(run: Run) -> Agent:
    # Prefect knows a result by its identity, so each site needs a copy of its own.
    return evolve(await run.batch.base(run.inputs.base_version))


@step("deltas")
async def apply_deltas(run: Run, base: Agent) -> Plan:
    plan = resolve(run.batch.project, run.site, base, run.request)
    run.recorder.note_plan(plan, run.previous_base_version)
    return plan


@step("guard")
async def guard(run: Run, plan: Plan) -> Plan:
    project = run.batch.project
    found = [*violations(project, plan), *obstacles(project, plan), *template_problems(plan)]
    if found and run.may_send:
        raise Refused(found)
    return plan


@step("brief")
async def make_brief(run: Run) -> Brief:
    """Reads the blog, chooses the topic, and finds whatever is bound to stop the run before it pays."""
    if unwritable := run.drafts.folders.obstacle(run.site):
        raise Refused([unwritable])
    if fetch_error := await run.repository.fetch_once():
        run.warn(f"The repository is read as it was last fetched. {fetch_error}")
    inputs = run.inputs
    original = None
    topic = run.inputs.topic
    if run.request.slug:
        original = await published_original(run.repository, run.request.slug, inputs.commit)
    drafts = await run.other_drafts()
    blog = await run.repository.blog()
    if run.request.definition is WRITE and not (topic or inputs.are_settled):
        topic = await _next_topic(run, drafts)
    run.recorder.note_topic(topic)
    slugs = {article.slug for article in blog.articles}
    drafted = (article for draft in drafts if draft.slug.lower() not in slugs for article in draft.articles)
    library = Library(blog, [*blog.articles, *drafted])
    await asyncio.to_thread(library.prepare)
    await _check_readiness(run, fetch_error)
    return Brief(topic, library, original, run.request.note or "")


@step("session")
async def open_session(run: Run, plan: Plan, brief: Brief, recalled: Research | None = None) -> OpenSession:
    """`recalled` is the research behind a draft that is sent back, which this session has not seen."""
    has_material = run.repository.clone or run.settings.notes or brief.library.articles

    def files() -> dict[str, str]:
        # Research reads as much of the article as the note calls for. Edit is sent it as passages.
        texts = brief.original.texts.items() if brief.original and run.request.slug else ()
        article = "\n".join(f"# {language}.md\n\n{redact(text)}" for language, text in texts)
        found = material(brief.library) if has_material else {}
        pages = Evidence.joined(recalled.evidence if recalled else ()).pages
        more = {"article.md": article, SOURCES: sources_file(pages, OwnWords({}))[0]}
        return found | {name: text for name, text in more.items() if text}

    commit = brief.original.commit if brief.original else None
    links = await asyncio.to_thread(owners_links, plan, brief) if "web_fetch" in plan.agent.tools else ()
    return OpenSession(plan, brief, await run.open(plan, brief.topic, files, commit), links)


async def _next_topic(run: Run, drafts: list[Draft]) -> str | None:
    if not run.settings.topics:
        return None
    used = [
        *await run.repository.topics(),
        *run.drafts.folders.topics(run.site),
        *(draft.topic or "" for draft in drafts),
        *topics_used(await run.other_runs()),
    ]
    if not (topic := first_unused(read_topics(run.settings.topics), used)):
        run.warn(f"{run.settings.topics} has no unused topic, so the agent proposes one.")
    return topic


async def _check_readiness(run: Run, fetch_error: GitError | None) -> None:
    """A run whose session is paid for already goes on to a draft, which is better than nothing."""
    is_new = not run.inputs.are_settled
    if is_new and (found := await writing_obstacles(run.repository)):
        raise Refused(found)
    clone = run.repository.clone
    found = [str(fetch_error)] if fetch_error else await delivery_obstacles(run.settings, clone)
    if found and is_new and run.will_push:
        raise GitError(f"{' '.join(found)} Nothing was paid for. With --draft-only the run needs no push.")
    if not fetch_error:
        run.warn(*(f"The article cannot be pushed as things stand. {cause}" for cause in found))
