"""Articles read straight from disk, for `editdesk check`."""

import re
from dataclasses import replace
from pathlib import Path

from editdesk.articles.article import Article
from editdesk.articles.layout import Layout, Place
from editdesk.files import MAX_BYTES
from editdesk.policy.config import Site


def working_tree(site: Site) -> Path | None:
    """The folder that `repo` names, unless that is a bare repository or not on this machine."""
    folder = Path(site.repo or "")
    is_bare = (folder / "HEAD").is_file() and (folder / "objects").is_dir()
    return folder if folder.is_absolute() and folder.is_dir() and not is_bare else None


def read_tree(root: Path, layout: Layout) -> list[Article]:
    paths = (
        (path, path.relative_to(root).as_posix())
        for path in sorted(root.glob(re.sub(r"(\{\w+\})+", "*", _escaped(layout))))
    )
    return [
        _read(path, name, place)
        for path, name in paths
        if (place := layout.place(name)) and not path.is_dir()
    ]


def read_file(path: Path, site: Site) -> Article:
    if place := Layout(site.path, site.languages).place(path.absolute().as_posix(), anywhere=True):
        return _read(path, str(path), place)
    article = _read(path, str(path), Place(path.stem))
    mdx = article.mdx or site.path.endswith(".mdx")
    return replace(article, place=None, published=False, mdx=mdx, language=_language(path, article, site))


def _escaped(layout: Layout) -> str:
    return re.sub(r"[\[*?]", r"[\g<0>]", layout.pattern)


def _language(path: Path, article: Article, site: Site) -> str:
    hints = [article.front.text("lang"), re.split(r"[._-]", path.stem)[-1], path.absolute().parent.name]
    if named := next((hint.lower() for hint in hints if hint.lower() in site.languages), None):
        return named
    japanese = len(re.findall(r"[ぁ-んァ-ン]", article.body)) > 0.05 * len(article.body)
    return next(
        (language for language in site.languages if language.startswith("ja") == japanese), site.languages[0]
    )


def _read(path: Path, name: str, place: Place) -> Article:
    try:
        with path.open("rb") as file:
            return Article.from_bytes(name, file.read(MAX_BYTES + 1), place, published=True)
    except OSError as error:
        return Article(
            name, "", place.language or "", place, unreadable=f"The file cannot be read: {error.strerror}."
        )
