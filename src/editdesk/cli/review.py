"""`editdesk review`."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

from cyclopts import App

from editdesk.cli.run import require_key_and_setup, show_records, watch
from editdesk.cli.shared.connection import prefect_server, with_drafts
from editdesk.cli.shared.output import show, show_diff, show_field, show_json, show_table, tell, warn
from editdesk.cli.shared.reading import with_reader
from editdesk.drafts.claims import DraftClaims
from editdesk.drafts.draft import Draft
from editdesk.drafts.folders import Folders
from editdesk.drafts.latest import find_draft, waiting_drafts, without_site
from editdesk.errors import EditdeskError, UsageError
from editdesk.events import Event, Noticed, Warned
from editdesk.gate.losses import losses
from editdesk.git.changes import diff
from editdesk.history.claims import Entry
from editdesk.history.record import RunRecord, now
from editdesk.policy.config import Config
from editdesk.policy.config_file import load_config
from editdesk.policy.request import Request
from editdesk.redaction import one_line
from editdesk.runtime.history import History

if TYPE_CHECKING:
    from editdesk.drafts.decisions import Decisions
    from editdesk.drafts.store import Drafts

T = TypeVar("T")
_NO_RECORD = "The record of its run is not here, so its claims cannot be shown."

review = App(name="review", help="List, show, approve, revise, reject or reopen drafts and held articles.")


@review.command(name="list")
def list_drafts(*sites: str, json: bool = False) -> None:
    """List the drafts and held articles that wait for a decision.

    Args:
        sites: The sites to list. Default: all.
        json: Print one object per draft and line.
    """
    config = load_config()
    folders = Folders(config)
    chosen = config.chosen(sites)
    found = _reading(config, lambda history: waiting_drafts(history, folders))
    waiting = [_checked_out(folders, d) for d in found if d.site in chosen or d.site not in config.sites]
    warn(*dict.fromkeys(folders.problems))
    for draft in waiting:
        if draft.site not in config.sites:
            warn(without_site(draft))
    if json:
        for draft in waiting:
            fields = draft.model_dump(mode="json", exclude={"texts"})
            show_json({"draft": draft.name, "folder": str(draft.folder)} | fields)
    elif waiting:
        rows = ([d.name, d.status, str(len(d.findings)), d.key, one_line(d.title)] for d in waiting)
        show_table(("draft", "status", "findings", "key", "title"), rows)
    else:
        show("Nothing waits for review.")


@review.command(name="show")
def show_draft(draft: str, name: str | None = None, /) -> None:
    """Show a draft: what needs a look, each claim with its source, and its text or its diff.

    Args:
        draft: The draft as `review list` names it, its slug, or its run's key.
        name: The slug or the key, if the first argument is a site.
    """
    config = load_config()

    async def find(history: History) -> tuple[Draft, RunRecord | None]:
        one = await find_draft(history, config, _joined(draft, name))
        return one, (await history.records_of([one.run])).get(one.run)

    found, record = _reading(config, find)
    if found.problem:
        raise UsageError(found.problem)
    found = _checked_out(Folders(config), found)
    if found.checkout and found.checkout.texts != found.texts:
        found = Folders(config).write(found)  # It has been edited on another machine.
    show(f"{found.name}: {found.status}", "bold")
    show_field("title", one_line(found.title))
    show_field("key", found.key)
    claims = DraftClaims.of(found, record) if record else DraftClaims([_NO_RECORD], [], [], [])
    for caution in claims.cautions:
        show_field("caution", caution, "yellow")
    show_claims(claims.to_check)
    for remark in claims.remarks:
        show_field("remark", remark, "yellow")
    for finding in found.findings:
        show_field("finding", finding, "red")
    if found.job == "revise":
        for loss in losses(found.changes.values()):
            show_field("look at", loss, "yellow")
    show_claims(claims.settled)
    if found.targets:
        show_field("folder", str(found.folder))
        show()
        show_diff(diff(found.changes.values()))
    if not found.targets:
        for language, path in found.paths.items():
            show(f"\n{path}", "bold")
            show(found.contents.get(language, "(missing)"))


@review.command
def approve(draft: str, name: str | None = None, /, *, json: bool = False) -> int:
    """Run the gate again on a draft as it is now, and deliver it.

    Args:
        draft: The draft as `review list` names it, its slug, or its run's key.
        name: The slug or the key, if the first argument is a site.
        json: Print the run record.
    """
    config = load_config()
    with prefect_server(config.folder) as server:
        from editdesk.flows.review import approve_flow

        [record] = watch(server, approve_flow, draft=_joined(draft, name)).values()
    show_records(config, [record], json=json)
    return record.exit_status


@review.command
def revise(draft: str, name: str | None = None, /, *, note: str, json: bool = False) -> int:
    """Send a draft back to edit, with a note and your edits so far. Its revision then waits in its place.

    Args:
        draft: The draft as `review list` names it, its slug, or its run's key.
        name: The slug or the key, if the first argument is a site.
        note: What should change. The same note resumes a revision, or reports it if it has finished.
        json: Print the run record.
    """
    config = load_config()
    named = _joined(draft, name)
    note = str(Request.of(note=note).note)  # No secret in it may become a flow's parameter.
    require_key_and_setup(config)
    asked_at = now()
    with prefect_server(config.folder) as server:
        from editdesk.flows.send_back import SAME_NOTE, revise_draft_flow

        [record] = watch(server, revise_draft_flow, draft=named, note=note).values()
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
    found = _decide(_joined(draft, name), lambda decisions, one: decisions.reject(one, reason))
    show(f"{found.name}: rejected." + f" Its files stay in {found.folder}." * bool(found.checkout))


@review.command
def reopen(draft: str, name: str | None = None, /) -> None:
    """Undo a rejection, so that the draft waits for a decision again.

    Args:
        draft: The draft's folder, as site/slug, or its run's key.
        name: The slug or the key, if the first argument is a site.
    """
    found = _decide(_joined(draft, name), lambda decisions, one: decisions.reopen(one))
    show(f"{found.name}: waits for your decision again.")


def show_claims(entries: Iterable[Entry]) -> None:
    for entry in entries:
        show_field(entry.label, f"{entry.claim.file}: {entry.text}", "yellow" * entry.needs_a_look)
        for name, text in entry.details:
            show_field(f"  {name}", text, "dim")


def _reading(config: Config, work: Callable[[History], Coroutine[Any, Any, T]]) -> T:
    try:
        return with_reader(config.folder, lambda reader: work(History(reader)))
    except UsageError:
        raise
    except EditdeskError as error:
        warn(f"This shows only what is in the drafts folder. {error}")
        return asyncio.run(work(History(None)))


def _checked_out(folders: Folders, draft: Draft) -> Draft:
    """A draft from another machine or from a backup gets a folder here."""
    try:
        return draft if draft.checkout else folders.fetch(draft)
    except (OSError, UsageError) as error:
        warn(f"{draft.name} cannot be given a folder here: {error}")
        return draft


def _decide(name: str, decide: "Callable[[Decisions, Draft], Awaitable[object]]") -> Draft:
    async def deciding(drafts: "Drafts") -> Draft:
        from editdesk.drafts.decisions import Decisions

        decisions = Decisions(drafts, _show_event)
        await decide(decisions, found := await decisions.find(name))
        return found

    return with_drafts(load_config(), deciding)


def _show_event(record: RunRecord, event: Event) -> None:
    if isinstance(event, Warned | Noticed):
        warn(str(event))
    elif str(event):
        tell(f"{record.site}: {event}")


def _joined(draft: str, name: str | None) -> str:
    return f"{draft}/{name}" if name else draft
