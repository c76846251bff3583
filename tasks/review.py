"""The steps of an approval."""

from prefect import task
from prefect.cache_policies import NO_CACHE

from editdesk.articles.drafts import Draft
from editdesk.engine.decisions import Decisions
from editdesk.history.record import RunRecord


@task(name="draft", task_run_name="draft", cache_policy=NO_CACHE, persist_result=False)
async def find_draft(decisions: Decisions, name: str) -> Draft:
    return await decisions.draft_named(name)


@task(name="approval", task_run_name="approval", cache_policy=NO_CACHE, persist_result=False)
async def approve(decisions: Decisions, draft: Draft) -> RunRecord:
    return await decisions.approve(draft)
