"""The flows that write articles."""

from typing import Annotated, Any

from prefect import flow
from prefect.client.schemas.objects import State
from pydantic import Field

from editdesk.agents.marks import Ending
from editdesk.flows.running import run_sites
from editdesk.tasks.delivering import deliver, recover, save_draft, skip
from editdesk.tasks.preparing import (
    apply_deltas,
    check_readiness,
    choose_topic,
    create_session,
    fetch_base,
    guard,
)
from editdesk.tasks.run import Run
from editdesk.tasks.writing import Commission, Manuscript, edit, gate, may_revise, research, verify


async def write_article(run: Run) -> Ending:
    """One site's run. A retry takes these same steps, and each skips what the service shows to be done."""
    base = await fetch_base(run)
    plan = await apply_deltas(run, base)
    if run.earlier_ending:
        return await recover(run, plan, run.earlier_ending)
    plan = await guard(run, plan)
    library = await choose_topic(run)
    await check_readiness(run)
    session = await create_session(run, plan)

    commission = await research(run, plan, library, session)
    if commission.clashes:
        return skip(run, commission)

    source: Commission | Manuscript = commission
    while True:
        manuscript = await edit(run, plan, source)
        manuscript = await gate(run, manuscript, library)
        if not manuscript.findings:
            manuscript = await verify(run, plan, manuscript)
        if not (manuscript.findings and may_revise(run, manuscript)):
            break
        source = manuscript

    draft = await save_draft(run, manuscript)
    return await deliver(run, draft)


# Plain text and lists, because the UI's form shows an optional value as a choice between two tabs.
Topic = Annotated[
    str,
    Field(description="What to write about. Empty: the next line of the topics file, or the agent's choice."),
]
Model = Annotated[str, Field(description="A model for this run only. It must be in allow.models.")]
AddTools = Annotated[
    tuple[str, ...], Field(description="Tools to add for this run only. They must be in allow.tools.")
]
RemoveTools = Annotated[tuple[str, ...], Field(description="Tools to take away for this run only.")]
DraftOnly = Annotated[
    bool, Field(description="Save a draft and publish nothing, whatever the site's `publish` says.")
]
AllowSimilar = Annotated[
    bool, Field(description="Write the article even if its topic is close to an existing one.")
]
Key = Annotated[str, Field(description="The key of an earlier run, to resume it. Empty: a new run.")]


@flow(name="editdesk-site", persist_result=False)
async def site_flow(
    site: Annotated[str, Field(description="The site's name in sites.toml.")],
    topic: Topic = "",
    model: Model = "",
    add_tools: AddTools = (),
    remove_tools: RemoveTools = (),
    draft_only: DraftOnly = False,
    allow_similar: AllowSimilar = False,
    key: Key = "",
) -> State[Any]:
    """Researches, writes, checks and delivers one article for one site."""
    return await run_sites(
        write_article,
        [site],
        topic=topic,
        model=model,
        add_tools=add_tools,
        remove_tools=remove_tools,
        draft_only=draft_only,
        allow_similar=allow_similar,
        key=key,
    )


@flow(name="editdesk-all", persist_result=False)
async def all_sites_flow(
    sites: Annotated[tuple[str, ...], Field(description="The sites to run. Empty: all of them.")] = (),
    topic: Topic = "",
    model: Model = "",
    draft_only: DraftOnly = False,
    allow_similar: AllowSimilar = False,
    key: Key = "",
) -> State[Any]:
    """One article for each site. Retry resumes only the sites that did not finish."""
    # Chains of tasks in one flow run: hundreds of subflows would lock SQLite.
    return await run_sites(
        write_article,
        sites,
        topic=topic,
        model=model,
        draft_only=draft_only,
        allow_similar=allow_similar,
        key=key,
    )
