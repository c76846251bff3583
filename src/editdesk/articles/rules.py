"""The gate's rules. Each reads one article and yields what it finds; none of them changes anything."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal
from urllib.parse import unquote

from editdesk.articles.addresses import local_part, origin_of
from editdesk.articles.article import Article
from editdesk.articles.blog import Blog
from editdesk.articles.layout import Layout
from editdesk.articles.library import BOILERPLATE_LENGTH, Library, Neighbour, long_sentences
from editdesk.articles.polite import endings
from editdesk.articles.prose import OMITTED, Block
from editdesk.policy.config import Rule, Site
from editdesk.redaction import SECRET

Severity = Literal["error", "warning"]

PLAIN_SHARE = 0.10
_UNSPACED_LANGUAGES = ("ja", "zh", "th")
_SCRIPT = re.compile(
    r"<script\b|<[a-z][^<>]*(?:\son[a-z]+\s*=|\ssrcdoc\s*=|=\s*[\"']?\s*javascript:)", re.IGNORECASE
)
_MODULE = re.compile(
    r"(?:import\s*[\"'{*]|import\s[^\n]*\bfrom\s*[\"']|export\s+(?:const|let|var|function|default|class|async|\{|\*))"
)
_PLAIN_IMPORT = re.compile(r"import\s[\w\s{},*$]+\sfrom\s*[\"']([^\"']+)[\"'];?\s*")
_COMPONENT = re.compile(r"<([A-Z_$][\w.$]*|[a-z]\w*\.[\w.$]+)(?=[\s/>]|$)")


@dataclass(frozen=True)
class Fault:
    line: int
    message: str
    excerpt: str | None = None
    """By default, the line itself."""
    at_most: Severity = "error"


@dataclass(frozen=True)
class Context:
    site: Site
    library: Library
    neighbours: Mapping[Article, list[Neighbour]]

    @cached_property
    def urls(self) -> dict[str, Layout]:
        """The site's URL pattern for each language, or for all under the key ''."""
        url = self.site.gate.url
        patterns = {"": url} if isinstance(url, str) else url
        return {key: Layout(local_part(pattern), self.site.languages) for key, pattern in patterns.items()}

    @cached_property
    def origins(self) -> set[str]:
        url = self.site.gate.url
        return {origin_of(pattern) for pattern in ([url] if isinstance(url, str) else url.values())} | {""}


def front_matter(article: Article, context: Context) -> Iterator[Fault]:
    front, gate, blog = article.front, context.site.gate, context.library.blog
    keys, generator, date_key = blog.form.keys, blog.generator, blog.form.dating.key
    if front.problem:
        yield Fault(1, front.problem)
        return
    for key in gate.required if article.published else keys.required:
        is_miswritten = key not in front.entries and not generator.ignores_key_case
        # The date is stamped on delivery.
        if (is_miswritten or not front.items(key)) and (article.published or key != date_key):
            other = next(
                (name for name in front.entries if name != key and name.lower() == key.lower()), None
            )
            fix = f"Write `{other}` as `{key}`." if other else "Add it."
            yield Fault(article.line_of(key), f"`{key}` is missing or empty. {fix}")
    for key, allowed in gate.values.items():
        for item in front.items(key) if key != "category" or keys.follows_path(key) else ():
            if item not in allowed:
                yield Fault(article.line_of(key), f"`{key}` is {item!r}. Use one of: {', '.join(allowed)}.")
    for key in filter(
        keys.follows_path,
        ["category"] if article.published and generator.reads_slug else ["slug", "category"],
    ):
        by_path = getattr(article.place, key, None)
        if by_path and key in front.entries and front.text(key) != by_path:
            yield Fault(
                article.line_of(key),
                f"`{key}` is {front.text(key)!r}, but the path has {by_path!r}. Use that.",
            )
    for key, message in generator.faults(front):
        yield Fault(article.line_of(key), message)
    if article.place and not article.published:
        yield from _keeps_page_from_being_built(article, blog)


