"""The flow that approves a draft."""

from typing import Annotated, Any

from prefect import flow, get_client
from prefect.client.schemas.objects import State
from prefect.logging import get_run_logger
from prefect.states import Completed, Failed
from pydantic import Field

from editdesk.errors import EditdeskError
from editdesk.history.store import RecordStore
from editdesk.history.summary import headline
from editdesk.policy.loading import load_config
from editdesk.tasks.reviewing import approve, draft_named
from editdesk.tasks.run import observer


@flow(name="editdesk-review", flow_run_name="approve", persist_result=False)
async def approve_flow(
    draft: Annotated[str, Field(description="The draft, as site/slug or site/key.")],
    allow_similar: Annotated[
        bool, Field(description="Has no effect: approving does not judge the topic.")
    ] = False,
) -> State[Any]:
    """Runs the gate again on a draft or a held article, and delivers it."""
    try:
        config = load_config()
        async with get_client() as client:
            store = RecordStore(client)
            record = await approve(config, store, await draft_named(config, store, draft))
    except EditdeskError as error:
        return Failed(message=str(error), data=error)
    observer.get()(record, "")
    for finding in record.findings:
        get_run_logger().warning("%s", finding)
    message = f"{headline(record)}. {record.reason or ''}".strip()
    return Completed(name="Held" if record.outcome == "held" else "Completed", message=message)
