"""`editdesk review`."""

import asyncio
import functools
import os
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

from cyclopts import App

from editdesk.cli.run import require_key_and_setup, show_records, watch
from editdesk.cli.shared.connection import prefect_server, with_prefect
from editdesk.cli.shared.drafts import open_drafts
from editdesk.cli.shared.output import show, show_diff, show_field, show_json, show_table, tell, warn
from editdesk.deployments.server.location import has_records, own_database
from editdesk.drafts.folder import Draft, Drafts, find_draft
from editdesk.errors import EditdeskError, UsageError
from editdesk.events import Event, Noticed, Warned
from editdesk.files import read_text
from editdesk.gate.losses import losses
from editdesk.git.changes import diff
from editdesk.history.record import RunRecord, now
from editdesk.policy.config import Config
from editdesk.policy.config_file import load_config
from editdesk.policy.request import Request
from editdesk.redaction import one_line
from editdesk.runtime.history import History
from editdesk.runtime.undocumented.database import Database

if TYPE_CHECKING:
    from prefect.client.orchestration import PrefectClient

    from editdesk.drafts.decisions import Decisions

T = TypeVar("T")

review = App(name="review", help="List, show, approve, revise or reject drafts and held articles.")


@review.command(name="list")
def list_drafts(*sites: str, json: bool = False) -> None:
    """List the drafts and held articles that wait for a decision.

    Args:
        sites: The sites to list. Default: all.
        json: Print one object per draft and line.
    """
    config = load_config()
    waiting = open_drafts(config, chosen := config.chosen(sites))
    if not os.environ.get("PREFECT_API_URL"):
        waiting += _brought_back(config, chosen, waiting)
    elif waiting:
        waiting = _unless_unreachable(config, lambda decisions: decisions.room.still_open(waiting), waiting)
    if json:
        for draft in waiting:
            show_json({"draft": draft.name, "folder": str(draft.folder)} | draft.manifest.model_dump())
    elif waiting:
        named = ((draft.name, draft.manifest) for draft in waiting)
        rows = ([name, m.status, str(len(m.findings)), m.key, one_line(m.title)] for name, m in named)
        show_table(("draft", "status", "findings", "key", "title"), rows)
    else:
        show("Nothing waits for review.")


@review.command(name="show")
def show_draft(draft: str, name: str | None = None, /) -> None:
    """Show a draft: why it is held, and its text, or the diff of a revision or a fix.

    Args:
        draft: The draft as `review list` names it, its slug, or its run's key.
        name: The slug or the key, if the first argument is a site.
    """
    found = _found(load_config(), _joined(draft, name))
    manifest = found.manifest
    show(f"{found.name}: {manifest.status}", "bold")
    show_field("title", one_line(manifest.title))
    show_field("key", manifest.key)
    for finding in manifest.findings:
        show_field("finding", finding, "red")
    for loss in losses(found.changes().values()) if manifest.job == "revise" else ():
        show_field("look at", loss, "yellow")
    if manifest.targets:
        show_field("folder", str(found.folder))
        show()
        show_diff(diff(found.changes().values()))
    for path in () if manifest.targets else found.paths.values():
        show(f"\n{path}", "bold")
        show(read_text(path) if path.exists() else "(missing)")


@review.command
def approve(
    draft: str, name: str | None = None, /, *, allow_similar: bool = False, json: bool = False
) -> int:
    """Run the gate again on a draft as it is now, and deliver it.

    Args:
        draft: The draft as `review list` names it, its slug, or its run's key.
        name: The slug or the key, if the first argument is a site.
        allow_similar: Has no effect, since approving does not judge the topic.
        json: Print the run record.
    """
    config = load_config()
    named, records = _joined(draft, name), []

    def listen(record: RunRecord, event: Event) -> None:
        records.append(record)
        _show_event(record, event)

    with prefect_server(config.folder) as server:
        from editdesk.flows.review import approve_draft, approve_flow
        from editdesk.runtime.runner import run_as

        server.wait_until_ready()
        approval = run_as(
            approve_flow, lambda: approve_draft(named, listen), draft=named, allow_similar=allow_similar
        )
        asyncio.run(approval).result()
    show_records(config, [records[-1].model_copy(update={"warnings": []})], json=json)
    return records[-1].exit_status


