"""The gate for a change to published articles. Only an error that the change brings counts against it."""

import asyncio
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from editdesk.articles.article import Article
from editdesk.articles.gate import MOST_PER_RULE, Finding, Judge, errors, rules_that_block
from editdesk.articles.library import Library
from editdesk.articles.passages import Passages
from editdesk.articles.rules import command, unsupported_syntax
from editdesk.articles.site_articles import SiteArticles
from editdesk.redaction import one_line

_MARKUP = re.compile(r"[<{\[].*[>})]", re.DOTALL)


def errors_in(articles: Sequence[Article], library: Library) -> list[Finding]:
    return errors(Judge(articles, library, rules_that_block(library.blog)).findings())


async def judge_change(
    collection: SiteArticles, before: Sequence[Article], after: Sequence[Article], library: Library
) -> list[Finding]:
    """A failure of the site's own command is only a warning if the command failed before the change too."""

    def compare() -> list[Finding]:
        old, new = errors_in(before, library), errors_in(after, library)
        return [f for pair in zip(before, after, strict=True) for f in brought(*pair, old, new)]

    async def complaint(articles: Sequence[Article]) -> str | None:
        return await command.run_command(site, collection.project, articles, (), collection.clone)

    site, findings = collection.site, await asyncio.to_thread(compare)
    level = command.RULE.severity_on(site.gate) if site.gate.command else None
    if findings or not level or not (message := await complaint(after)):
        return findings
    if await complaint(before):
        level, message = "warning", f"The command fails without this change too. {message}"
    return [Finding(command.RULE.name, level, after[0].file, 1, "", one_line(message, 3100))]


def brought(before: Article, after: Article, old: Sequence[Finding], new: Sequence[Finding]) -> list[Finding]:
    """Those of `new` that `old` does not account for. An old error counts as new in a rewritten passage."""
    old = [finding for finding in old if finding.file == before.file]
    known = Counter(identity for _, identity in _identities(before, old))
    # Past the most that a rule reports, an error in an untouched passage may only have come into view.
    capped = {rule for rule, count in Counter(f.rule for f in old).items() if count >= MOST_PER_RULE}
    untouched = {passage.text for passage in Passages(before.file, before.text)} if capped else set()
    found = []
    for finding, identity in _identities(after, [f for f in new if f.file == after.file]):
        known[identity] -= 1
        if known[identity] < 0 and not (finding.rule in capped and identity[-1] in untouched):
            found.append(finding)
    return found


def is_inherited(finding: Finding, old: Sequence[Finding], before: str, after: str) -> bool:
    """Whether a mended passage had this error already. Markup that the gate stops must not have changed."""
    if finding.rule == unsupported_syntax.RULE.name and _markup(before) != _markup(after):
        return False
    return any(_kind(finding) == _kind(other) for other in old)


def _identities(
    article: Article, findings: Sequence[Finding]
) -> Iterator[tuple[Finding, tuple[Hashable, str]]]:
    passages, lines = Passages(article.file, article.text if findings else ""), article.text.split("\n")
    for finding in findings:
        if finding.also_on or not finding.excerpt:
            yield finding, (_kind(finding), "")
        elif passage := passages.at(finding.line):
            yield finding, (_kind(finding), passage.text)
        else:
            yield finding, (_kind(finding), lines[min(finding.line, len(lines)) - 1])


def _kind(finding: Finding) -> Hashable:
    """Counts and line numbers in a message change with any edit."""
    is_counted = finding.also_on or not finding.excerpt
    return finding.rule, re.sub(r"\d[\d, ]*", "", finding.message) if is_counted else finding.message


def _markup(text: str) -> str:
    found = _MARKUP.search(text)
    return found[0] if found else text
