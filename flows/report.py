"""The flow that publishes the report to the Prefect UI."""

from datetime import timedelta
from typing import Annotated

from prefect import flow, get_client
from prefect.artifacts import acreate_markdown_artifact, acreate_table_artifact
from prefect.client.schemas.objects import State
from prefect.states import Completed, Failed
from pydantic import Field

from editdesk.errors import EditdeskError
from editdesk.history.formats import cells, notes
from editdesk.history.markdown import fenced
from editdesk.history.report import COLUMNS, Report
from editdesk.policy.config_file import load_config
from editdesk.runtime.server_reader import Artifacts


@flow(name="editdesk-report", flow_run_name="report", persist_result=False)
async def report_flow(
    days: Annotated[
        int, Field(ge=0, le=3660, description="How many days, ending today. 0: report.days.")
    ] = 0,
    site: Annotated[str, Field(description="One site only. Empty: all of them.")] = "",
) -> State:
    """Runs and costs by date, site and model."""
    try:
        config = load_config()
    except EditdeskError as error:
        return Failed(message=str(error))
    since = config.today - timedelta(days=(days or config.report.days) - 1)
    report = Report(config.zone, since=since, site=site or None)
    async with get_client() as client:
        await Artifacts(client).add_to(report)
    table = [dict(zip(COLUMNS, row, strict=True)) for row in cells(report, for_people=True)]
    remarks = notes(report, config.allow.mcp_servers)
    await acreate_table_artifact(table, key="editdesk-report", description=f"Runs since {since}")
    await acreate_markdown_artifact(fenced("\n".join(remarks)), key="editdesk-report-notes")
    return Completed(message=f"The table is under Artifacts. {remarks[0]}")
