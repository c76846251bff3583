"""The names under which things are kept on a Prefect server. This module loads without Prefect.

Artifacts can be filtered only by key, so a key holds what is searched for. That of a record is
`run-<UTC date>-<time>-<site>-s<hash of site>-k<hash of run key>`.
"""

import re
from collections.abc import Iterator
from datetime import UTC, date, timedelta

from editdesk.files import digest
from editdesk.history.record import RunRecord

RECORD_TYPE = "run-record"
WAITING_TYPE, DECIDED_TYPE = "draft-copy", "draft-decided"
DRAFT_PREFIXES = {WAITING_TYPE: "draft-", DECIDED_TYPE: "decided-"}
"""Decided drafts are kept apart, so that listing those that wait takes no longer as a project ages."""
LOCK_PREFIX = "editdesk-"
ALL_SITES_FLOW = "editdesk-all"
NOT_STARTED = "failed: "
"""Begins the message of a flow run that failed before any site had a record."""
SCHEDULE_SLUG = "sites-toml"
STAMP = "-at-"


def record_key(record: RunRecord) -> str:
    moment = record.started_at.astimezone(UTC)
    return f"run-{moment:%Y-%m-%d-%H%M%S}-{run_part(*record.run)}"


def draft_keys(site: str, key: str) -> dict[str, str]:
    """By the artifact's type."""
    return {kind: prefix + run_part(site, key) for kind, prefix in DRAFT_PREFIXES.items()}


def run_part(site: str, key: str) -> str:
    """The end of an artifact's key, which names one run."""
    return f"{site_name(site)}{site_part(site)}{key_part(key)}"


def site_name(site: str) -> str:
    return re.sub(r"[^a-z0-9]", "-", site.lower())


def site_part(site: str) -> str:
    return f"-s{digest(site)[:8]}"


def key_part(key: str) -> str:
    return f"-k{digest(key)}"


def schedule_stamp(description: str) -> str:
    """The end of a deployment's version. It tells later which schedule sites.toml had when it was applied."""
    return f"{STAMP}{digest(description)[:8]}"


def cron_in_words(cron: str | None, timezone: str | None) -> str:
    return f"`{cron}` ({timezone or 'UTC'})" if cron else "no schedule"


def date_prefixes(since: date, until: date) -> Iterator[str]:
    """The fewest key prefixes (years, months and days) that cover the range exactly."""
    day = max(since, date(2000, 1, 1))
    while day <= until:
        next_year = date(day.year + 1, 1, 1)
        next_month = (day.replace(day=28) + timedelta(days=4)).replace(day=1)
        if (day.month, day.day) == (1, 1) and (next_year - until).days <= 1:
            yield f"run-{day:%Y-}"
            day = next_year
        elif day.day == 1 and (next_month - until).days <= 1:
            yield f"run-{day:%Y-%m-}"
            day = next_month
        else:
            yield f"run-{day:%Y-%m-%d-}"
            day += timedelta(days=1)