@review.command
def revise(draft: str, name: str | None = None, /, *, note: str, json: bool = False) -> int:
    """Send a draft back to edit, with a note and your edits so far. Its revision then waits in its place.

    Args:
        draft: The draft as `review list` names it, its slug, or its run's key.
        name: The slug or the key, if the first argument is a site.
        note: What should change. The same note resumes a revision, or reports it if it has finished.
        json: Print the run record.
    """
    config, named = load_config(), _joined(draft, name)
    note = str(Request.of(note=note).note)  # No secret in it may become a flow's parameter.
    require_key_and_setup(config)
    asked_at = now()
    with prefect_server(config.folder) as server:
        from editdesk.flows.send_back import SAME_NOTE, revise_draft_flow, send_back

        work = functools.partial(send_back, named, note)
        [record] = watch(server, revise_draft_flow, work, draft=named, note=note).values()
    if record.ended_at and record.ended_at < asked_at:
        warn(SAME_NOTE)
    show_records(config, [record], json=json)
    return record.exit_status


@review.command
def reject(draft: str, name: str | None = None, /, *, reason: str | None = None) -> None:
    """Turn a draft down. Its files stay in the drafts folder.

    Args:
        draft: The draft as `review list` names it, its slug, or its run's key.
        name: The slug or the key, if the first argument is a site.
        reason: A note for the run record.
    """
    config = load_config()

    async def rejecting(decisions: "Decisions") -> Draft:
        found = await decisions.draft_named(_joined(draft, name))
        await decisions.reject(found, reason)
        return found

    found = _decide(config, rejecting)
    show(f"{found.name}: rejected. Its files stay in {found.folder}.")


def _brought_back(config: Config, sites: list[str], here: list[Draft]) -> list[Draft]:
    """Waiting drafts that only the project's database has, as after a restore, get their folders again."""
    path = own_database(config.folder)
    if not (path and (database := Database(path)).is_ready()):
        return []
    known, found = {draft.manifest.run for draft in here}, []
    for copy in asyncio.run(History(database).copies()):
        site, key = copy.manifest.run
        if site in sites and (site, key) not in known and not _is_here(drafts := Drafts(config, site), key):
            if draft := copy.written_to(drafts, None):
                found.append(draft)
            else:
                warn(f"{copy.name} waits too, but its files are not here. `review show` fetches them.")
    return found


def _is_here(drafts: Drafts, key: str) -> bool:
    """A damaged draft could be the one that is meant."""
    return bool(drafts.of_run(key) or drafts.problems)


def _found(config: Config, name: str) -> Draft:
    """The project's own server may have to be started, so it is asked only for a draft that is missing."""

    async def newest(decisions: "Decisions") -> Draft:
        return await decisions.room.current(await decisions.draft_named(name))

    try:
        here = find_draft(config, name)
    except UsageError:
        if not has_records(config.folder):
            raise
        return _decide(config, newest)
    return _unless_unreachable(config, newest, here)


def _unless_unreachable(config: Config, work: Callable[["Decisions"], Awaitable[T]], known: T) -> T:
    """Only a server that other machines share can know more than the drafts folder does."""
    try:
        return _decide(config, work) if os.environ.get("PREFECT_API_URL") else known
    except EditdeskError as error:
        warn(f"This shows no edits or decisions from other machines. {error}")
        return known


def _decide(config: Config, work: Callable[["Decisions"], Awaitable[T]]) -> T:
    def with_decisions(client: "PrefectClient") -> Awaitable[T]:
        from editdesk.runtime.drafts.decisions import decisions_on

        return work(decisions_on(client, config, _show_event))

    return with_prefect(config.folder, with_decisions)


def _show_event(record: RunRecord, event: Event) -> None:
    if isinstance(event, Warned | Noticed):
        warn(str(event))
    elif str(event):
        tell(f"{record.site}: {event}")


def _joined(draft: str, name: str | None) -> str:
    return f"{draft}/{name}" if name else draft
