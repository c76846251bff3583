"""Which of a repository's files are the blog's articles, and the pattern of their paths."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime

from attrs import evolve, frozen

from editdesk.blog.article import Article
from editdesk.blog.conventions import commonest
from editdesk.blog.form.dates import read_date
from editdesk.blog.generators import MARKDOWN_SUFFIXES
from editdesk.blog.survey.languages import language_named

_NEVER_ARTICLES = re.compile(
    r"(?:^|/)(?:\.[^/]*|node_modules|vendor|themes|archetypes|scaffolds|_?drafts|_site|_includes|_layouts|"
    r"_?templates|fixtures|__\w+__)/|(?:^|/)(?:_[^/]*|(?:readme|changelog|license|contributing)\.[^/]*)$|[{}\\]",
    re.IGNORECASE,
)
_COLLECTIONS = re.compile(r"_?(?:posts?|blogs?|articles?|entry|entries|writings?|essays|news)", re.IGNORECASE)
_BUNDLE_NAMES = ("index", "page", "+page", "{lang}")
_DATED_NAMES = {r"\d{4}-\d\d?-\d\d?": "{date}", r"(?:19|20)\d{6}": "{year}{month}{day}"}
_DATED_FOLDERS = _DATED_NAMES | {r"(?:19|20)\d\d": "{year}", r"\d{4}-\d\d": "{year}-{month}"}
_NEWEST = 10


@frozen
class Shape:
    """An article's path, with placeholders for the parts that vary."""

    article: Article
    folders: tuple[str, ...]
    name: str
    """With the folder of a page bundle."""
    marker: str | None
    """What stands for `{lang}` in this path."""
    moment: datetime | None

    @property
    def pattern(self) -> str:
        return "/".join([*self.folders, self.name])

    @property
    def literals(self) -> tuple[str, ...]:
        return tuple(folder for folder in self.folders if "{" not in folder)


def may_be_article(path: str) -> bool:
    return path.endswith(MARKDOWN_SUFFIXES) and not _NEVER_ARTICLES.search(path)


def main_collection(articles: Sequence[Article]) -> tuple[list[Shape], Counter[str]]:
    """The blog's own articles, newest first, and the sizes of the other collections by folder."""
    markers = _markers(articles)
    shapes = _with_category_above([_shape(article, markers) for article in articles])
    subfolders = defaultdict(set)
    for literals in {shape.literals for shape in shapes if shape.literals}:
        subfolders[literals[:-1]].add(literals[-1])
    collections = defaultdict(list)
    for shape in shapes:
        collections[_collection(shape, subfolders)].append(shape)

    def weight(key: tuple[str, ...]) -> float:
        named = 3 if any(map(_COLLECTIONS.fullmatch, key)) else 1
        return named * sum(1 if shape.moment else 0.1 for shape in collections[key])

    main = max(collections, key=weight)
    others = Counter({"/".join(key) or ".": len(found) for key, found in collections.items() if key != main})
    chosen = [_with_category(shape, len(main)) for shape in collections[main]]
    return sorted(chosen, key=lambda shape: shape.moment or datetime.min, reverse=True), others


def newest_pattern(shapes: Sequence[Shape]) -> str:
    """A blog that has changed its ways goes on in the new one."""
    dated = [shape for shape in shapes if shape.moment]
    return commonest(shape.pattern for shape in (dated[:_NEWEST] if len(dated) * 2 > len(shapes) else shapes))


def _markers(articles: Sequence[Article]) -> set[str]:
    """A folder such as `it` or `id` may be a subject, so codes count only in company or on translations."""
    files = [re.split(r"[/.]", article.file) for article in articles]
    codes = {part for parts in files for part in parts if language_named(part)}
    originals = Counter(tuple(part for part in parts if part not in codes) for parts in files)
    coded = (parts for parts in files if codes.intersection(parts))
    is_translated = any(originals[tuple(p for p in parts if p not in codes)] > 1 for parts in coded)
    in_company = len(codes) > 2 or {language_named(code) for code in codes} & {"en", "ja"}
    return codes if is_translated or in_company else set()


def _with_category_above(shapes: list[Shape]) -> list[Shape]:
    """In `tea/_posts/` and `coffee/_posts/`, the category stands above the folder of posts."""
    above = {s.folders[:-1] for s in shapes if s.folders[-1:] == ("_posts",) and s.folders[:-1]}
    if len(above) < 2 or len({folders[:-1] for folders in above}) > 1 or any("{" in f[-1] for f in above):
        return shapes
    general = (*next(iter(above))[:-1], "{category}", "_posts")
    return [
        evolve(s, folders=general) if s.folders[:-1] in above and "_posts" in s.folders else s for s in shapes
    ]


def _shape(article: Article, markers: set[str]) -> Shape:
    *folders, file = article.file.split("/")
    stem, _, suffix = file.rpartition(".")
    before, dot, last = stem.rpartition(".")
    marker = None
    ending = f".{suffix}"
    if dot and last in markers:
        marker = last
        stem = before
        ending = f".{{lang}}{ending}"
    elif stem in markers and folders:
        marker = stem
        stem = "{lang}"
    elif marker := next((folder for folder in folders if folder in markers), None):
        folders[folders.index(marker)] = "{lang}"
    if stem in _BUNDLE_NAMES and folders and folders[-1] != "{lang}":
        stem, ending = folders.pop(), f"/{stem}{ending}"
    name = "{slug}"
    for expression, placeholder in _DATED_NAMES.items():
        if found := re.match(f"{expression}([-_]).", stem):
            name = f"{placeholder}{found[1]}{{slug}}"
    return Shape(article, _with_dates(folders), name + ending, marker, _moment(article))


def _with_dates(folders: list[str]) -> tuple[str, ...]:
    replaced: list[str] = []
    for folder in folders:
        follows = {"{year}": "{month}", "{month}": "{day}"}.get(replaced[-1] if replaced else "")
        if follows and re.fullmatch(r"\d\d", folder):
            replaced.append(follows)
        else:
            replaced.append(next((p for e, p in _DATED_FOLDERS.items() if re.fullmatch(e, folder)), folder))
    return tuple(replaced)


def _moment(article: Article) -> datetime | None:
    texts = [entry.value for entry in article.front.entries.values() if isinstance(entry.value, str)]
    texts += re.findall(r"\d{4}[-/]\d\d[-/]\d\d", article.file)
    return next((moment.replace(tzinfo=None) for text in texts if (moment := read_date(text))), None)


def _collection(shape: Shape, subfolders: dict[tuple[str, ...], set[str]]) -> tuple[str, ...]:
    """The folders above the category, if there is one."""
    literals = shape.literals
    if named := [position for position, folder in enumerate(literals) if _COLLECTIONS.fullmatch(folder)]:
        return literals[: named[-1] + 1]
    siblings = subfolders.get(literals[:-1], set())
    is_one_of_several = len(siblings) > 1 and not any(map(_COLLECTIONS.fullmatch, siblings))
    is_category = literals and literals[-1] == shape.article.front.text("category")
    is_below_something = len(literals) > 1 or "{lang}" in shape.folders
    return literals[:-1] if is_below_something and (is_one_of_several or is_category) else literals


def _with_category(shape: Shape, depth: int) -> Shape:
    positions = [position for position, folder in enumerate(shape.folders) if "{" not in folder]
    if len(positions) <= depth:
        return shape
    position = positions[depth]
    return evolve(shape, folders=(*shape.folders[:position], "{category}", *shape.folders[position + 1 :]))
