"""`drafts/<site>/<slug>/`: the Markdown files, and draft.json, which describes them.

The draft of a revision or a fix also keeps, in `before/`, the published texts that it changes.
"""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from attrs import frozen
from pydantic import BaseModel, ConfigDict, ValidationError

from editdesk.blog.article import Article
from editdesk.blog.layout import Place
from editdesk.drafts.labels import OPEN, Label, Status, read_labels
from editdesk.errors import UsageError
from editdesk.files import MAX_BYTES, digest, read_text, write_atomically
from editdesk.git.changes import Change
from editdesk.policy.config import Config
from editdesk.policy.handback import Category, Slug
from editdesk.policy.request import JobName
from editdesk.policy.values import Language, matching

_FileName = Annotated[str, matching(r"[\w-]{1,120}", "use letters, digits and hyphens")]


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow")

    format: Literal[1] = 1
    site: str
    key: str
    status: Status
    slug: Slug
    category: Category | Literal[""]
    title: str
    topic: str | None = None
    findings: tuple[str, ...] = ()
    disputed: tuple[str, ...] = ()
    """The links that the agent wrote and that the run could not account for."""
    allow_similar: bool = False
    files: dict[Language, str]
    """By language, the id of the session's output that the file began as. A revision has "" there."""
    stamps: dict[str, dict[str, str]] | None = None
    """By language and key, what editdesk stamped. Without it the files are still as the agent wrote them."""
    repairs: dict[str, tuple[str, ...]] = {}
    """In their order, the id of each output with repairs, and the passages that were taken from it."""
    job: JobName = "write"
    targets: dict[_FileName, str] = {}
    """For a change to published articles, the path in the repository that each file stands for."""
    commit: str | None = None
    """The one that a revision began from."""
    digests: dict[str, str] = {}
    """Those of the files as editdesk saved them, by which a person's edit shows."""
    has_edits: bool = False
    """Whether it was made from a draft that a person had edited, which no other machine has seen."""
    replaces: str | None = None
    replaced_by: str | None = None
    """The keys of the drafts before and after this one, where a reviewer sent one back."""
    note: str | None = None
    shared: str | None = None
    """The `text_id` that the files had when they last matched the server's copy. A decision clears it."""

    @property
    def run(self) -> tuple[str, str]:
        """The site and the key, which together name the run that wrote the draft."""
        return self.site, self.key

    @property
    def place(self) -> Place:
        return Place(self.slug, category=self.category)

    @property
    def file_names(self) -> list[str]:
        """Every file that the draft may have beside draft.json, from its folder."""
        names = [f"{name}.md" for name in self.targets or self.files]
        return names + [f"before/{name}" for name in names if self.targets]


@frozen
class Draft:
    folder: Path
    manifest: Manifest

    @property
    def name(self) -> str:
        return f"{self.manifest.site}/{self.folder.name}"

    @property
    def is_open(self) -> bool:
        return self.manifest.status in OPEN

    @property
    def changed_at(self) -> datetime:
        """When editdesk or a person last wrote draft.json."""
        return datetime.fromtimestamp((self.folder / "draft.json").stat().st_mtime, UTC)

    def was_edited_after(self, moment: datetime) -> bool:
        times = (path.stat().st_mtime for path in self.paths.values() if path.is_file())
        return max(times, default=0) > moment.timestamp() and bool(self.edited_files())

    @property
    def paths(self) -> dict[str, Path]:
        return {name: self.folder / f"{name}.md" for name in self.manifest.targets or self.manifest.files}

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

    def texts(self) -> dict[str, str]:
        """Those of its files that exist, by `file_names`."""
        paths = {name: self.folder / name for name in self.manifest.file_names}
        return {name: read_text(path) for name, path in paths.items() if path.is_file()}

    def contents(self) -> dict[str, bytes]:
        return {name: path.read_bytes() for name, path in self.paths.items() if path.is_file()}

    def edited_files(self) -> list[str]:
        """Those that are not known to be as editdesk saved them."""
        found = {name: digest(read_text(path)) for name, path in self.paths.items() if path.is_file()}
        edited = (name for name in self.paths if found.get(name, "") != self.manifest.digests.get(name))
        return [f"drafts/{self.name}/{name}.md" for name in edited]

    def changes(self) -> dict[str, Change]:
        """By the name of the draft's file. One that a person has deleted is left out."""
        return {
            name: Change(
                target, read_text(self.folder / "before" / f"{name}.md"), read_text(self.paths[name])
            )
            for name, target in self.manifest.targets.items()
            if self.paths[name].exists()
        }

    def write_change(self, name: str, change: Change) -> None:
        write_atomically(self.paths[name], change.after)
        write_atomically(self.folder / "before" / f"{name}.md", change.before)

    def updated(self, **changes: Any) -> "Draft":
        if changes.get("status") in ("approved", "published", "rejected"):
            changes["shared"] = None
        draft = Draft(self.folder, self.manifest.model_copy(update=changes))
        write_atomically(self.folder / "draft.json", draft.manifest.model_dump_json(indent=2) + "\n")
        return draft


