"""Finds the faulty passages of published articles, and decides which repairs are accepted."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

from editdesk.articles.article import Article
from editdesk.articles.gate import Finding, Judge, errors
from editdesk.articles.library import Library
from editdesk.articles.new_errors import brought, errors_in
from editdesk.articles.passages import LONGEST, Passage, Passages, spliced, with_findings
from editdesk.redaction import masked

_NOT_WORDS = re.compile(r"\]\([^()]*+\)|<[^<>]*+>")
_WORD = re.compile(r"[A-Za-z0-9]++|[^\W_]")
_HOST = re.compile(r"(?://|\b(?=www\.))([a-z0-9-]++(?>\.[a-z0-9-]++)++)")
_SLACK = 12
"""So many words or Japanese letters may go from any passage, since a short one can be all fault."""


def faulty_passages(library: Library, rules: Collection[str]) -> tuple[list[Passage], list[Finding]]:
    """In the order of their files, and the errors that no passage can mend."""
    articles = {article.file: article for article in library.blog.articles if article.published}
    by_file, found, left = defaultdict(list), [], []
    for finding in errors(Judge(list(articles.values()), library, rules).findings()):
        by_file[finding.file].append(finding)
    for file, findings in sorted(by_file.items()):
        passages, pairs = Passages(file, articles[file].text), []
        for finding in findings:
            concerned = [passage for passage in passages.of(finding) if len(passage.text) <= LONGEST]
            pairs += [(passage, finding.description) for passage in concerned]
            left += [] if concerned else [finding]
        found += sorted(with_findings(pairs), key=lambda passage: passage.first)
    return found, left


class Mender:
    """One file. Each repair is judged on top of those that were accepted before it."""

    def __init__(
        self, article: Article, accepted: Mapping[Passage, str], library: Library, rules: Collection[str]
    ) -> None:
        """The errors of `rules` must be gone from a mended passage."""
        self._article, self._library, self._rules = article, library, rules
        self._accepted = {passage: text for passage, text in accepted.items() if passage.file == article.file}
        self._current = replace(article, text=spliced(article.text, self._accepted))
        self._errors = errors_in([self._current], library)

    def offer(self, passage: Passage, text: str) -> str | None:
        """Accepts the repair, or says why not."""
        if objection := _beyond_a_repair(passage.text, text, self._library):
            return objection
        mended = replace(self._article, text=spliced(self._article.text, self._accepted | {passage: text}))
        found = errors_in([mended], self._library)
        earlier = (p for p in self._accepted if p.first < passage.first)
        first = passage.first + sum(self._accepted[p].count("\n") - p.text.count("\n") for p in earlier)
        lines = set(range(first, first + text.count("\n") + 1))
        for finding in (finding for finding in found if finding.rule in self._rules and finding.is_local):
            if lines & {finding.line, *finding.also_on}:
                return f"The new text still has an error: {finding.description}"
        for finding in brought(self._current, mended, self._errors, found, is_repair=True):
            return f"The new text brings another error: {finding.description}"
        self._accepted[passage], self._current, self._errors = text, mended, found
        return None


def _beyond_a_repair(old: str, new: str, library: Library) -> str | None:
    """Nobody verifies a fix, and the gate has nothing against a passage that has lost its point."""
    before, after = _word_pairs(old), _word_pairs(new)
    if not new.strip() or (before - after).total() > max(before.total() / 2, _SLACK):
        return "The new text leaves out most of the passage. Change only what the findings ask for."
    if after.total() > 2 * before.total() + 5 * _SLACK:
        return "The new text adds far more than a repair needs. Change only what the findings ask for."
    if new.count("[withheld-") > old.count("[withheld-"):
        return "The new text has a stand-in that the passage did not have."
    for host in sorted(set(_HOST.findall(new.lower())) - set(_HOST.findall(old.lower()))):
        if not library.blog.is_own(f"//{host}"):
            return f"The new text links to {host}, which the passage did not. Add no outside link."
    return None


def _word_pairs(text: str) -> Counter[tuple[str, str]]:
    """Pairs, because any two Japanese texts have many letters in common."""
    return Counter(itertools.pairwise(_WORD.findall(_NOT_WORDS.sub(" ", masked(text)).lower())))
