"""The checkouts in `drafts/<site>/<slug>/`: the Markdown files, and draft.json, which names their version."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from attrs import evolve

from editdesk.drafts.draft import Checkout, Draft, RunName, repo_of
from editdesk.drafts.labels import Label, read_labels
from editdesk.drafts.migration import read_draft
from editdesk.drafts.states import OPEN
from editdesk.errors import UsageError
from editdesk.files import digest, read_text, write_atomically
from editdesk.policy.config import Config


class Folders:
    def __init__(self, config: Config) -> None:
        self._config, self._root = config, config.folder / "drafts"
        self.problems: list[str] = []
        """A damaged draft is named here, so that it cannot stop the site's next article."""

    @property
    def former_sites(self) -> list[str]:
        """Those that have a folder, and that sites.toml no longer names."""
        return [path.name for path in self._root.glob("[!.]*/") if path.name not in self._config.sites]

    @property
    def sites(self) -> list[str]:
        return [*self._config.sites, *self.former_sites]

    def is_for(self, site: str, name: str, draft: Draft | Label) -> bool:
        """A draft under a `name` that sites.toml no longer has counts for any site with its repository."""
        is_former = name not in self._config.sites
        return name == site or (is_former and draft.repo in (None, repo_of(self._config.site(site))))

    def topics(self, site: str) -> list[str]:
        found = ((name, label) for name in (site, *self.former_sites) for label in self.labels(name).values())
        return [label.topic or "" for name, label in found if label and self.is_for(site, name, label)]

    def labels(self, site: str) -> dict[str, Label | None]:
        try:
            return read_labels(self._root / site)
        except OSError as error:
            self.problems.append(
                f"{self._root / site} cannot be read: {error.strerror}. Its drafts are left out."
            )
            return {}

    def where(
        self, is_wanted: Callable[[str, Label], bool], sites: Iterable[str] | None = None
    ) -> list[Draft]:
        """`is_wanted` gets the name of each folder, and its label. Copies of a folder come last."""
        found = []
        for site in self.sites if sites is None else sites:
            for name, label in self.labels(site).items():
                try:
                    if label is None or is_wanted(name, label):
                        found.append(self.read(self._root / site / name))
                except UsageError as error:
                    self.problems.append(str(error))
        return sorted(found, key=lambda draft: draft.folder.name not in _names_for(draft))

    def open(self, sites: Iterable[str] | None = None) -> list[Draft]:
        """Those that wait for a decision, as far as their own files know."""
        return self.where(lambda _, label: label.status in OPEN, sites)

    def of_run(self, run: RunName, site: str | None = None) -> Draft | None:
        """`site` is that of a draft which has been moved."""
        return own_folders(self.where(lambda _, label: label.key == run[1], [site or run[0]])).get(run)

    def read(self, folder: Path) -> Draft:
        """With a person's edits, and under the name of the site whose folder it is in."""
        try:
            fields = json.loads(read_text(folder / "draft.json"))
            draft = read_draft(fields)
        except (UsageError, ValueError, AttributeError):
            raise UsageError(
                f"{folder / 'draft.json'} is damaged or from a newer editdesk, and is left out."
            ) from None
        if folder.parent.name != draft.site and draft.site not in self._config.sites:
            draft = draft.but(site=folder.parent.name, first_site=draft.run[0])
        try:
            texts = {name: read_text(folder / name) for name in draft.file_names if (folder / name).is_file()}
        except UsageError as error:
            return draft.but(texts={}, checkout=Checkout(folder, fields, {}, str(error)))
        return draft.but(texts=texts, checkout=Checkout(folder, fields, texts))

    def write(self, draft: Draft) -> Draft:
        """Brings the draft's folder up to this version. Nothing that a person has typed there is lost."""
        if not (seen := draft.checkout):
            return self._create(draft) if draft.texts else draft
        texts = seen.texts
        if draft.is_open and draft.texts and not seen.problem:
            texts = draft.texts
            for name in (name for name in draft.file_names if texts.get(name) != seen.texts.get(name)):
                if (path := seen.folder / name).exists():
                    path.rename(_backup_of(path, path.read_bytes().hex()))
                if name in texts:
                    write_atomically(path, texts[name])
        fields = _fields_of(draft) | (
            {} if texts == draft.texts else {"text_id": seen.fields.get("text_id", "")}
        )
        if fields != seen.fields:
            now = self.read(seen.folder).checkout or seen
            typed = {name: value for name, value in now.fields.items() if value != seen.fields.get(name)}
            _write_fields(seen.folder, fields | typed)
        return draft.but(checkout=evolve(seen, fields=fields, texts=texts))

    def set_beside(self, draft: Draft, other: Draft) -> None:
        """Keeps the texts of another version that differ."""
        for name in other.texts.keys() & draft.file_names:
            if other.texts[name] != draft.texts.get(name):
                write_atomically(
                    _backup_of(draft.folder / name, other.texts[name].encode().hex()), other.texts[name]
                )

    def swap(self, old: Draft, new: Draft) -> tuple[Draft, Draft]:
        """The new draft takes the old one's folder, and the old files are kept beside it."""
        aside = old.folder.with_name(_names_for(old)[2])
        if old.folder == aside:
            return old, new
        return _moved(old, aside), _moved(new, old.folder)

    def obstacle(self, site: str) -> str | None:
        """Writes a byte, since permissions say nothing of a full or read-only disk."""
        folder = self._root / site
        nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        try:
            with tempfile.TemporaryFile(dir=nearest, buffering=0) as trial:
                trial.write(b"-")
        except OSError as error:
            fix = "Make it a folder that this user can write to."
            return f"{site}: no draft can be saved in {nearest}: {error.strerror}. {fix}"
        return None

    def _create(self, draft: Draft) -> Draft:
        """The folder appears whole or not at all."""
        names = (self._root / draft.site / name for name in _names_for(draft))
        if not (folder := next((path for path in names if not path.exists()), None)):
            raise UsageError(f"{draft.name} has no readable folder, and its names are taken. Move one away.")
        partial = folder.with_name(f".{folder.name}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        _write_fields(partial, fields := _fields_of(draft))
        for name in draft.texts.keys() & draft.file_names:
            write_atomically(partial / name, draft.texts[name])
        return draft.but(checkout=Checkout(partial.rename(folder), fields, draft.texts))


def own_folders(drafts: Iterable[Draft]) -> dict[RunName, Draft]:
    """Of what `where` has found, one for each draft."""
    found: dict[RunName, Draft] = {}
    for draft in drafts:
        found.setdefault(draft.run, draft)
    return found


def _names_for(draft: Draft) -> tuple[str, str, str]:
    apart = f"{draft.slug}-{digest(f'{draft.key}{draft.files}{draft.repairs}')[:8]}"
    return draft.slug, apart, f"{apart}-old"


def _fields_of(draft: Draft) -> dict[str, object]:
    """The id is that of the files, so that a secret which is still masked in them is no edit."""
    return draft.model_dump(mode="json", exclude={"texts"}) | {"text_id": draft.id_of_texts}


def _write_fields(folder: Path, fields: object) -> None:
    write_atomically(folder / "draft.json", json.dumps(fields, ensure_ascii=False, indent=2) + "\n")


def _backup_of(path: Path, content: str) -> Path:
    return path.with_suffix(f".{digest(content)[:8]}.bak")


def _moved(draft: Draft, folder: Path) -> Draft:
    assert draft.checkout
    return draft.but(checkout=evolve(draft.checkout, folder=draft.folder.rename(folder)))