class Drafts:
    def __init__(self, config: Config, site: str) -> None:
        self._folder = config.folder / "drafts" / site
        self.problems: list[str] = []

    def labels(self) -> list[Label]:
        with contextlib.suppress(OSError):
            return [label for label in read_labels(self._folder).values() if label]
        return []

    def where(self, is_wanted: Callable[[str, Label], bool]) -> list[Draft]:
        """`is_wanted` gets the name of each draft's folder, and its label.

        A damaged draft goes to `problems`, so that it cannot stop the site's next article.
        """
        drafts = []
        for name, label in self._labels().items():
            if label is None or is_wanted(name, label):
                path = self._folder / name / "draft.json"
                try:
                    drafts.append(Draft(path.parent, Manifest.model_validate_json(read_text(path))))
                except (UsageError, ValidationError):
                    self.problems.append(f"{path} is damaged or from a newer editdesk, and is left out.")
        return drafts

    def open(self) -> list[Draft]:
        """Those that wait for a decision, as far as their own files know."""
        return [draft for draft in self.where(lambda _, label: label.status in OPEN) if draft.is_open]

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
        return next(iter(self.where(lambda _, label: label.key == key)), None)

    def save(self, manifest: Manifest, contents: Mapping[str, str | Change]) -> Draft:
        """Never touches another run's draft, nor a person's edits or decision on this run's."""
        earlier, sources = self.of_run(manifest.key), (manifest.files, manifest.repairs)
        if earlier and (earlier.manifest.files, earlier.manifest.repairs) == sources:
            verdict = {"status": manifest.status, "findings": manifest.findings}
            return earlier.updated(**verdict) if earlier.is_open else earlier
        texts, targets, digests = {}, {}, {}
        for name, content in contents.items():
            if isinstance(content, Change):
                targets[name], texts[f"before/{name}.md"] = content.path, content.before
            texts[f"{name}.md"] = text = content.after if isinstance(content, Change) else content
            digests[name] = digest(text)
        return self.create(
            manifest.model_copy(update={"targets": targets, "digests": digests}), texts, earlier
        )

    def create(self, manifest: Manifest, texts: Mapping[str, str], earlier: Draft | None = None) -> Draft:
        """The folder appears whole or not at all. `earlier` gives its key up to the new draft."""
        name = _name_apart(manifest) if (self._folder / manifest.slug).exists() else manifest.slug
        partial = self._folder / f".{name}.partial"
        shutil.rmtree(partial, ignore_errors=True)
        Draft(partial, manifest).updated()
        for file in texts.keys() & manifest.file_names:
            write_atomically(partial / file, texts[file])
        if earlier:
            earlier.updated(key=f"{manifest.key} (replaced)", status="rejected")
        return Draft(partial.rename(self._folder / name), manifest)

    def replace(self, old: Draft, new: Draft) -> tuple[Draft, Draft]:
        """The new draft takes the old one's folder. The old files are kept beside it, and wait no more."""
        old = old.updated(status="rejected", replaced_by=new.manifest.key)
        aside = self._folder / f"{_name_apart(old.manifest)}-old"
        if old.folder == aside:
            return old, new
        old.folder.rename(aside)
        return Draft(aside, old.manifest), Draft(new.folder.rename(old.folder), new.manifest)

    def _labels(self) -> dict[str, Label | None]:
        self.problems = []
        try:
            return read_labels(self._folder)
        except OSError as error:
            self.problems.append(f"{self._folder} cannot be read: {error.strerror}. Its drafts are left out.")
            return {}


def _name_apart(manifest: Manifest) -> str:
    return f"{manifest.slug}-{digest(f'{manifest.key}{manifest.files}{manifest.repairs}')[:8]}"


def find_draft(config: Config, name: str) -> Draft:
    """`name` is a slug or a run's key, with `site/` before it if several sites have one."""
    site, _, rest = name.removeprefix("drafts/").partition("/")
    sites, wanted = ([site], rest) if rest and site in config.sites else (list(config.sites), name)
    wanted = wanted.rstrip("/").lower()

    def may_be_meant(folder: str, label: Label) -> bool:
        return wanted in (folder.lower(), label.key.lower(), label.slug.lower())

    drafts = [draft for site in sites for draft in Drafts(config, site).where(may_be_meant)]
    matches = [draft for draft in drafts if wanted in (draft.folder.name.lower(), draft.manifest.key.lower())]
    if not any(draft.is_open for draft in matches):
        # An article's own draft keeps the folder, so the draft of its revision has a longer name.
        revisions = (draft for draft in drafts if draft.manifest.targets or draft.manifest.replaces)
        matches = [d for d in revisions if d.is_open and d.manifest.slug.lower() == wanted] or matches
    if len(matches) > 1:
        names = " or ".join(draft.name for draft in matches)
        raise UsageError(f"{name!r} could be {names}. Name one of them.")
    if not matches:
        raise UsageError(f"There is no draft {name!r} in {config.folder}/drafts. See `editdesk review list`.")
    return matches[0]
