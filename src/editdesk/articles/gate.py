"""The gate: runs the rules over articles and gives each fault the site's severity."""

import itertools
import multiprocessing
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

from editdesk.articles.article import Article
from editdesk.articles.blog import Blog
from editdesk.articles.library import Library
from editdesk.articles.rules import RULES, Context, Fault, Severity
from editdesk.policy.config import Gate, Rule
from editdesk.redaction import one_line

MOST_PER_RULE = 100
"""For one file. More of the same would tell nobody anything."""
_WORTH_FORKING = 100
_WARNINGS: tuple[Rule, ...] = ("boilerplate", "sources")


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    file: str
    line: int
    excerpt: str
    message: str

    def __str__(self) -> str:
        quoted = f" «{self.excerpt}»" if self.excerpt else ""
        return f"{self.file}:{self.line} [{self.rule}] {self.message}{quoted}"


def severity(gate: Gate, rule: Rule) -> Severity | None:
    chosen = gate.severity.get(rule, "warning" if rule in _WARNINGS else "error")
    return None if chosen == "off" else chosen


def errors(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error"]


class Judge:
    """Only `articles` are judged. The library is their background, so its faults block nothing."""

    def __init__(self, articles: Sequence[Article], library: Library, *, allow_similar: bool = False) -> None:
        site, library = library.blog.site, library.including(articles)
        self._articles = articles
        self._levels = {rule: level for rule in RULES if (level := severity(site.gate, rule))}
        if allow_similar and "same-topic" in self._levels:
            self._levels["same-topic"] = "warning"
        least = min(site.gate.warn_similarity, site.gate.block_similarity)
        neighbours = library.neighbours(articles, least) if "same-topic" in self._levels else {}
        self._context = Context(site, library, neighbours)

    def findings(self) -> list[Finding]:
        return [finding for index in range(len(self._articles)) for finding in self._of(index)]

    def findings_on_all_cores(self) -> list[Finding]:
        """Forks, so that the library is shared and not copied. Not for a process that is running a flow."""
        if len(self._articles) < _WORTH_FORKING:
            return self.findings()
        first = self._of(0)  # This builds the library's indexes, once for all.
        with ProcessPoolExecutor(
            min(os.cpu_count() or 1, 8), multiprocessing.get_context("fork"), _forked.append, (self,)
        ) as pool:
            rest = pool.map(_judge_in_fork, range(1, len(self._articles)), chunksize=20)
            return [*first, *itertools.chain.from_iterable(rest)]

    def _of(self, index: int) -> list[Finding]:
        article = self._articles[index]
        if article.unreadable:
            return [Finding("unreadable", "error", article.file, 1, "", article.unreadable)]
        findings = [
            _finding(article, fault, rule, level)
            for rule, level in self._levels.items()
            for fault in itertools.islice(RULES[rule](article, self._context), MOST_PER_RULE)
        ]
        article.release()
        return sorted(findings, key=lambda finding: finding.line)


_forked: list[Judge] = []


def _judge_in_fork(index: int) -> list[Finding]:
    return _forked[0]._of(index)


def house_rules(blog: Blog) -> tuple[str, ...]:
    """The gate in words, for the edit prompt: a rule that the agent is told costs less than a revision."""
    site, gate, asked = blog.site, blog.site.gate, blog.form.keys.open
    japanese = any(language.startswith("ja") for language in site.languages)
    keys = ", ".join(key for key in blog.form.keys.required if key.lower() in asked)
    shared = ", ".join(key for key in gate.shared if key.lower() in asked and key != "category")
    words: list[tuple[Rule, object, str]] = [
        ("front-matter", keys, f"The front matter has: {keys}."),
        ("language-pair", shared, f"These keys are the same in every language: {shared}."),
        (
            "length",
            japanese,
            f"Japanese has at least {gate.min_chars} characters of prose; code does not count.",
        ),
        (
            "length",
            set(site.languages) - {"ja"},
            f"Other languages have at least {gate.min_words} words of prose.",
        ),
        (
            "polite-style",
            gate.polite and japanese,
            "Japanese paragraphs end their sentences in です・ます style.",
        ),
        ("forbidden", gate.forbid, f"These phrases never appear: {', '.join(gate.forbid)}."),
        (
            "unrendered-bold",
            True,
            "Bold does not start or end on punctuation: write 「**必須**」, not **「必須」**.",
        ),
        (
            "unsupported-syntax",
            True,
            "No scripts, imports or exports. Braces and angle brackets stand only in code.",
        ),
        (
            "unsupported-syntax",
            gate.components,
            f"Only these components exist: {one_line(', '.join(gate.components), 300)}.",
        ),
        ("unsupported-syntax", not gate.tables, "No tables."),
        ("dead-link", True, "Link to an article of this site only if you know its exact address."),
        ("sources", True, "At least two outside sources are linked."),
        ("secret", True, "Nothing looks like a real key; write placeholders such as YOUR_API_KEY."),
    ]
    return tuple(text for rule, applies, text in words if applies and severity(gate, rule))


def _finding(article: Article, fault: Fault, rule: Rule, level: Severity) -> Finding:
    excerpt = (
        article.lines[min(fault.line, len(article.lines)) - 1] if fault.excerpt is None else fault.excerpt
    )
    level = "warning" if fault.at_most == "warning" else level
    return Finding(
        rule, level, article.file, fault.line, one_line(excerpt[:2000], 120), one_line(fault.message, 700)
    )
