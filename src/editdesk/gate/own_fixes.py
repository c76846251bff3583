"""The fixes that rules make themselves, where the right text is certain. They cost nothing."""

from collections import Counter
from collections.abc import Collection, Mapping

from attrs import evolve

from editdesk.blog.article import Article
from editdesk.blog.blog import Blog
from editdesk.blog.form.keys import DESCRIPTIONS
from editdesk.gate.judge import Judge
from editdesk.gate.library import Library
from editdesk.gate.passages import LONGEST, Passage, Passages, spliced
from editdesk.gate.rule import Finding
from editdesk.gate.rules import rules


def own_fixes(article: Article, blog: Blog, names: Collection[str] | None = None) -> dict[Passage, str]:
    """The new text of each passage, or of the front matter, that the rules fix. No line is added or lost."""
    names = [name for name, rule in rules().items() if rule.fix and (names is None or name in names)]
    if not (findings := _judged(article, blog, names)):
        return {}
    passages = Passages(article.file, article.text)
    fixes: dict[Passage, str] = {}
    before = _counted(findings, passages)
    for passage, name in before:
        if len(passage.text) <= LONGEST and (fix := rules()[name].fix):
            fixes[passage] = fix(fixes.get(passage, passage.text))
    if not (fixes := {passage: text for passage, text in fixes.items() if text != passage.text}):
        return {}
    # The rules have the last word on their own fixes, since those do not parse the article.
    fixed = with_fixes(article, fixes)
    after = _counted(_judged(fixed, blog, names), passages)
    helped = {passage for passage, _ in before - after} - {passage for passage, _ in after - before}
    if not _keeps_its_data(article, fixed, blog):
        helped.discard(passages.front)
    return {passage: text for passage, text in fixes.items() if passage in helped}


def with_fixes(article: Article, fixes: Mapping[Passage, str]) -> Article:
    return evolve(article, text=spliced(article.text, fixes))


def fixed_text(language: str, text: str, blog: Blog, original: str = "") -> str:
    """For a text from the agent. What it has kept of the `original` stays, since nobody asked for more."""
    fixes = own_fixes(Article(f"{language}.md", text, language, None), blog)
    kept = Passages("", original)
    owners = {passage.text for passage in (kept.front, *kept)}
    return spliced(text, {passage: new for passage, new in fixes.items() if passage.text not in owners})


def _keeps_its_data(before: Article, after: Article, blog: Blog) -> bool:
    """A value that is no sentence may name a file or a page, and so may a title."""
    old, new = before.front, after.front
    are_words = all(
        item in new.items(key) or key.lower() in ("title", *DESCRIPTIONS) or item.endswith("。")
        for key, entry in old.entries.items()
        for item in entry.items
    )
    return (
        are_words
        and not new.problem
        and not (before.published and blog.address(after) != blog.address(before))
    )


def _judged(article: Article, blog: Blog, names: Collection[str]) -> list[Finding]:
    findings = Judge([article], Library(blog, ()), names).findings()
    return [finding for finding in findings if finding.rule in names]


def _counted(findings: Collection[Finding], passages: Passages) -> Counter[tuple[Passage, str]]:
    return Counter((passages.at(finding.line) or passages.front, finding.rule) for finding in findings)
