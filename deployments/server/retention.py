"""Whether a Prefect server is set to delete what editdesk keeps in it."""

import os
import re

import httpx

from editdesk.deployments.server.handle import Server

VARIABLE = "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED"
_LOSS = "Spending limits hold without them, but `report` and `status` lose those runs."
_CLOUD = re.compile(r"\.prefect\.cloud\b|/api/accounts/[^/]+/workspaces/")


def cloud_warning(api_url: str) -> str | None:
    if not _CLOUD.search(api_url):
        return None
    return (
        "On its smaller plans Prefect Cloud deletes artifacts after 7 or 14 days, and run records and copies "
        f"of waiting drafts are artifacts. {_LOSS} Use `editdesk serve` or a Prefect server of your own."
    )


def vacuum_warning(server: Server | None) -> str | None:
    """`server` is None if none is up. Then the variables count with which the project's own would start."""
    setting = os.environ.get(VARIABLE, "")
    if server:
        try:
            setting = server.request("GET", "/admin/settings").json()["server"]["services"]["db_vacuum"][
                "enabled"
            ]
        except (httpx.HTTPError, ValueError, KeyError, TypeError):
            return (
                f"The server does not tell whether it deletes old runs. See that its {VARIABLE} is not set."
            )
    kinds = set(re.findall(r"\w+", str(setting).lower()))
    fix = f"Set {VARIABLE}=events for the server."
    if kinds & {"flow_runs", "true", "1"}:
        return (
            f"Prefect's vacuum deletes old runs with their records, by default after 90 days. {_LOSS} {fix}"
        )
    if "orphans" in kinds:
        return f"Prefect's vacuum deletes the record of any flow run that you delete. {_LOSS} {fix}"
    return None
