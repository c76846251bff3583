"""`editdesk revise`."""

from editdesk.cli.run import carry_out
from editdesk.policy.config_file import load_config
from editdesk.policy.request import Request


def revise(
    site: str,
    slug: str,
    /,
    *,
    note: str,
    key: str | None = None,
    draft_only: bool = False,
    json: bool = False,
) -> int:
    """Update a published article in all its languages.

    Args:
        site: The site that has the article.
        slug: The article's slug, or its path in the repository.
        note: What should change.
        key: Names the run. The same site and key resumes it, or reports it if it has finished.
        draft_only: Save a draft and publish nothing.
        json: Print the run record.
    """
    config = load_config()
    request = Request.of(job="revise", slug=slug, note=note, key=key, draft_only=draft_only)
    return carry_out(config, config.chosen([site]), request, json=json)
