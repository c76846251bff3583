"""`editdesk run`, and how any job is started and shown."""

import asyncio
import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from editdesk.cli.shared.connection import prefect_server
from editdesk.cli.shared.output import OUTCOME_STYLES, show, show_field, show_json, tell, warn
from editdesk.cli.shared.progress import Progress
from editdesk.deployments.server.handle import Server
from editdesk.errors import EditdeskError, UsageError
from editdesk.history.record import RunRecord
from editdesk.history.summary import headline, next_step, trouble
from editdesk.policy.config import Config
from editdesk.policy.config_file import config_option, load_config
from editdesk.policy.jobs import job_named
from editdesk.policy.lockfile import Project
from editdesk.policy.request import Request

if TYPE_CHECKING:
    from prefect import Flow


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
    request = Request.of(
        key=key, topic=topic, model=model, draft_only=draft_only, allow_similar=allow_similar
    )
    return carry_out(config, config.chosen(sites), request, json=json)


def carry_out(config: Config, chosen: Sequence[str], request: Request, *, json: bool) -> int:
    if not request.definition.works_by_passage:
        require_key_and_setup(config)
    with prefect_server(config.folder) as server:
        records = run_and_watch(server, chosen, request)
    show_records(config, records, json=json)
    unfinished = len(records) < len(chosen) or any(record.outcome == "running" for record in records)
    return max([int(unfinished), *(record.exit_status for record in records)])


def require_key_and_setup(config: Config) -> None:
    from editdesk.agents.service import new_client

    new_client(config)
    Project.of(config).require_setup()


def run_and_watch(server: Server, sites: Sequence[str], request: Request) -> list[RunRecord]:
    from editdesk.flows.site import all_sites_flow

    asked = request.model_dump(exclude_defaults=True, exclude={"job"})
    if len(sites) == 1:
        records = watch(server, request.definition.flow, site=sites[0], **asked)
    else:
        records = watch(server, all_sites_flow, sites=tuple(sites), **asked)
    return [records[site] for site in sites if site in records]


def watch(server: Server, flow: "Flow[..., Any]", **parameters: Any) -> dict[str, RunRecord]:
    """Runs the flow with live progress. Returns each site's record."""
    from prefect.exceptions import Abort

    from editdesk.runtime.listening import LISTENER

    async def running() -> Any:
        LISTENER.set(progress.listen)
        state = flow(**parameters, return_state=True)
        return await state

    server.wait_until_ready()
    progress = Progress()
    try:
        with progress.shown():
            state = asyncio.run(running())
    except Abort:
        raise EditdeskError("The flow run was ended, suspended or retried from elsewhere.") from None
    if not progress.records:
        error = getattr(state.data, "result", state.data)
        raise error if isinstance(error, EditdeskError) else EditdeskError(state.message)
    return progress.records


def show_records(config: Config, records: Sequence[RunRecord], *, json: bool = False) -> None:
    options = config_option(config)
    for record in records:
        for warning in record.warnings:
            warn(f"{record.site}: {warning}")
    for record in records:
        step = next_step(record, options)
        if json:
            show_json(record.model_dump(mode="json"))
            for line in filter(None, [trouble(record) and f"{headline(record)}. {trouble(record)}", step]):
                tell(line)
            continue
        show(headline(record), f"bold {OUTCOME_STYLES.get(record.outcome, 'red')}")
        if record.article:
            show_field("title", record.article.title)
        # What a fix has left alone is no reason for its outcome.
        left = record.findings if job_named(record.job).works_by_passage and record.outcome != "held" else []
        reasons = record.violations or ([] if left else record.findings[:10])
        for reason in reasons or filter(None, [trouble(record)]):
            show_field("reason", reason)
        more = f"For more, use: editdesk report --run={shlex.quote(record.key)}{options}"
        for finding in [*left[:10], more] if left[10:] else left:
            show_field("left alone", finding)
        if record.review:
            show_field("review", record.review.decision)
        if record.commit:
            show_field("commit", f"{record.commit[:12]} on {record.branch}")
        if record.url:
            show_field("address", record.url + " (live)" * bool(record.is_live))
        for path in (
            {str(Path(path).parent) for path in record.outputs} if record.passages else record.outputs
        ):
            show_field("draft", os.path.relpath(path) if Path(path).is_relative_to(Path.cwd()) else path)
        if step:
            # A plain draft's output ends with its paths, which a script may read.
            (tell if (record.job, record.outcome) == ("write", "drafted") else show)(step)
