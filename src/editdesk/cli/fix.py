"""`editdesk fix`."""

from editdesk.cli.run import carry_out
from editdesk.policy.config_file import load_config
from editdesk.policy.request import Request, named_rules


def fix(
    site: str,
    /,
    *,
    rule: tuple[str, ...] = (),
    limit: int | None = None,
    key: str | None = None,
    draft_only: bool = False,
    json: bool = False,
) -> int:
    """Fix the passages of published articles in which the gate finds errors, in one commit.

    What code can fix costs nothing and needs no key.

    Args:
        site: The site to fix.
        rule: Fix only this rule's errors. Repeat it for more. Default: all but unsupported-syntax.
        limit: The most passages to fix. Default: all that code can fix, and 20 for the agent.
        key: Names the run. The same site and key resumes it, or reports it if it has finished.
        draft_only: Save a draft and publish nothing.
        json: Print the run record.
    """
    config = load_config()
    rules = named_rules(rule, "--rule")
    request = Request.of(job="fix", rules=rules, limit=limit, key=key, draft_only=draft_only)
    return carry_out(config, config.chosen([site]), request, json=json)
