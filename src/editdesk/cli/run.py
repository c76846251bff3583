"""`editdesk run`."""

import asyncio
import functools
import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from editdesk.cli.connection import prefect_server
from editdesk.cli.output import OUTCOME_STYLES, show, show_field, show_json, tell, warn
from editdesk.cli.progress import Progress
from editdesk.deployments.server import Server
from editdesk.errors import EditdeskError, UsageError
from editdesk.history.record import RunRecord
from editdesk.history.summary import headline, next_step
from editdesk.policy.config import Config
from editdesk.policy.config_file import load_config
from editdesk.policy.lock import Project
from editdesk.policy.request import Request


def run(
    *sites: str,
    all_sites: Annotated[bool, Parameter(name="--all")] = False,
    topic: str | None = None,
    key: str | None = None,
    model: str | None = None,
    draft_only: bool = False,
    allow_similar: bool = False,
    json: bool = False,
) -> int:
    """Write an article now, or resume a run.

    Args:
        sites: The sites to run.
        all_sites: Run every site.
        topic: What to write about. Default: the next line of the topics file, or the agent's choice.
        key: Names the run. The same site and key resumes it, or reports it if it has finished.
        model: A model for this run only.
        draft_only: Save a draft and publish nothing.
        allow_similar: Write the article even if its topic is close to an existing one.
        json: Print one run record per line.
    """
    config = load_config()
    if bool(sites) == all_sites:
        known = ", ".join(config.sites)
        raise UsageError(f"Name sites or use --all, one of the two. The sites are: {known}.")
    chosen = config.chosen(sites)
    request = Request.of(
        key=key, topic=topic, model=model, draft_only=draft_only, allow_similar=allow_similar
    )
    require_key_and_setup(config)
    with prefect_server(config.folder) as server:
        records = run_and_watch(server, chosen, request)
    show_records(config, records, json=json)
    unfinished = len(records) < len(chosen) or any(record.outcome == "running" for record in records)
    return max([int(unfinished), *(record.exit_status for record in records)])


def require_key_and_setup(config: Config) -> None:
    from editdesk.agents.service import new_client

    new_client()
    Project.of(config).require_setup()


def run_and_watch(server: Server, sites: Sequence[str], request: Request) -> list[RunRecord]:
    from prefect.exceptions import Abort

    from editdesk.flows.site import all_sites_flow, site_flow, write_article
    from editdesk.runtime.runner import run_as, run_sites

    server.wait_until_ready()
    asked, progress = request.model_dump(exclude_defaults=True), Progress()
    work = functools.partial(run_sites, write_article, sites, asked, progress.listen)
    if len(sites) == 1:
        flow_run = run_as(site_flow, work, site=sites[0], **asked)
    else:
        flow_run = run_as(all_sites_flow, work, sites=tuple(sites), **asked)
    try:
        with progress.shown():
            message = asyncio.run(flow_run).message
    except Abort:
        raise EditdeskError("The flow run was ended, suspended or retried from elsewhere.") from None
    if not progress.records:
        raise EditdeskError(message)
    return [progress.records[site] for site in sites if site in progress.records]


def show_records(config: Config, records: Sequence[RunRecord], *, json: bool = False) -> None:
    is_default = config.path == Path("sites.toml").absolute()
    options = "" if is_default else f" --config {shlex.quote(str(config.path))}"
    for record in records:
        for warning in record.warnings:
            warn(f"{record.site}: {warning}")
    for record in records:
        step = next_step(record, options)
        if json:
            show_json(record.model_dump(mode="json"))
            for line in filter(None, [record.reason and f"{headline(record)}. {record.reason}", step]):
                tell(line)
            continue
        show(headline(record), f"bold {OUTCOME_STYLES.get(record.outcome, 'red')}")
        if record.article:
            show_field("title", record.article.title)
        for reason in record.violations or record.findings[:10] or filter(None, [record.reason]):
            show_field("reason", reason)
        if record.review:
            show_field("review", record.review.decision)
        if record.commit:
            show_field("commit", f"{record.commit[:12]} on {record.branch}")
        for path in record.outputs:
            show_field("draft", os.path.relpath(path) if Path(path).is_relative_to(Path.cwd()) else path)
        if step:
            show(step)
