"""The start and the end of a review's process: it reads the answer, and later ends or asks again."""

from typing import Any
from uuid import UUID

import prefect.runtime
from prefect import get_client
from prefect.client.schemas.objects import State
from prefect.exceptions import Pause
from prefect.states import Completed, Failed

from editdesk.drafts.decided import is_decided
from editdesk.engine.notifications import notify
from editdesk.errors import EditdeskError
from editdesk.history.summary import account
from editdesk.redaction import one_line
from editdesk.runtime.drafts.decisions import deciding
from editdesk.runtime.drafts.store import EDITED
from editdesk.runtime.flow_run import OwnFlowRun
from editdesk.runtime.states import LONGEST_MESSAGE
from editdesk.runtime.undocumented.questions import Decision, answer_to, ask


async def own_answer() -> Decision | None:
    async with OwnFlowRun.living() as own:
        return await answer_to(own.client, own.flow_run)


async def ask_again_or_end(name: str, text_id: str, result: State[Any] | None) -> State[Any]:
    """Whatever became of the answer, the run is suspended again exactly if its text still waits."""
    site, _, key = name.partition("/")
    news = (result and result.message) or ""
    if result and result.is_cancelled():
        return result  # Prefect lets it end no other way. A worker's sweep asks again.
    try:
        async with deciding(lambda *_: None) as decisions:
            copy, record = await decisions.copy_if_waiting(site, key), await decisions.records.find(site, key)
            page = await decisions.room.page_of(copy, record) if copy else ""
    except EditdeskError as error:
        told = f"{news.replace(str(error), '')} {error} Once that is put right, a waiting draft comes back."
        return Failed(message=one_line(told, LONGEST_MESSAGE))
    if copy and result and isinstance(result.data, EditdeskError):
        await notify(decisions.config, f"{copy.name}: still waits", news)
    if copy and copy.text_id == text_id:
        client = get_client()
        review = await client.read_flow_run(UUID(prefect.runtime.flow_run.id))
        raise Pause(state=await ask(client, review, copy, page, news))
    if not copy and result and result.is_completed():
        return result
    fate = EDITED if copy else account(record) if record and is_decided(record) else "It waits no more."
    return Completed(message=one_line(f"{news} {fate}", LONGEST_MESSAGE))