def _keeps_page_from_being_built(article: Article, blog: Blog) -> Iterator[Fault]:
    """Only a person's edit can do these."""
    front, dating = article.front, blog.form.dating
    key = blog.generator.hiding_key(front)
    # A site may choose to commit its articles unpublished.
    if key and blog.form.keys.fixed.get(key) != front.value(key):
        message = f"With `{key}` set to {front.text(key)}, no page is built. Change it in the draft."
        yield Fault(article.line_of(key), message)
    if (written := front.text(dating.key)) and not dating.is_readable(written):
        example = dating.in_format(datetime.now(UTC), dating.format).text
        message = (
            f"`{dating.key}` is {written!r}, which the blog cannot read as a date. Write it like {example}."
        )
        yield Fault(article.line_of(dating.key), message)


def length(article: Article, context: Context) -> Iterator[Fault]:
    words = " ".join(block.text for block in article.prose.blocks).replace(OMITTED, " ").split()
    if article.language.startswith(_UNSPACED_LANGUAGES):
        count, least, unit = sum(map(len, words)), context.site.gate.min_chars, "characters"
    else:
        count, least, unit = (
            sum(any(map(str.isalnum, word)) for word in words),
            context.site.gate.min_words,
            "words",
        )
    if count < least:
        yield Fault(1, f"The prose has {count:,} {unit}; it needs {least:,}. Code and URLs do not count.", "")


def polite_style(article: Article, context: Context) -> Iterator[Fault]:
    if not (context.site.gate.polite and article.language.startswith("ja")):
        return
    styled = [
        (block, *ending)
        for block in article.prose.blocks
        if block.is_paragraph
        for ending in endings(block.text)
    ]
    plain = [
        (block.line_at(block.text, offset), text) for block, offset, text, style in styled if style == "plain"
    ]
    if len(plain) > PLAIN_SHARE * len(styled):
        lines = ", ".join(map(str, list(dict.fromkeys(line for line, _ in plain))[:30]))
        message = (
            f"{len(plain)} of {len(styled)} sentences end in plain style (lines {lines}). Use です・ます."
        )
        yield Fault(plain[0][0], message, plain[0][1][-80:].replace(OMITTED, "…"))


def forbidden(article: Article, context: Context) -> Iterator[Fault]:
    for phrase in context.site.gate.forbid:
        pattern = re.compile(r"\s+".join(map(re.escape, phrase.split())) or "(?!)", re.IGNORECASE)
        for block in article.prose.blocks:
            for line in _lines_with(pattern, block, block.text):
                yield Fault(line, f"The site forbids the phrase {phrase!r}. Reword it.")


def unrendered_bold(article: Article, context: Context) -> Iterator[Fault]:
    for block in article.prose.blocks:
        if "**" in block.markup and not block.is_html:
            for line in _lines_with(re.compile(r"\*\*"), block, block.markup):
                yield Fault(
                    line,
                    "`**` will show as typed. Move brackets and punctuation outside it: 「**必須**」.",
                )


def unsupported_syntax(article: Article, context: Context) -> Iterator[Fault]:
    gate, prose = context.site.gate, article.prose
    # Until a site says where its articles go, they may end up as MDX.
    evaluated = article.mdx or "path" not in context.site.model_fields_set
    for line in prose.unclosed_fences:
        yield Fault(line, "This code fence is never closed. Close it.")
    for line in () if gate.tables else prose.tables:
        yield Fault(line, "The site does not render tables. Use a list.")
    for line, target in prose.links:
        if target.strip().lower().startswith("javascript:"):
            yield Fault(line, "A link may not run a script. Take it out.")
    for block in prose.blocks:
        starts_module = article.mdx and block.is_paragraph and block.source.startswith(("import ", "export "))
        if starts_module or _MODULE.match(block.source):
            only_imports = not _PLAIN_IMPORT.sub("", block.source)
            if not (only_imports and set(_PLAIN_IMPORT.findall(block.source)) <= set(gate.imports)):
                yield Fault(
                    block.line,
                    "MDX runs this import or export at build time. Take it out, or fence it as code.",
                )
            continue
        for line in _lines_with(_SCRIPT, block, block.markup):
            yield Fault(line, "A script may not stand in an article. Take it out, or fence it as code.")
        for found in _COMPONENT.finditer(block.markup):
            if found[1] not in gate.components:
                line = block.line_at(block.markup, found.start())
                yield Fault(
                    line, f"The site has no component `{found[1]}`. Take it out, or write it as code."
                )
        if evaluated and not gate.expressions:
            for line in _lines_with(re.compile(r"\{"), block, block.markup):
                yield Fault(
                    line,
                    "MDX runs what stands in braces at build time. Write it as code, or escape it as \\{.",
                )


