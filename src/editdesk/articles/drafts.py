"""`drafts/<site>/<slug>/`: one Markdown file for each language, and draft.json, which describes them."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from attrs import frozen
from pydantic import BaseModel, ConfigDict, ValidationError

from editdesk.articles.article import Article
from editdesk.articles.layout import Place
from editdesk.errors import UsageError
from editdesk.files import MAX_BYTES, read_text, write_atomically
from editdesk.policy.config import Config
from editdesk.policy.handback import Category, Slug
from editdesk.policy.values import Language


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow")

    format: Literal[1] = 1
    site: str
    key: str
    status: Literal["drafted", "held", "approved", "published", "rejected"]
    slug: Slug
    category: Category
    title: str
    topic: str | None = None
    findings: tuple[str, ...] = ()
    allow_similar: bool = False
    files: dict[Language, str]
    """By language, the id of the session's output that the file began as."""
    stamps: dict[str, dict[str, str]] | None = None
    """By language and key, what editdesk stamped. Without it the files are still as the agent wrote them."""

    @property
    def place(self) -> Place:
        return Place(self.slug, category=self.category)


@frozen
class Draft:
    folder: Path
    manifest: Manifest

    @property
    def name(self) -> str:
        return f"{self.manifest.site}/{self.folder.name}"

    @property
    def is_open(self) -> bool:
        return self.manifest.status in ("drafted", "held")

    @property
    def paths(self) -> dict[str, Path]:
        return {language: self.folder / f"{language}.md" for language in self.manifest.files}

    def articles(self) -> list[Article]:
        """As the files are now, with any edits by a person."""
        articles = []
        for language, path in self.paths.items():
            if path.is_file():
                with path.open("rb") as file:
                    content = file.read(MAX_BYTES + 1)
                place = Place(self.manifest.slug, language, self.manifest.category)
                name = f"drafts/{self.name}/{path.name}"
                articles.append(Article.from_bytes(name, content, place, published=False))
        return articles

    def updated(self, **changes: Any) -> "Draft":
        draft = Draft(self.folder, self.manifest.model_copy(update=changes))
        write_atomically(self.folder / "draft.json", draft.manifest.model_dump_json(indent=2) + "\n")
        return draft


class Drafts:
    def __init__(self, config: Config, site: str) -> None:
        self._folder = config.folder / "drafts" / site
        self.problems: list[str] = []

    def all(self) -> list[Draft]:
        """A damaged one goes to `problems`, so that it cannot stop the site's next article."""
        drafts, self.problems = [], []
        for path in sorted(self._folder.glob("[!.]*/draft.json")):
            try:
                drafts.append(Draft(path.parent, Manifest.model_validate_json(read_text(path))))
            except (UsageError, ValidationError):
                self.problems.append(f"{path} is damaged or from a newer editdesk, and is left out.")
        return drafts

    def obstacle(self) -> str | None:
        """Writes a byte, since permissions say nothing of a full or read-only disk."""
        nearest = next(path for path in (self._folder, *self._folder.parents) if os.path.lexists(path))
        try:
            with tempfile.TemporaryFile(dir=nearest, buffering=0) as trial:
                trial.write(b"-")
        except OSError as error:
            fix = "Make it a folder that this user can write to."
            return f"{self._folder.name}: no draft can be saved in {nearest}: {error.strerror}. {fix}"
        return None

    def of_run(self, key: str) -> Draft | None:
        return next((draft for draft in self.all() if draft.manifest.key == key), None)

    def save(self, manifest: Manifest, texts: Mapping[str, str]) -> Draft:
        """Never touches another run's draft, nor a person's edits or decision on this run's."""
        earlier = self.of_run(manifest.key)
        if earlier and earlier.manifest.files == manifest.files:
            verdict = {"status": manifest.status, "findings": manifest.findings}
            return earlier.updated(**verdict) if earlier.is_open else earlier
        name = manifest.slug
        if (self._folder / name).exists():
            name += "-" + hashlib.sha256(f"{manifest.key}{manifest.files}".encode()).hexdigest()[:8]
        partial = self._folder / f".{name}.partial"
        shutil.rmtree(partial, ignore_errors=True)
        draft = Draft(partial, manifest).updated()
        for language, path in draft.paths.items():
            write_atomically(path, texts[language])
        if earlier:
            earlier.updated(key=f"{manifest.key} (replaced)", status="rejected")
        return Draft(partial.rename(self._folder / name), manifest)


def find_draft(config: Config, name: str) -> Draft:
    """`name` is a slug or a run's key, with `site/` before it if several sites have one."""
    site, _, rest = name.removeprefix("drafts/").partition("/")
    sites, wanted = ([site], rest) if rest and site in config.sites else (list(config.sites), name)
    drafts = [draft for site in sites for draft in Drafts(config, site).all()]
    wanted = wanted.rstrip("/").lower()
    matches = [draft for draft in drafts if wanted in (draft.folder.name.lower(), draft.manifest.key.lower())]
    if len(matches) > 1:
        names = " or ".join(draft.name for draft in matches)
        raise UsageError(f"{name!r} could be {names}. Name one of them.")
    if not matches:
        raise UsageError(f"There is no draft {name!r} in {config.folder}/drafts. See `editdesk review list`.")
    return matches[0]
