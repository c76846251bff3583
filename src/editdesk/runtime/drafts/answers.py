"""The start and the end of a review's process: it reads the answer, and later ends or asks again."""

from uuid import UUID

import prefect.runtime
from prefect import get_client
from prefect.client.schemas.objects import State
from prefect.exceptions import Pause
from prefect.states import Completed, Failed

from editdesk.engine.notifications import notify
from editdesk.errors import EditdeskError
from editdesk.history.summary import account
from editdesk.redaction import one_line
from editdesk.runtime.drafts.decisions import decisions_in_flow
from editdesk.runtime.drafts.reviews import EDITED
from editdesk.runtime.flow_run import OwnFlowRun
from editdesk.runtime.states import LONGEST_MESSAGE
from editdesk.runtime.undocumented.questions import Decision, answer_to, ask


async def own_answer() -> Decision | None:
    async with OwnFlowRun.living() as own:
        return await answer_to(own.client, own.flow_run)


async def ask_again_or_end(name: str, text_id: str, result: State | None) -> State:
    """Whatever became of the answer, the run is suspended again exactly if its text still waits."""
    site, _, key = name.partition("/")
    news = (result and result.message) or ""
    if result and result.is_cancelled():
        return result  # Prefect lets it end no other way. A worker's sweep asks again.
    try:
        async with decisions_in_flow() as decisions:
            drafts = decisions.drafts
            found = await decisions.settled((site, key))
            draft = found if found and found.is_open else None
            record = await drafts.records.find(site, key)
            is_asked = draft is not None and drafts.question(draft) == text_id
            page = await drafts.page(draft, record) if draft and is_asked else ""
    except EditdeskError as error:
        told = f"{news.replace(str(error), '')} {error} Once that is put right, a waiting draft comes back."
        return Failed(message=one_line(told, LONGEST_MESSAGE))
    if draft and result and isinstance(result.data, EditdeskError):
        await notify(drafts.config, f"{draft.name}: still waits", news)
    if draft and is_asked:
        client = get_client()
        review = await client.read_flow_run(UUID(prefect.runtime.flow_run.id))
        raise Pause(state=await ask(client, review, draft, page, news))
    if not draft and result and result.is_completed():
        return result
    fate = EDITED if draft else account(record) if record and found else "It waits no more."
    return Completed(message=one_line(f"{news} {fate}", LONGEST_MESSAGE))
