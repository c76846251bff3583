"""The drafts in this machine's folder, as the commands that list them see them."""

from collections.abc import Iterable

from editdesk.cli.shared.output import warn
from editdesk.drafts.folder import Draft, Drafts
from editdesk.policy.config import Config


def open_drafts(config: Config, sites: Iterable[str]) -> list[Draft]:
    """Warns of each draft that is damaged."""
    found = []
    for site in sites:
        found += (drafts := Drafts(config, site)).open()
        for problem in drafts.problems:
            warn(problem)
    return found
