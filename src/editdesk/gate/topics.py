"""Which topic is next, and whether a proposal repeats an article."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from attrs import frozen

from editdesk.blog.layout import Place
from editdesk.errors import UsageError
from editdesk.files import read_text
from editdesk.gate.library import Library
from editdesk.gate.rules import same_topic
from editdesk.policy.handback import Proposal
from editdesk.policy.request import MAX_TOPIC
from editdesk.redaction import SECRET, one_line

PROPOSALS = 3
"""The first, and two more after a clash."""
_HEADINGS = ("topic", "topics", "title", "titles", "トピック", "テーマ", "タイトル")


@frozen
class Comparison:
    clashes: list[str]
    warnings: list[str]


def read_topics(path: Path) -> list[str]:
    """One topic a line. Blank lines, `#` comments, list bullets and a column heading are not topics."""
    topics = []
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        where = f"{path}, line {number}"
        if SECRET.search(line):
            raise UsageError(f"{where}: this looks like an API key. Take it out.")
        topic = one_line(re.sub(r"^\s*(?:[-*+]|\d{1,4}[.)])\s+", "", line.lstrip("\ufeff")), MAX_TOPIC + 1)
        if len(topic) > MAX_TOPIC:
            raise UsageError(f"{where}: a topic holds at most {MAX_TOPIC} characters. Shorten it.")
        is_heading = topic.startswith("#") or _plain(topic).rstrip(":") in _HEADINGS
        if re.search(r"\w", topic) and not is_heading:
            topics.append(topic)
    return topics


def first_unused(topics: Iterable[str], used: Iterable[str]) -> str | None:
    taken = set(map(_plain, used))
    return next((topic for topic in topics if _plain(topic) not in taken), None)


def compare(proposal: Proposal, library: Library, *, allow_similar: bool) -> Comparison:
    comparison = Comparison([], [])
    gate = library.blog.site.gate
    level = same_topic.RULE.severity_on(gate)
    if level:
        for neighbour in library.neighbours_of(proposal.title, proposal.subject, gate.least_similarity):
            may_block = level == "error" and not allow_similar
            if may_block and neighbour.is_repeated_by(proposal.title, gate.block_similarity):
                comparison.clashes.append(f"The proposal repeats {neighbour}. Propose a different subject.")
            else:
                comparison.warnings.append(f"The topic is close to {neighbour}.")
    if owner := library.owner_of(Place(proposal.slug, category=proposal.category)):
        comparison.clashes.append(f"The slug {proposal.slug!r} is taken by {owner}. Choose another.")
    return comparison


def _plain(topic: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", topic).casefold().split())
