"""Prefect's settings. It reads them when it is imported, so this module must load without it."""

import os
from pathlib import Path

from editdesk.proxies import prepare_proxies

_DEFAULTS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    # About four minutes in all, which outlasts a restart of the server.
    "PREFECT_CLIENT_MAX_RETRIES": "7",
    "PREFECT_WORKER_QUERY_SECONDS": "1",
}


def prepare_prefect() -> None:
    """Each setting yields to the user's own."""
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    if not os.environ.get("EDITDESK_VERBOSE"):
        os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    for name in os.environ.keys() & {"PREFECT_HOME", "PREFECT_PROFILES_PATH"}:
        # Prefect is imported from another folder.
        os.environ[name] = str(Path(os.environ[name]).expanduser().absolute())
    prepare_proxies()
    bypassed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = f"{bypassed or ''},127.0.0.1,localhost".lstrip(",")
