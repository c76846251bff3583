"""The flow that approves a draft."""

from typing import Annotated, Any

from prefect import flow
from prefect.client.schemas.objects import State
from prefect.logging import get_run_logger
from prefect.states import Completed, Failed
from pydantic import Field

from editdesk.engine.decisions import Decisions
from editdesk.engine.recorder import Listener
from editdesk.errors import EditdeskError
from editdesk.history.summary import headline
from editdesk.policy.config_file import load_config
from editdesk.runtime.claims import VariableClaims
from editdesk.runtime.flow_run import OwnFlowRun
from editdesk.runtime.runner import logging_to_prefect
from editdesk.runtime.store import RecordStore
from editdesk.tasks.review import approve, find_draft


async def approve_draft(name: str, listen: Listener | None = None) -> State[Any]:
    try:
        async with OwnFlowRun.living() as own:
            records, claims = RecordStore(own.client), VariableClaims(own.client, own)
            decisions = Decisions(load_config(), records, claims, logging_to_prefect(listen))
            draft = await find_draft(decisions, name)
            record = await approve(decisions, draft)
    except EditdeskError as error:
        return Failed(message=str(error), data=error)
    for finding in record.findings:
        get_run_logger().warning("%s", finding)
    message = f"{headline(record)}. {record.reason or ''}".strip()
    return Completed(name="Held" if record.outcome == "held" else "Completed", message=message)


@flow(name="editdesk-review", flow_run_name="approve", persist_result=False)
async def approve_flow(
    draft: Annotated[str, Field(description="The draft, as site/slug or site/key.")],
    allow_similar: Annotated[
        bool, Field(description="Has no effect: approving does not judge the topic.")
    ] = False,
) -> State[Any]:
    """Runs the gate again on a draft or a held article, and delivers it."""
    return await approve_draft(draft)
