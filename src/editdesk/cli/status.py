"""`editdesk status`."""

from collections.abc import Sequence
from typing import Any

from editdesk.cli.shared.output import show, show_json, warn
from editdesk.cli.shared.reading import with_reader
from editdesk.deployments.server.location import running_address
from editdesk.deployments.server.settings import prepare_prefect
from editdesk.drafts.folders import Folders
from editdesk.drafts.latest import without_site
from editdesk.history.summary import command_of, dollars
from editdesk.policy.config import Config
from editdesk.policy.config_file import config_option, load_config
from editdesk.redaction import one_line
from editdesk.runtime.overview import Entry, Overview, overview

Status = dict[str, Any]
"""As --json prints it."""

_MOST_SHOWN = 8
_RUN_FIELDS = ("key", "site", "job", "outcome")
_LIMITS = {"today": "usd_per_day", "month": "usd_per_month"}


def status(*, json: bool = False) -> None:
    """Show what waits for you, what is running, what failed, what was spent and what comes next.

    Args:
        json: Print all of it as one object.
    """
    config = load_config()
    prepare_prefect()
    is_served = bool(running_address(config.folder))
    folders = Folders(config)
    found = with_reader(config.folder, lambda reader: overview(reader, config, folders))
    lost = (without_site(draft) for draft in found.waiting if draft.site not in config.sites)
    warn(*dict.fromkeys([*folders.problems, *lost]))
    whole = _as_json(config, found)
    return show_json(whole) if json else _show(config, found, whole, is_served=is_served)


def _as_json(config: Config, found: Overview) -> Status:
    def described(entry: Entry) -> dict[str, Any]:
        return {name: getattr(entry.record, name) for name in _RUN_FIELDS} | {"reason": entry.reason}

    spending = found.spending
    option = config_option(config)
    return {
        "waiting": [
            {"draft": one.name} | one.model_dump(include={"title", "site", "key", "job", "status"})
            for one in found.waiting
        ],
        "running": [described(entry) for entry in found.running],
        "failed": [described(e) | {"command": command_of(e.record) + option} for e in found.failed],
        "spent": {name: spending.spent_cents[limit] / 100 for name, limit in _LIMITS.items()},
        "reserved": {name: spending.reserved_cents(limit) / 100 for name, limit in _LIMITS.items()},
        "limits": {name: getattr(config.limits, limit) for name, limit in _LIMITS.items()},
        "next": [{"site": run.site, "at": run.at.isoformat()} for run in found.coming if run.at],
    }


def _show(config: Config, found: Overview, whole: Status, *, is_served: bool) -> None:
    waiting = [
        f"{w['draft']}  {one_line(w['title'], 80)}{' (held)' * (w['status'] == 'held')}"
        for w in whole["waiting"]
    ]
    _section("Waiting for you", waiting)
    if waiting:
        show(
            f"  Decide in Prefect's UI, or begin with: editdesk review show DRAFT{config_option(config)}",
            "dim",
        )
    _section("Running", [f"{run['site']}  {run['key']}  {run['reason']}" for run in whole["running"]])
    failed = [f"{f['site']}  {one_line(f['reason'], 400)}\n    {f['command']}" for f in whole["failed"]]
    _section("Failed", failed, "red")
    _section("Spent", [_spent(whole, "today", "today"), _spent(whole, "month", "this month")])
    soonest = sorted(found.coming, key=lambda run: (run.at is None, run.at))
    _section("Next runs", [f"{run.site}  {run}" for run in soonest])
    if whole["next"] and not is_served:
        show("  None of these starts until `editdesk serve` is running.", "yellow")


def _section(heading: str, lines: Sequence[str], style: str = "") -> None:
    show(heading if lines else f"{heading}: nothing", "bold")
    for line in lines[:_MOST_SHOWN]:
        show(f"  {line}", style)
    if more := lines[_MOST_SHOWN:]:
        show(f"  There are {len(more)} more, which --json lists.", "dim")


def _spent(whole: Status, period: str, words: str) -> str:
    limit, reserved = whole["limits"][period], whole["reserved"][period]
    against = f"of {dollars(limit)} {words}" if limit else f"{words}, with no limit"
    more = f"; {dollars(reserved)} more is reserved" if reserved else ""
    return f"{dollars(whole['spent'][period])} {against}{more}"
