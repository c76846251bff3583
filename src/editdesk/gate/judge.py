"""The gate: the one path by which `check`, a run and an approval judge articles."""

import asyncio
import functools
import gc
import itertools
import multiprocessing
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from editdesk.blog.article import Article
from editdesk.blog.blog import Blog
from editdesk.gate.library import Library
from editdesk.gate.rule import THE_LINE, ArticleSet, Finding, Page
from editdesk.gate.rules import command, rules
from editdesk.git.clone import Clone
from editdesk.markup.sightings import PastLimit
from editdesk.redaction import one_line

UNREADABLE = "unreadable"
"""The finding for a file that no rule can judge. It cannot be turned off."""
_WORTH_FORKING = 100
_MOST_LISTED = 100


def is_local(finding: Finding) -> bool:
    return finding.rule != UNREADABLE and rules()[finding.rule].is_local


def errors(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error"]


def listed(findings: Iterable[object]) -> tuple[str, ...]:
    """For a record, a page or a message. Only what is shown is limited, and never what is judged."""
    texts = list(map(str, findings))
    more = [f"There are {len(texts) - _MOST_LISTED} more findings."] * (len(texts) > _MOST_LISTED)
    return (*texts[:_MOST_LISTED], *more)


def rules_after_writing() -> list[str]:
    return [name for name, rule in rules().items() if not rule.before_writing]


def rules_that_block(blog: Blog) -> list[str]:
    """Of the rules for a finished article, those that give errors on this site and need no other program."""
    own = (rule for rule in rules().values() if rule.check and not rule.before_writing)
    return [rule.name for rule in own if rule.severity_on(blog.site.gate) == "error"]


def house_rules(blog: Blog, *, only_local: bool = False) -> tuple[str, ...]:
    """The gate in words, for the prompts."""
    wanted = (rule for rule in rules().values() if rule.is_local or not only_local)
    in_force = (rule for rule in wanted if rule.severity_on(blog.site.gate))
    return tuple(sentence for rule in in_force for sentence in rule.tell(blog))


async def judge(
    articles: Sequence[Article],
    library: Library,
    names: Collection[str],
    project: Path,
    clone: Clone | None,
    may_fork: bool,
) -> list[Finding]:
    """Applies the named rules. Only `articles` are judged, so the library's own errors block nothing.

    A process that is running a flow must not fork.
    """
    site = library.blog.site
    level = command.RULE.severity_on(site.gate) if site.gate.command and command.RULE.name in names else None
    # The command may be the site's build, so every rule has its say first, named or not.
    own = Judge(articles, library, {*names, *rules_after_writing()} if level else names)
    findings = own.findings_on_all_cores() if may_fork else await asyncio.to_thread(own.findings)
    faulty = {finding.file for finding in errors(findings)}
    findings = [finding for finding in findings if finding.rule in (*names, UNREADABLE)]
    # A new article is whole or nothing, so an error in one language keeps back the others.
    new_slugs = {article.slug for article in articles if article.file in faulty and not article.published}
    stopped = {article for article in articles if article.file in faulty or article.slug in new_slugs}
    passed = [article for article in articles if article not in stopped]
    if level and passed and (message := await command.run_command(site, project, passed, stopped, clone)):
        findings.append(command.failure(message, level, passed[0].file))
    return findings


class Judge:
    """The rules that need no other program."""

    def __init__(self, articles: Sequence[Article], library: Library, names: Collection[str]) -> None:
        self._together = ArticleSet(articles, library.including(articles))
        gate = library.blog.site.gate
        chosen = (rule for name, rule in rules().items() if name in names)
        self._levels = [(rule, level) for rule in chosen if (level := rule.severity_on(gate))]

    def findings(self) -> list[Finding]:
        return [finding for index in range(len(self._together.articles)) for finding in self._of(index)]

    def findings_on_all_cores(self) -> list[Finding]:
        """Forks, so that the library is shared and not copied."""
        if len(self._together.articles) < _WORTH_FORKING:
            return self.findings()
        first = self._of(0)  # This builds the library's indexes, once for all.
        gc.freeze()  # Or each fork's collector would go through the whole library again and again.
        cores = min(os.cpu_count() or 1, 8)
        forking = multiprocessing.get_context("fork")
        with ProcessPoolExecutor(cores, forking, _forked.append, (self,)) as pool:
            rest = pool.map(_judge_in_fork, range(1, len(self._together.articles)), chunksize=20)
            return [*first, *itertools.chain.from_iterable(rest)]

    def _of(self, index: int) -> list[Finding]:
        article = self._together.articles[index]
        if not (problem := article.unreadable):
            try:
                return sorted(self._findings(Page(article, self._together)), key=lambda finding: finding.line)
            except PastLimit as error:
                problem = str(error)
        return [Finding(1, problem, "", rule=UNREADABLE, file=article.file)]

    def _findings(self, page: Page) -> Iterator[Finding]:
        lines: list[str] = []
        for rule, level in self._levels:
            for found in dict.fromkeys(rule.check(page) if rule.check else ()):
                lines = lines or page.article.text.split("\n")
                line = lines[min(found.line, len(lines)) - 1]
                excerpt = _shortened((line if found.excerpt == THE_LINE else found.excerpt)[:2000], 120)
                severity = "warning" if found.severity == "warning" else level
                message = _shortened(found.message[:5000], 700)
                file = page.article.file
                yield Finding(found.line, message, excerpt, severity, found.also_on, rule.name, file)


_shortened = functools.lru_cache(maxsize=256)(one_line)
"""A file can have thousands of findings that say the same."""
_forked: list[Judge] = []


def _judge_in_fork(index: int) -> list[Finding]:
    return _forked[0]._of(index)
