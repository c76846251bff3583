"""The run record: the one model behind the Prefect artifact, the CLI's output and the reports."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from editdesk.policy.handback import ClaimVerdict
from editdesk.policy.jobs import JobName
from editdesk.policy.values import Value

RunName = tuple[str, str]
"""The site and the key of a run."""

Outcome = Literal[
    "drafted", "published", "held", "skipped", "refused", "over_budget", "failed", "cancelled", "running"
]


def now() -> datetime:
    return datetime.now(UTC)


class _Stored(Value, BaseModel):  # Ruff knows a model only by this base.
    # Fields from a later release survive a rewrite by this one.
    model_config = ConfigDict(extra="allow")


class BaseReference(_Stored):
    id: str | None = None
    version: int | None = None
    previous_version: int | None = None
    """Set when the site's previous run had another version."""


class TurnRecord(_Stored):
    """One message of one phase, and what came of it."""

    name: str
    turn: int
    round: int
    session_id: str
    model: str | None = None
    tools: list[str]
    mcp_servers: list[str]
    started_at: datetime
    ended_at: datetime | None = None
    stop_reason: str | None = None
    problem: str | None = None
    tool_calls: dict[str, int] = {}
    denied_calls: dict[str, int] = {}
    tokens: dict[str, int] = {}
    cost_usd: float | None = None


class ArticleRecord(_Stored):
    title: str
    slug: str
    category: str


class PassageRecord(_Stored):
    """A passage that a fix took on."""

    id: str
    file: str
    line: int
    mended: bool
    by_code: bool = False
    """Whether a rule's own fix changed it."""


class Claim(_Stored):
    """A sentence that verify has judged, and what code has made of that."""

    id: str
    file: str
    text: str
    verdict: ClaimVerdict
    url: str | None = None
    quote: str | None = None
    confirmed: bool | None = None
    """True if code found the quotation, false if it is absent, and None if code cannot tell."""
    why: str | None = None
    doubt: str | None = None
    """Why a person must check it before the article is published."""


class Review(_Stored):
    decision: Literal["approved", "rejected", "revised"]
    at: datetime = Field(default_factory=now)
    note: str | None = None


class RunFacts:
    """What follows from the fields that a record and its outline both have."""

    __slots__ = ()
    if TYPE_CHECKING:
        site: str
        key: str
        outcome: Outcome
        session_id: str | None
        budget_usd: float | None
        cost_usd: float | None
        review: Any
        phases: Any

    @property
    def run(self) -> RunName:
        return self.site, self.key

    @property
    def standing(self) -> str:
        """The outcome, or the decision that a person has made on the draft since."""
        return self.review.decision if self.review and self.outcome != "published" else self.outcome

    @property
    def is_finished(self) -> bool:
        """Whether the same key would only report this run. One skipped before it began can still be run."""
        was_tried = self.outcome == "skipped" and bool(self.session_id)
        return was_tried or self.outcome in ("drafted", "published", "held")

    @property
    def is_published(self) -> bool:
        return self.outcome == "published"

    @property
    def has_failed(self) -> bool:
        return self.outcome in ("failed", "over_budget", "refused")

    @property
    def retries(self) -> int:
        return len(self.phases) - len({(turn.name, turn.round) for turn in self.phases})

    @property
    def exposure_usd(self) -> float:
        """What counts against the daily and monthly limits: the budget, until the cost is final and known."""
        if self.outcome == "running" or self.cost_usd is None:
            return max(self.budget_usd or 0, self.cost_usd or 0)
        return self.cost_usd


class RunRecord(_Stored, RunFacts):
    format: Literal[1] = 1
    key: str
    site: str
    job: JobName = "write"
    outcome: Outcome = "running"
    reason: str | None = None
    flow_run_id: str | None = None
    attempts: int = 1
    started_at: datetime = Field(default_factory=now)
    updated_at: datetime = Field(default_factory=now)
    ended_at: datetime | None = None
    request: dict[str, object] = {}
    topic: str | None = None
    session_id: str | None = None
    session_ids: list[str] = []
    workspace_id: str | None = None
    base: BaseReference = BaseReference()
    overrides: list[str] = []
    model: str | None = None
    model_inherited: bool = True
    tools: list[str] = []
    mcp_servers: list[str] = []
    skills: list[str] = []
    diffs: dict[str, list[str]] = {}
    warnings: list[str] = []
    violations: list[str] = []
    phases: list[TurnRecord] = []
    budget_usd: float | None = None
    cost_usd: float | None = None
    article: ArticleRecord | None = None
    passages: list[PassageRecord] = []
    sources: list[str] = []
    sources_seen: list[str] | None = None
    """Those that research found or opened. None if the run kept no account of that."""
    claims: list[Claim] = []
    claims_checked_by: Literal["code", "verify"] | None = None
    """`verify` if the service's events showed no page's text. None if no verdict has judged claims."""
    remarks: list[str] = []
    findings: list[str] = []
    outputs: list[str] = []
    commit: str | None = None
    branch: str | None = None
    url: str | None = None
    is_live: bool | None = None
    """Whether the address answered after the push. None unless that was tried."""
    review: Review | None = None

    @property
    def awaits_review(self) -> bool:
        return self.outcome in ("drafted", "held") and bool(self.outputs) and self.review is None

    @property
    def is_on_own_branch(self) -> bool:
        """Whether its commit is on a branch of its own, which a person must merge."""
        return (self.branch or "").startswith(f"editdesk/{self.site}/")

    @property
    def exit_status(self) -> int:
        return {"drafted": 0, "published": 0, "skipped": 0, "refused": 2}.get(self.outcome, 1)