def dead_link(article: Article, context: Context) -> Iterator[Fault]:
    for line, target in article.prose.links if context.urls else ():
        if origin_of(target) not in context.origins:
            continue
        places = [
            place if place.language or not language else replace(place, language=language)
            for language, layout in context.urls.items()
            if (place := layout.place(unquote(local_part(target))))
        ]
        is_known = any(context.library.is_published(p) or p.slug.lower() == article.slug for p in places)
        if places and not (is_known or context.library.blog.page_at(target)):
            yield Fault(
                line,
                f"No published article is at {target}. Link to one that exists, or drop the link.",
                target,
            )


def language_pair(article: Article, context: Context) -> Iterator[Fault]:
    group = {other.language: other for other in reversed(context.library.languages_of(article.slug))}
    present = [group[language] for language in context.site.languages if language in group]
    # A loose file's other languages could be anywhere.
    for language in context.site.languages if article.place else ():
        if language not in group:
            yield Fault(
                1, f"The article has no `{language}` version with the slug {article.slug!r}. Add it.", ""
            )
    if (
        not present
        or article.language == present[0].language
        or article.front.problem
        or present[0].front.problem
    ):
        return
    for key in context.site.gate.shared:
        if key in ("slug", "category") and not context.library.blog.form.keys.follows_path(key):
            continue
        mine, theirs = (_shared_value(one, key) for one in (article, present[0]))
        if mine != theirs:
            yield Fault(
                article.line_of(key),
                f"`{key}` is {mine!r} here and {theirs!r} in {present[0].file}. Make them agree.",
            )


def same_topic(article: Article, context: Context) -> Iterator[Fault]:
    if close := context.neighbours.get(article):
        blocks = close[0].score >= context.site.gate.block_similarity
        message = (
            f"The topic is close to {'; '.join(map(str, close))}. Give the article a subject of its own."
        )
        yield Fault(article.line_of("title"), message, at_most="error" if blocks else "warning")


def boilerplate(article: Article, context: Context) -> Iterator[Fault]:
    for block in article.prose.blocks:
        for offset, sentence in long_sentences(block.text) if len(block.text) >= BOILERPLATE_LENGTH else ():
            if (
                len(sentence) >= BOILERPLATE_LENGTH
                and (count := context.library.articles_saying(sentence)) >= 3
            ):
                message = f"This sentence stands in {count} articles. Say something particular to this one."
                yield Fault(block.line_at(block.text, offset), message, sentence)


def sources(article: Article, context: Context) -> Iterator[Fault]:
    outside = {
        target.partition("#")[0]
        for _, target in article.prose.links
        if origin_of(target) not in context.origins
    }
    if len(outside) < 2:
        yield Fault(1, f"The article links to {len(outside)} outside sources. Link at least two.", "")


def secret(article: Article, context: Context) -> Iterator[Fault]:
    """The one rule that reads code and front matter too, since that is where keys leak."""
    line, position = 1, 0
    for found in SECRET.finditer(article.text):
        line, position = line + article.text.count("\n", position, found.start()), found.start()
        is_placeholder = "EXAMPLE" in found[0] or len(set(found[0][-16:])) <= 2
        if not is_placeholder:
            yield Fault(line, "This looks like a real key. Use a placeholder such as YOUR_API_KEY.")


RULES: Mapping[Rule, Callable[[Article, Context], Iterator[Fault]]] = {
    "front-matter": front_matter,
    "length": length,
    "polite-style": polite_style,
    "forbidden": forbidden,
    "unrendered-bold": unrendered_bold,
    "unsupported-syntax": unsupported_syntax,
    "dead-link": dead_link,
    "language-pair": language_pair,
    "same-topic": same_topic,
    "boilerplate": boilerplate,
    "sources": sources,
    "secret": secret,
}


def _lines_with(pattern: re.Pattern[str], block: Block, text: str) -> Iterator[int]:
    line, position, reported = block.line, 0, 0
    for found in pattern.finditer(text):
        line, position = line + text.count("\n", position, found.start()), found.start()
        if line != reported:
            reported = line
            yield line


def _shared_value(article: Article, key: str) -> str:
    by_path = getattr(article.place, key, None) if key in ("slug", "category") else None
    return article.front.text(key) or by_path or ""
