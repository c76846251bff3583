"""The part of a run record that is needed of many runs at once: for reports, limits, topics and `status`.

It is read from the record's own JSON, and never stored. Skipping the rest of that JSON is what lets a command
go through years of runs in a moment, so there is no cache to go stale.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

import msgspec
from msgspec import Struct

from editdesk.history.record import Outcome, RunFacts, RunRecord, now
from editdesk.policy.handback import ClaimVerdict
from editdesk.policy.jobs import JobName


class _Part(Struct, frozen=True, gc=False):
    """It cannot be part of a cycle, so the garbage collector need not look at it."""


class _Base(_Part, frozen=True):
    id: str | None = None
    version: int | None = None


class _Turn(_Part, frozen=True):
    name: str
    round: int
    stop_reason: str | None = None


class _Article(_Part, frozen=True):
    title: str


class _Passage(_Part, frozen=True):
    id: str
    mended: bool


class _Claim(_Part, frozen=True):
    verdict: ClaimVerdict
    confirmed: bool | None = None
    doubt: str | None = None


class _Review(_Part, frozen=True):
    decision: Literal["approved", "rejected", "revised"]


class Outline(Struct, RunFacts, kw_only=True, gc=False):
    format: Literal[1] = 1
    key: str
    site: str
    job: JobName = "write"
    outcome: Outcome = "running"
    reason: str | None = None
    flow_run_id: str | None = None
    started_at: datetime = msgspec.field(default_factory=now)
    request: dict[str, object] = {}
    topic: str | None = None
    session_id: str | None = None
    base: _Base = _Base()
    model: str | None = None
    model_inherited: bool = True
    tools: tuple[str, ...] = ()
    mcp_servers: tuple[str, ...] = ()
    phases: tuple[_Turn, ...] = ()
    budget_usd: float | None = None
    cost_usd: float | None = None
    article: _Article | None = None
    passages: tuple[_Passage, ...] = ()
    claims: tuple[_Claim, ...] = ()
    claims_checked_by: str | None = None
    url: str | None = None
    is_live: bool | None = None
    review: _Review | None = None

    @staticmethod
    def of(record: RunRecord) -> "Outline":
        return read_outline(record.model_dump_json())


read_outline = msgspec.json.Decoder(Outline, strict=False).decode


def topics_used(runs: Sequence[Outline]) -> list[str]:
    """A failed run gives its topic back, but only once: one bad topic must not block the list for ever."""
    failures = Counter(run.topic for run in runs if run.session_id and not run.is_finished)
    return [run.topic for run in runs if run.topic and (run.is_finished or failures[run.topic] > 1)]
