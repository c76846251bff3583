"""The flows that write articles."""

from typing import Annotated

from prefect import flow
from prefect.client.schemas.objects import State
from pydantic import Field

from editdesk.agents.marks import Ending
from editdesk.engine.run import Run
from editdesk.flows.loops import edit_and_verify
from editdesk.gate.topics import PROPOSALS
from editdesk.policy.jobs import WRITE
from editdesk.runtime.names import ALL_SITES_FLOW
from editdesk.runtime.runner import run_sites
from editdesk.tasks.delivery import deliver, save_draft, skip
from editdesk.tasks.phases import research
from editdesk.tasks.preparation import apply_deltas, fetch_base, guard, make_brief, open_session


async def write_article(run: Run) -> Ending:
    """One site's run. A retry takes these same steps, and each skips what the service shows to be done."""
    base = await fetch_base(run)
    plan = await guard(run, await apply_deltas(run, base))
    brief = await make_brief(run)
    session = await open_session(run, plan, brief)

    researched = await research(run, session)
    while researched.clashes and researched.round < PROPOSALS:
        researched = await research(run, session, researched)
    if researched.clashes:
        return skip(researched)

    judgement = await edit_and_verify(run, session, researched)
    draft = await save_draft(run, brief, judgement)
    return await deliver(run, draft, judgement)


# None of these is optional, because the UI's form shows an optional value as a choice between two tabs.
SiteName = Annotated[str, Field(description="The site's name in sites.toml.")]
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


@flow(name=WRITE.flow_name, persist_result=False)
async def site_flow(
    site: SiteName,
    topic: Topic = "",
    model: Model = "",
    add_tools: AddTools = (),
    remove_tools: RemoveTools = (),
    draft_only: DraftOnly = False,
    allow_similar: AllowSimilar = False,
    key: Key = "",
) -> State:
    """Researches, writes, checks and delivers one article for one site."""
    return await run_sites(write_article, [site], locals())


@flow(name=ALL_SITES_FLOW, persist_result=False)
async def all_sites_flow(
    sites: Annotated[tuple[str, ...], Field(description="The sites to run. Empty: all of them.")] = (),
    topic: Topic = "",
    model: Model = "",
    draft_only: DraftOnly = False,
    allow_similar: AllowSimilar = False,
    key: Key = "",
) -> State:
    """One article for each site. Retry resumes only the sites that did not finish."""
    # The sites are chains of tasks in one flow run, since hundreds of subflows would lock SQLite.
    return await run_sites(write_article, sites, locals())
