"""The flow that revises a draft by a reviewer's note."""

from typing import Annotated

from prefect import flow, get_client
from prefect.client.schemas.objects import State
from prefect.states import Failed
from pydantic import Field

from editdesk.agents.marks import Ending
from editdesk.drafts.decisions import Decisions
from editdesk.drafts.locked import LockedDraft
from editdesk.engine.run import Run
from editdesk.engine.work.values import Brief
from editdesk.errors import EditdeskError
from editdesk.flows.loops import edit_and_verify, repair_all
from editdesk.flows.revise import Note
from editdesk.policy.config_file import load_config
from editdesk.policy.jobs import SEND_BACK, job_named
from editdesk.policy.plan import Plan
from editdesk.runtime.drafts.decisions import drafts_on
from editdesk.runtime.runner import run_sites
from editdesk.tasks.delivery import save_draft
from editdesk.tasks.fix import find_repairs, nothing_fixed, save_fix, with_leftovers
from editdesk.tasks.preparation import apply_deltas, fetch_base, guard, make_brief, open_session
from editdesk.tasks.sending_back import (
    read_draft,
    recall_claims,
    recall_research,
    replace_draft,
    returned_draft,
)

SAME_NOTE = "The draft has been revised with this note already. For another revision, reword the note."


async def revise_draft(run: Run) -> Ending:
    base = await fetch_base(run)
    plan = await guard(run, await apply_deltas(run, base))
    async with returned_draft(run) as returned:
        brief = await recall_claims(run, await make_brief(run), returned.draft)
        steps = _repair_again if job_named(returned.draft.job).works_by_passage else _edit_again
        return await steps(run, plan, brief, returned)


async def _edit_again(run: Run, plan: Plan, brief: Brief, returned: LockedDraft) -> Ending:
    brief = await read_draft(run, brief, returned.draft)
    researched = await recall_research(run, returned.draft)
    session = await open_session(run, plan, brief, researched)
    judgement = await edit_and_verify(run, session, researched)
    draft = await save_draft(run, brief, judgement)
    return await replace_draft(run, returned, draft)


async def _repair_again(run: Run, plan: Plan, brief: Brief, returned: LockedDraft) -> Ending:
    progress = await find_repairs(run, brief, returned.draft)
    if progress.passages:
        session = await open_session(run, plan, brief)
        progress = await repair_all(run, session, progress)
    if not (progress.fixed and progress.changes):
        return nothing_fixed(progress)
    draft = await save_fix(run, progress, returned.draft)
    return with_leftovers(await replace_draft(run, returned, draft), progress)


async def send_back(name: str, note: str) -> State:
    try:
        async with get_client() as client:
            decisions = Decisions(drafts_on(client, load_config()))
            draft = await decisions.find(name)
            request = await decisions.request_to_send_back(draft, note)
    except EditdeskError as error:
        return Failed(message=str(error), data=error)
    return await run_sites(revise_draft, [draft.site], request.model_dump())


@flow(name=SEND_BACK.flow_name, persist_result=False)
async def revise_draft_flow(
    draft: Annotated[str, Field(description="The draft, as site/slug or site/key.")], note: Note
) -> State:
    """Sends a draft back to edit with a note. Its revision then waits in its place."""
    return await send_back(draft, note)
