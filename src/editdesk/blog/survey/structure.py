"""The first step of a survey: the languages, and where each one's articles go."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from attrs import frozen

from editdesk.blog.article import Article
from editdesk.blog.blog import clues_of
from editdesk.blog.generators import Generator, choose_generator, is_settings_file
from editdesk.blog.survey.languages import language_by_script, language_named
from editdesk.blog.survey.paths import Shape, main_collection, may_be_article, newest_pattern
from editdesk.errors import UsageError
from editdesk.git.clone import Clone
from editdesk.redaction import one_line

MOST_FILES = 50_000
_MOST_LANGUAGES = 20
_NEWEST = 20


@frozen
class Structure:
    languages: list[str]
    language_evidence: str
    path: str | dict[str, str]
    size: int
    """The number of files in the collection, in these languages."""
    other_collections: Counter[str]


async def structure(clone: Clone) -> Structure:
    where = f"{clone.site}: {one_line(clone.url)}"
    paths = await clone.paths()
    if not paths:
        raise UsageError(f"{where} is empty. Push the blog to it first, or write the site's table by hand.")
    candidates = list(filter(may_be_article, paths))
    if len(candidates) > MOST_FILES:
        raise UsageError(
            f"{where} has more than {MOST_FILES:,} Markdown files. Write the site's table by hand."
        )
    contents = await clone.read([*candidates, *filter(is_settings_file, paths)])
    read = (Article.from_bytes(path, contents[path], None, published=True) for path in candidates)
    articles = [article for article in read if article.title]
    if not articles:
        raise UsageError(
            f"{where} has no articles on the branch {clone.branch}: no Markdown file has a title in its "
            "front matter. Check --repo, or write the site's table by hand."
        )
    shapes, others = main_collection(articles)
    clues = clues_of(shapes[0].article.file, [shape.article for shape in shapes], paths, contents)
    generator = choose_generator(None, clues)
    by_language, evidence = _by_language(shapes, generator)
    languages, rare = _current_languages(shapes, by_language, generator)
    if rare:
        evidence += f"; left out, since few new articles have them: {', '.join(rare)}"
    path = generator.fixed_path or _path({language: by_language[language] for language in languages})
    return Structure(languages, evidence, path, sum(len(by_language[name]) for name in languages), others)


def _by_language(shapes: Sequence[Shape], generator: Generator) -> tuple[dict[str, list[Shape]], str]:
    unmarked = [shape.article for shape in shapes if not shape.marker][:_NEWEST]
    stated = Counter(language_named(article.front.text("lang")) for article in unmarked)
    guesses = [
        (language_by_script(article.body for article in unmarked), "the script of the newest articles"),
        (next(filter(None, stated), None), "the articles' `lang`"),
        (_stated_language(generator), f"{generator.name.title()}'s settings"),
        ("en", "a guess, since nothing names the language"),
    ]
    language, evidence = next((language, evidence) for language, evidence in guesses if language)
    by_language = defaultdict(list)
    for shape in shapes:
        by_language[language_named(shape.marker or "") or language].append(shape)
    if any(shape.marker for shape in shapes):
        evidence = ", ".join(f"{len(found)} files in {name}" for name, found in by_language.items())
    return by_language, evidence


def _stated_language(generator: Generator) -> str | None:
    return language_named(str(generator.language or "").lower()[:2])


def _current_languages(
    shapes: Sequence[Shape], by_language: dict[str, list[Shape]], generator: Generator
) -> tuple[list[str], list[str]]:
    """Each language is paid for in every article, so one that the blog has given up is left out."""
    newest = {shape.article for shape in shapes[: _NEWEST * len(by_language)]}
    counts = {name: sum(shape.article in newest for shape in found) for name, found in by_language.items()}
    first = (_stated_language(generator), "ja", "en")
    ranked = sorted(
        counts, key=lambda code: (code != first[0], -counts[code], code not in first, code != "ja")
    )
    current = [name for name in ranked if counts[name] * 2 >= max(counts.values())][:_MOST_LANGUAGES]
    return current, [name for name in ranked if name not in current]


def _path(by_language: dict[str, list[Shape]]) -> str | dict[str, str]:
    patterns = {}
    literal = {}
    for language, shapes in by_language.items():
        patterns[language] = pattern = newest_pattern(shapes)
        marker = next(shape.marker for shape in shapes if shape.pattern == pattern)
        literal[language] = pattern.replace("{lang}", marker or "")
    shared = next(iter(patterns.values()))
    if all(shared.replace("{lang}", language) == pattern for language, pattern in literal.items()):
        return shared
    return literal if len(literal) > 1 else next(iter(literal.values()))
