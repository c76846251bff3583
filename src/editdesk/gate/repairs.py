"""Finds the faulty passages of published articles, and decides which repairs are accepted."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from attrs import Factory, define, evolve

from editdesk.blog.article import Article
from editdesk.blog.blog import Blog
from editdesk.gate.citations import cited_by
from editdesk.gate.judge import Judge, errors, is_local, rules_that_block
from editdesk.gate.library import Library
from editdesk.gate.new_errors import brought, errors_in
from editdesk.gate.own_fixes import own_fixes, with_fixes
from editdesk.gate.passages import Passage, Passages, overreach, place_findings
from editdesk.gate.rule import Finding
from editdesk.gate.rules import rules as all_rules
from editdesk.gate.rules import unsupported_syntax
from editdesk.links import addresses_in

_BARE_HOST = re.compile(r"\bwww\.[a-z0-9-]++(?>\.[a-z0-9-]++)++", re.IGNORECASE)


@define
class FaultyPassages:
    """In the order of their files."""

    by_code: dict[Passage, str] = Factory(dict)
    """The new texts that the rules' own fixes give."""
    for_agent: list[Passage] = Factory(list)
    """What is still wrong after those. Each has the id of the published passage, and the text so far."""
    beyond_repair: list[Finding] = Factory(list)


def rules_to_fix(blog: Blog, named: Sequence[str]) -> tuple[str, ...]:
    """Markup in a published article is the owner's own, so it is taken on only if its rule is named."""
    blocking = [name for name in rules_that_block(blog) if not all_rules()[name].needs_research]
    wanted = named or [name for name in blocking if name != unsupported_syntax.RULE.name]
    return tuple(name for name in wanted if name in blocking)


def faulty_passages(library: Library, rules: Collection[str]) -> FaultyPassages:
    articles = {article.file: article for article in library.blog.articles if article.published}
    found = _by_file(errors(Judge(list(articles.values()), library, rules).findings()))
    fixes = {file: one for file in found if (one := own_fixes(articles[file], library.blog, rules))}
    fixed = {file: with_fixes(articles[file], one) for file, one in fixes.items()}
    before = _by_file(errors_in([articles[file] for file in fixed], library))
    after = _by_file(errors_in(list(fixed.values()), library))
    faulty = FaultyPassages()
    for file, findings in sorted(found.items()):
        article = current = articles[file]
        if file in fixed and not brought(article, fixed[file], before[file], after[file], is_repair=True):
            current = fixed[file]
            findings = [finding for finding in after[file] if finding.rule in rules]
            faulty.by_code |= fixes[file]
        placed, unplaced = place_findings(Passages(file, article.text, current.text), findings, library.blog)
        faulty.for_agent += placed
        faulty.beyond_repair += unplaced
    return faulty


def _by_file(findings: Iterable[Finding]) -> dict[str, list[Finding]]:
    found = defaultdict(list)
    for finding in findings:
        found[finding.file].append(finding)
    return found


class FileRepairs:
    """One file. Each repair is judged on top of those that were accepted before it."""

    def __init__(
        self, article: Article, accepted: Mapping[Passage, str], library: Library, rules: Collection[str]
    ) -> None:
        """The errors of `rules` must be gone from a repaired passage."""
        self._article = article
        self._library = library
        self._rules = rules
        self._accepted = {passage: text for passage, text in accepted.items() if passage.file == article.file}
        self._current = with_fixes(article, self._accepted)
        self._errors = errors_in([self._current], library)

    def offer(self, passage: Passage, text: str) -> str | None:
        """Accepts the repair, or says why not."""
        if not text.strip():
            return "The new text is empty, and a fix removes no passage."
        if objection := overreach(passage, text) or self._new_link(passage, text):
            return objection
        repaired = with_fixes(self._article, self._accepted | {passage: text})
        found = errors_in([repaired], self._library)
        earlier = (p for p in self._accepted if p.first < passage.first)
        first = passage.first + sum(self._accepted[p].count("\n") - p.text.count("\n") for p in earlier)
        lines = set(range(first, first + text.count("\n") + 1))
        for finding in found:
            if finding.rule in self._rules and is_local(finding) and lines & {finding.line, *finding.also_on}:
                return f"The new text still has an error: {finding.description}"
        for finding in brought(self._current, repaired, self._errors, found, is_repair=True):
            return f"The new text brings another error: {finding.description}"
        self._accepted[passage], self._current, self._errors = text, repaired, found
        return None

    def _new_link(self, passage: Passage, text: str) -> str | None:
        """A fix does no research, so it may link only to what the passage or the owner's note has."""
        given = "\n".join([passage.text, *passage.findings * (passage.leeways is None)])
        known = addresses_in(given)
        after = evolve(self._article, text=text.lstrip())
        cited = (
            c.written for c in cited_by([after], self._library.blog, images=True) if not c.is_among(known)
        )
        for address in (*cited, *(host for host in _BARE_HOST.findall(text) if host not in given)):
            return f"The new text links to {address}, which the passage did not. Add no outside link."
        return None
