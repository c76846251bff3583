"""The flow that fixes published articles."""

from typing import Annotated

from prefect import flow
from prefect.client.schemas.objects import State
from pydantic import Field

from editdesk.agents.marks import Ending
from editdesk.engine.run import Run
from editdesk.flows.loops import repair_all
from editdesk.flows.site import DraftOnly, Key, SiteName
from editdesk.policy.jobs import FIX
from editdesk.runtime.runner import run_sites
from editdesk.tasks.delivery import deliver
from editdesk.tasks.fix import find_passages, nothing_fixed, save_fix, with_leftovers
from editdesk.tasks.preparation import apply_deltas, fetch_base, guard, make_brief, open_session


async def fix_articles(run: Run) -> Ending:
    brief = await make_brief(run)
    progress = await find_passages(run, brief)

    if progress.passages:
        base = await fetch_base(run)
        plan = await guard(run, await apply_deltas(run, base))
        session = await open_session(run, plan, brief)
        progress = await repair_all(run, session, progress)
    if not progress.changes:
        return nothing_fixed(progress)

    draft = await save_fix(run, progress)
    return with_leftovers(await deliver(run, draft, progress), progress)


@flow(name=FIX.flow_name, persist_result=False)
async def fix_flow(
    site: SiteName,
    rules: Annotated[
        tuple[str, ...], Field(description="Only these rules of the gate. Empty: all but unsupported-syntax.")
    ] = (),
    limit: Annotated[
        int, Field(description="The most passages to fix. 0: all that code can fix, and 20 for the agent.")
    ] = 0,
    draft_only: DraftOnly = False,
    key: Key = "",
) -> State:
    """Fixes the passages of published articles in which the gate finds errors."""
    return await run_sites(fix_articles, [site], locals() | {"job": FIX.name, "limit": limit or None})
