"""The steps of a decision."""

from prefect import task
from prefect.cache_policies import NO_CACHE

from editdesk.drafts.decisions import Decisions
from editdesk.drafts.draft import Draft
from editdesk.engine.live import wait_until_live
from editdesk.engine.recorder import Recorder
from editdesk.events import Ended
from editdesk.history.record import RunRecord


@task(name="draft", task_run_name="draft", cache_policy=NO_CACHE, persist_result=False)
async def find_draft(decisions: Decisions, name: str) -> Draft:
    return await decisions.find(name)


@task(name="approval", task_run_name="approval", cache_policy=NO_CACHE, persist_result=False)
async def approve(
    decisions: Decisions, draft: Draft, note: str | None = None, question: str | None = None
) -> RunRecord:
    drafts = decisions.drafts
    recorder = Recorder(drafts.records, await decisions.approve(draft, note, question), decisions.listen)
    if recorder.record.site in drafts.config.sites:
        await wait_until_live(drafts.config, recorder)
    recorder.tell(Ended())
    return recorder.record


@task(name="rejection", task_run_name="rejection", cache_policy=NO_CACHE, persist_result=False)
async def reject(decisions: Decisions, draft: Draft, note: str | None, question: str) -> RunRecord:
    return await decisions.reject(draft, note, question)
