"""The part of `editdesk doctor` that looks at Prefect."""

import contextlib
from pathlib import Path

from editdesk.agents.doctor.health import Checkup
from editdesk.deployments.server.connection import running_server
from editdesk.deployments.server.location import running_address
from editdesk.deployments.server.retention import cloud_warning, vacuum_warning
from editdesk.deployments.server.settings import prepare_prefect
from editdesk.files import MAX_BYTES
from editdesk.policy.config import Config

_SIGNS_OF_SETTINGS = {
    ".env": (b"PREFECT_", b"ANTHROPIC_"),
    "prefect.toml": (b"=",),
    "pyproject.toml": (b"[tool.prefect",),
}


def check_prefect(checkup: Checkup, config: Config) -> None:
    url = running_address(config.folder)
    if cloud := cloud_warning(url or ""):
        checkup.report("records", "warning", cloud)
    with checkup.of("Prefect") as say:
        prepare_prefect()
        if server := running_server(config.folder, url) if url else None:
            server.wait_until_ready()
            say("ok", server.api_url)
        elif any(site.schedule for site in config.sites.values()):
            say("warning", "No server is up, so no schedule fires. Start `editdesk serve`.")
        else:
            say("ok", "a command that needs a server starts a temporary one on .editdesk/")
        if not cloud:
            warning = vacuum_warning(server)
            checkup.report(
                "records", "warning" if warning else "ok", warning or "the server keeps them for good"
            )
    for name, signs in _SIGNS_OF_SETTINGS.items():
        if any(sign in _start_of(Path(name)) for sign in signs):
            checkup.report(
                name, "warning", "Its settings are ignored. Export those that you want as variables."
            )


def _start_of(path: Path) -> bytes:
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(MAX_BYTES)
    return b""
