"""The gate for a change to published articles. Only an error that the change brings counts against it."""

import asyncio
import functools
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from editdesk.blog.article import Article
from editdesk.gate.judge import UNREADABLE, Judge, errors, is_local, rules_that_block
from editdesk.gate.library import Library
from editdesk.gate.passages import Passages
from editdesk.gate.rule import Finding
from editdesk.gate.rules import command, length, unsupported_syntax
from editdesk.git.clone import Clone
from editdesk.markup.pieces import markup_in


def errors_in(articles: Sequence[Article], library: Library) -> list[Finding]:
    return errors(Judge(articles, library, rules_that_block(library.blog)).findings())


async def judge_change(
    before: Sequence[Article],
    after: Sequence[Article],
    library: Library,
    project: Path,
    clone: Clone | None,
    *,
    is_repair: bool = False,
) -> list[Finding]:
    """A failure of the site's own command is only a warning if the command failed before the change too."""

    def compare() -> list[Finding]:
        old, new = errors_in(before, library), errors_in(after, library)
        return [f for pair in zip(before, after, strict=True) for f in brought(*pair, old, new, is_repair)]

    async def complaint(articles: Sequence[Article]) -> str | None:
        return await command.run_command(site, project, articles, (), clone)

    site, findings = library.blog.site, await asyncio.to_thread(compare)
    level = command.RULE.severity_on(site.gate) if site.gate.command else None
    if findings or not level or not (message := await complaint(after)):
        return findings
    earlier = None if command.is_timeout(message) else await complaint(before)
    if earlier and not command.is_timeout(earlier):
        level, message = "warning", f"The command fails without this change too. {message}"
    return [command.failure(message, level, after[0].file)]


def brought(
    before: Article, after: Article, old: Sequence[Finding], new: Sequence[Finding], is_repair: bool
) -> list[Finding]:
    """Those of `new` that `old` does not account for.

    A passage that was only repaired may keep the errors that it had, and one that was written again may not.
    The owner's own markup may stay in either, provided that it is as it was. A file that no rule could
    read is never excused, since nothing in it has been judged.
    """
    old, new = ([finding for finding in found if finding.file == before.file] for found in (old, new))
    # A repair cannot take much away, and an article that is a letter short is better than one that is wrong.
    new = [finding for finding in new if not (is_repair and finding.rule == length.RULE.name)]
    if not new:
        return []
    was, now = Passages(before.file, before.text), Passages(after.file, after.text)
    untouched = {passage.text for passage in was} & {passage.text for passage in now}

    @functools.cache
    def own_markup(text: str) -> str:
        return "".join(markup_in(text)) or text

    def identity(finding: Finding, article: Article, passages: Passages) -> tuple[str, str, str]:
        if finding.also_on or not finding.excerpt:
            # The counts and line numbers in such a message change with any edit.
            return finding.rule, re.sub(r"\d[\d, ]*", "", finding.message), ""
        passage = passages.at(finding.line) if is_local(finding) else None
        text = passage.text if passage else "".join(article.text.split("\n")[finding.line - 1 : finding.line])
        if passage and text not in untouched and finding.rule == unsupported_syntax.RULE.name:
            text = own_markup(text)
        elif passage and text not in untouched and is_repair:
            text = ""
        return finding.rule, finding.message, text

    known = Counter(identity(finding, before, was) for finding in old)
    found = []
    for finding in new:
        known[mark := identity(finding, after, now)] -= 1
        if known[mark] < 0 or finding.rule == UNREADABLE:
            found.append(finding)
    return found
