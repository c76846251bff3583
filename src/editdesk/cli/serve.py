"""`editdesk serve`, `deploy` and `worker`."""

import asyncio
import logging
import os
import signal
import sys

import httpx
from rich.text import Text

from editdesk.cli.run import require_key_and_setup
from editdesk.cli.shared.connection import prefect_server
from editdesk.cli.shared.output import show, show_field, show_table, tell, warn
from editdesk.deployments.server.connection import lasting_server
from editdesk.deployments.server.handle import OwnServer
from editdesk.deployments.server.settings import prepare_prefect
from editdesk.errors import EditdeskError, UsageError
from editdesk.policy.config import Config
from editdesk.policy.config_file import CONFIG_VARIABLE, config_option, load_config
from editdesk.runtime.undocumented.login import login_link

POOL = "editdesk"


def serve(*, port: int = 4200, host: str = "127.0.0.1") -> None:
    """Start Prefect's server and UI, the schedules and a worker.

    Args:
        port: The port of the UI and the API. Default: 4200.
        host: The address to listen on. Beyond loopback it needs PREFECT_SERVER_API_AUTH_STRING.
    """
    config = load_config()
    if os.environ.get("PREFECT_API_URL"):
        warn("`serve` runs the project's own server. For PREFECT_API_URL, use `deploy` and `worker`.")
    prepare_prefect()
    with lasting_server(config.folder, host, port) as server:
        serve_on(server, config)


def serve_on(server: OwnServer, config: Config) -> None:
    # Until the worker takes over the signals, SIGTERM must unwind like Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _prepare_worker(config)
    from editdesk.deployments.worker.loop import work

    applied = config

    async def look_after(current: Config) -> None:
        nonlocal applied
        if server.revive():
            warn("Prefect's server had stopped, and was started again.")
        if current is not applied:
            try:
                await _apply(current, POOL)
                applied = current
            except httpx.HTTPError:
                warn("The change to sites.toml could not be applied yet.")

    server.wait_until_ready()
    asyncio.run(_apply(config, POOL))
    show(f"Prefect UI: {server.url}", "bold")
    # Any other output may be a log. A Text is shown as it is, with the secret.
    link = Text(login_link(server.url, server.secret))
    show_field("log in", link if sys.stdout.isatty() else f"editdesk open{config_option(config)}")
    show_field("reviews", f"{server.url}/v2/runs?state=Suspended")
    show_field("totals", f"{server.url}/v2/artifacts/key/editdesk-totals")
    tell("Ctrl-C stops the server and the worker. Runs under way go on at the next start.")
    asyncio.run(work(config, POOL, look_after))


def deploy(*, pool: str) -> None:
    """Apply the deployments to the Prefect server at PREFECT_API_URL.

    Args:
        pool: The work pool, which is created if need be.
    """
    config = load_config()
    with prefect_server(config.folder) as server:
        server.wait_until_ready()
        asyncio.run(_apply(config, pool))


def worker(*, pool: str) -> None:
    """Run a worker for the Prefect server at PREFECT_API_URL.

    Args:
        pool: The work pool that `deploy` was given.
    """
    config = load_config()
    if not os.environ.get("PREFECT_API_URL"):
        fix = "Set it to your Prefect server, or use `editdesk serve`."
        raise UsageError(f"PREFECT_API_URL is not set. {fix}")
    with prefect_server(config.folder) as server:
        server.wait_until_ready()
        _prepare_worker(config)
        from editdesk.deployments.worker.loop import work

        tell(f"Working for the pool {pool}, with {config.path}.")
        asyncio.run(work(config, pool))


def _prepare_worker(config: Config) -> None:
    """Says now what would otherwise fail at the first scheduled run, in the night."""
    try:
        require_key_and_setup(config)
    except EditdeskError as error:
        warn(f"Runs will fail as things stand. {error}")
    os.environ[CONFIG_VARIABLE] = str(config.path)
    news = logging.StreamHandler()
    news.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log = logging.getLogger("editdesk")
    log.addHandler(news)
    log.propagate = False


async def _apply(config: Config, pool: str) -> None:
    from prefect import get_client

    from editdesk.deployments.definitions import apply
    from editdesk.engine.notifications import notify
    from editdesk.runtime.next_runs import next_runs
    from editdesk.runtime.server_reader import reader_for

    async with get_client() as client:
        applied = await apply(client, config, pool)
        coming = await next_runs(reader_for(client), config)
    for remark in applied.kept:
        tell(remark)
    warn(*applied.replaced)
    # Under `serve` nobody may be reading this output.
    replaced = "\n".join(applied.replaced)
    if replaced and (problem := await notify(config, "sites.toml replaced an edit in the UI", replaced)):
        warn(problem)
    show_table(("site", "next run"), ((run.site, str(run)) for run in coming))
    show(f"Deployments: {', '.join(f'{count} {action}' for action, count in applied.actions.items())}.")
