"""The flow that updates a published article."""

from typing import Annotated

from prefect import flow
from prefect.client.schemas.objects import State
from pydantic import Field

from editdesk.agents.marks import Ending
from editdesk.engine.run import Run
from editdesk.flows.loops import edit_and_verify
from editdesk.flows.site import DraftOnly, Key, SiteName
from editdesk.policy.jobs import REVISE
from editdesk.runtime.runner import run_sites
from editdesk.tasks.delivery import deliver, save_draft, unchanged
from editdesk.tasks.phases import research
from editdesk.tasks.preparation import apply_deltas, fetch_base, guard, make_brief, open_session


async def revise_article(run: Run) -> Ending:
    base = await fetch_base(run)
    plan = await guard(run, await apply_deltas(run, base))
    brief = await make_brief(run)
    session = await open_session(run, plan, brief)

    researched = await research(run, session)
    judgement = await edit_and_verify(run, session, researched)
    if brief.original and brief.original.is_same_as(judgement.formed):
        return unchanged(run, judgement)

    draft = await save_draft(run, brief, judgement)
    return await deliver(run, draft, judgement)


Note = Annotated[str, Field(description="What should change.")]


@flow(name=REVISE.flow_name, persist_result=False)
async def revise_flow(
    site: SiteName,
    slug: Annotated[str, Field(description="The article's slug, or its path in the repository.")],
    note: Note,
    draft_only: DraftOnly = False,
    key: Key = "",
) -> State:
    """Updates a published article in all its languages."""
    return await run_sites(revise_article, [site], locals() | {"job": REVISE.name})
