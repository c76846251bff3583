"""The flows that carry out a person's decision on a draft."""

from typing import Annotated

from prefect import flow
from prefect.client.schemas.objects import State
from prefect.logging import get_run_logger
from prefect.states import Completed, Failed
from pydantic import Field

from editdesk.errors import EditdeskError
from editdesk.flows.send_back import SAME_NOTE, send_back
from editdesk.history.record import now
from editdesk.runtime.drafts.answers import ask_again_or_end, own_answer
from editdesk.runtime.drafts.decisions import decisions_in_flow
from editdesk.runtime.listening import LISTENER
from editdesk.runtime.runner import name_own_run
from editdesk.runtime.states import state_of
from editdesk.runtime.undocumented.questions import Decision
from editdesk.tasks.review import approve, find_draft, reject

DraftName = Annotated[str, Field(description="The draft, as site/slug or site/key.")]


@flow(name="editdesk-review", persist_result=False)
async def review_flow(
    draft: DraftName = "",
    text_id: Annotated[
        str, Field(description="Names the text and the destination that are shown. editdesk sets it.")
    ] = "",
) -> State:
    """Each Suspended run is a draft that waits for you. Open it and press Resume to read it and decide."""
    if not text_id:
        return Completed(message="A review starts by itself. Open one of this deployment's Suspended runs.")
    answer = await own_answer()
    result = await _carry_out(answer, draft, text_id) if answer else None
    return await ask_again_or_end(draft, text_id, result)


async def _carry_out(answer: Decision, name: str, question: str) -> State:
    note = answer.note.strip() or None
    if answer.decision == "revise":
        return await _revise(name, note) if note else Failed(message="Revise needs a note.")
    try:
        async with decisions_in_flow() as decisions:
            draft = await find_draft(decisions, name)
            step = approve if answer.decision == "approve" else reject
            return state_of([await step(decisions, draft, note, question)])
    except EditdeskError as error:
        return Failed(message=f"Your decision, {answer.decision}, was not carried out. {error}", data=error)


async def _revise(name: str, note: str) -> State:
    asked_at = now()
    endings = []
    LISTENER.set(lambda record, _: endings.append(record.ended_at))
    state = await send_back(name, note)
    return Failed(message=SAME_NOTE) if endings and (endings[-1] or now()) < asked_at else state


@flow(name="editdesk-review", flow_run_name="approve", persist_result=False)
async def approve_flow(draft: DraftName) -> State:
    """Runs the gate again on a draft or a held article, and delivers it."""
    try:
        async with decisions_in_flow() as decisions:
            found = await find_draft(decisions, draft)
            await name_own_run(found.site, "approve", found.title)
            record = await approve(decisions, found)
    except EditdeskError as error:
        return Failed(message=str(error), data=error)
    for finding in record.findings:
        get_run_logger().warning("%s", finding)
    return state_of([record])
