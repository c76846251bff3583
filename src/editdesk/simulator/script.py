"""What a test or a demo can ask of the simulator: conditions, faults on calls, and mishaps in turns."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

_Ending = Literal["die", "refusal", "billing", "budget", "terminate"]
_Delay = Literal["hang", "slow", "flood"]
_Output = Literal["no_files", "bad_files", "huge_file", "flawed", "front_matter", "wrong_figure"]
_Verdict = Literal["reject", "remark", "claims"]
_Repair = Literal["missing_id", "unknown_id", "careless"]
_Call = Literal["ask", "custom_tool", "unlisted_call", "rogue_tool", "denied_tool", "mcp_auth"]

Departure = Literal[
    "tools_not_overridden",
    "system_unheeded",
    "effort_ignored",
    "budget_ignored",
    "swap_ignored",
    "swap_unheeded",
    "mounts_empty",
    "outputs_renamed",
    "message_after_idle",
    "usage_missing",
    "usage_per_turn",
]
"""A way to break what editdesk assumes. What is ignored shows in the echo; what is unheeded does not."""


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", validate_assignment=True)


class Conditions(_Strict):
    turn_seconds: float = 0.05
    cents_per_turn: int | None = 12
    """None reports no cost at all."""
    listing_lag: float = 0
    """How long a new session or other resource is missing from listings."""
    queue_lag: float = 0
    """How long a message stays queued, unlisted, with the session still idle."""
    status_lag: float = 0
    """How long the status stays `running` after the idle event."""
    file_lag: float = 0
    interrupt_lag: float = 0
    page_size: int = 1000
    stream: Literal["normal", "cut", "pings", "replay", "unknown", "broken"] = "normal"
    requests_per_minute: int | None = None
    workspace_id: str = "wrkspc_simulated"
    key_is_bound: bool = True
    """A key that is not bound to the workspace must name it in every call."""
    lists_queued: bool = False
    """Whether a listing of events ends with the messages that are still unread."""
    joins_queued: bool = True
    """Whether messages that wait together share one idle."""
    search_results: Literal["blocks", "text", "empty", "error"] = "blocks"
    snippet: str | None = None
    """What a search result quotes from its page. By default that is the first line."""
    fetch_results: Literal["document", "cut", "pdf", "empty"] = "document"
    pages: dict[str, str] = {}
    """By address, the text of a page."""
    fetches: dict[str, bool] = {}
    """Addresses that research tries to fetch beside those that it finds, each with whether it exists."""
    lifecycles: dict[str, Literal["active", "deprecated", "retired"]] = {}
    """By model id. It can add a model to the list."""
    departure: Departure | None = None


class Fault(_Strict):
    """Spoils calls to `operation` (such as `sessions.create`, or `*`) after letting `skip` of them pass."""

    operation: str = "*"
    effect: Literal["status", "drop", "hang"] = "status"
    after: bool = False
    """Whether the call takes effect first."""
    status: int = 500
    error_code: str | None = None
    retry_after: float | None = None
    skip: int = 0
    times: int = 1


class Mishap(_Strict):
    """What happens in the next `times` turns of `phase`, in sessions whose metadata holds `site`."""

    kind: _Ending | _Delay | _Output | _Verdict | _Repair | _Call
    phase: Literal["research", "edit", "verify", ""]
    """Empty for a message that asks for no file."""
    site: str | None = None
    times: int = 1
    unread: bool = False
    """For an ending: the turn ends before it reads its message, which stays queued."""
    amount: float = 1
    """Seconds for `slow`, events for `flood`."""
    text: str = "設定は**必須です。"
    """What `flawed` appends to the article or to each passage, or `front_matter` to the front matter."""
    replace: dict[str, str] = {}
    """For `careless`: what is replaced in any passage that the message lists."""
    language: str | None = None
    """The one article that gets that text. By default all of them do."""
    objection: str = "(simulated) The second section gives a figure without a source."
    """What `reject` and `remark` find."""
    claims: dict[str, dict[str, str] | None] = {}
    """By words that a sentence has, what a verdict says of it. None leaves it out."""


class Script(_Strict):
    conditions: Conditions = Conditions()
    faults: list[Fault] = []
    mishaps: list[Mishap] = []

    def fault_for(self, operation: str) -> Fault | None:
        for fault in self.faults:
            if fault.operation in ("*", operation) and fault.times > 0:
                if fault.skip == 0:
                    fault.times -= 1
                    return fault
                fault.skip -= 1
        return None

    def mishap_for(self, phase: str, metadata: dict[str, str]) -> Mishap | None:
        for mishap in self.mishaps:
            if mishap.phase == phase and mishap.times > 0 and mishap.site in (None, *metadata.values()):
                mishap.times -= 1
                return mishap
        return None
