"""The steps of a decision."""

from prefect import task
from prefect.cache_policies import NO_CACHE

from editdesk.drafts.decisions import Decisions
from editdesk.drafts.folder import Draft
from editdesk.history.record import RunRecord


@task(name="draft", task_run_name="draft", cache_policy=NO_CACHE, persist_result=False)
async def find_draft(decisions: Decisions, name: str) -> Draft:
    return await decisions.draft_named(name)


@task(name="approval", task_run_name="approval", cache_policy=NO_CACHE, persist_result=False)
async def approve(
    decisions: Decisions, draft: Draft, note: str | None = None, shown: str | None = None
) -> RunRecord:
    return await decisions.approve(draft, note, shown)


@task(name="rejection", task_run_name="rejection", cache_policy=NO_CACHE, persist_result=False)
async def reject(decisions: Decisions, draft: Draft, note: str | None, shown: str) -> RunRecord:
    return await decisions.reject(draft, note, shown)
