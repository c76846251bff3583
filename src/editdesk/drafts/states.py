"""The states of a draft, and all that may happen to it in each."""

from typing import Literal

Status = Literal["drafted", "held", "approved", "published", "rejected", "replaced"]
Action = Literal["edit", "approve", "publish", "reject", "replace", "reopen"]

OPEN = ("drafted", "held")
"""A draft in these states waits for a decision. It is held if it has findings."""

_WHILE_OPEN: dict[Action, Status] = {
    "edit": "drafted",
    "approve": "approved",
    "publish": "published",
    "reject": "rejected",
    "replace": "replaced",
}
TRANSITIONS: dict[Status, dict[Action, Status]] = {
    "drafted": _WHILE_OPEN,
    "held": _WHILE_OPEN,
    # Only a site with no repository has this state.
    "approved": {"reject": "rejected", "reopen": "drafted"},
    "rejected": {"reject": "rejected", "reopen": "drafted"},
    "replaced": {"reopen": "drafted"},
    "published": {},
}

DECIDED: dict[str, Status] = {"approved": "approved", "rejected": "rejected", "revised": "replaced"}
"""The state that each decision leads to, short of a commit."""

_UNDO = "To undo that, use `editdesk review reopen {name}`."
REFUSALS: dict[Status, str] = {
    "drafted": "{name} waits for a decision already.",
    "held": "{name} waits for a decision already.",
    "approved": f"{{name}} was approved. {_UNDO}",
    "rejected": f"{{name}} was rejected. {_UNDO}",
    "replaced": f"{{name}} was replaced by its revision, which `editdesk status` shows. {_UNDO}",
    "published": "{name} is published already. Use `editdesk revise` to change it, or `git revert`.",
}
