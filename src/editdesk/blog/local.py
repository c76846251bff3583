"""Articles read straight from disk, for `editdesk check`."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from attrs import evolve, frozen

from editdesk.blog.article import Article
from editdesk.blog.layout import Layout
from editdesk.files import MAX_BYTES
from editdesk.policy.config import Site


def working_tree(site: Site) -> Path | None:
    """The folder that `repo` names, unless that is a bare repository or not on this machine."""
    folder = Path(site.repo or "")
    is_bare = (folder / "HEAD").is_file() and (folder / "objects").is_dir()
    return folder if folder.is_absolute() and folder.is_dir() and not is_bare else None


@frozen
class Folder:
    """The files of a working tree, as they are on disk."""

    _root: Path

    async def paths(self) -> list[str]:
        found = []
        for parent, folders, names in os.walk(self._root):
            folders[:] = [name for name in folders if name not in (".git", "node_modules")]
            found += [Path(parent, name).relative_to(self._root).as_posix() for name in names]
        return sorted(found)

    async def read(self, paths: Sequence[str]) -> dict[str, bytes | OSError]:
        return {path: _content(self._root / path) for path in paths}

    async def recently_added(self) -> list[str]:
        return []

    async def unmerged(self, is_article: Callable[[str], object]) -> dict[str, bytes]:
        return {}


def read_file(path: Path, site: Site) -> Article:
    place = Layout(site.path, site.languages).place(path.absolute().as_posix(), anywhere=True)
    article = Article.from_bytes(str(path), _content(path), place, published=bool(place))
    return article if place else evolve(article, language=_language(path, article, site))


def _language(path: Path, article: Article, site: Site) -> str:
    hints = [article.front.text("lang"), re.split(r"[._-]", path.stem)[-1], path.absolute().parent.name]
    if named := next((hint.lower() for hint in hints if hint.lower() in site.languages), None):
        return named
    japanese = len(re.findall(r"[ぁ-んァ-ン]", article.body)) > 0.05 * len(article.body)
    fitting = (language for language in site.languages if language.startswith("ja") == japanese)
    return next(fitting, site.languages[0])


def _content(path: Path) -> bytes | OSError:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        return error
