"""The checkouts in `drafts/<site>/<slug>/`: the Markdown files, and draft.json, which names their version."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from attrs import evolve
from pydantic import ValidationError

from editdesk.drafts.draft import Checkout, Draft, repo_of
from editdesk.drafts.labels import Label, read_labels
from editdesk.drafts.migration import read_draft
from editdesk.drafts.states import OPEN
from editdesk.errors import UsageError
from editdesk.files import digest, read_text, write_atomically
from editdesk.history.record import RunName
from editdesk.policy.config import Config


class Folders:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._root = config.folder / "drafts"
        self.problems: list[str] = []
        """A damaged draft is named here, so that it cannot stop the site's next article."""

    @property
    def former_sites(self) -> list[str]:
        """Those that have a folder, and that sites.toml no longer names."""
        names = set(os.listdir(self._root)) - self._config.sites.keys() if self._root.is_dir() else ()  # noqa: PTH208
        return sorted(name for name in names if not name.startswith(".") and (self._root / name).is_dir())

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
        """`is_wanted` gets the name of each folder, and its label."""
        found = []
        for site in self.sites if sites is None else sites:
            labels = self.labels(site)
            own = _own_names(labels)
            for name, label in labels.items():
                try:
                    if label is None or is_wanted(name, label):
                        found.append(self.read(self._root / site / name, is_copy=name not in own))
                except UsageError as error:
                    self.problems.append(str(error))
        return found

    def open(self, sites: Iterable[str] | None = None) -> list[Draft]:
        """Those that wait for a decision, as far as their own files know."""
        return self.where(lambda _, label: label.status in OPEN, sites)

    def of_run(self, run: RunName, *moved_to: str) -> Draft | None:
        found = self.where(lambda _, label: label.key == run[1], dict.fromkeys([*moved_to, run[0]]))
        return next((draft for draft in found if draft.run == run and not draft.is_copy), None)

    def read(self, folder: Path, *, is_copy: bool = False) -> Draft:
        """With a person's edits. All of a copy's text counts as one."""
        fields, draft = _read_fields(folder)
        site = folder.parent.name
        texts = {}
        problem = None
        if site != draft.site and draft.site not in self._config.sites:
            draft = draft.but(site=site, first_site=draft.run[0])
        elif site not in (draft.site, draft.first_site):
            problem = f"{folder} is a draft for the site {draft.site}. Move it back into that site's folder."
        try:
            texts = {name: read_text(folder / name) for name in draft.file_names if (folder / name).is_file()}
        except UsageError as error:
            problem = str(error)
        checkout = Checkout(folder, fields, texts, problem, is_copy)
        return draft.but(texts=texts, checkout=checkout, text_id="" if is_copy else draft.text_id)

    def fetch(self, draft: Draft) -> Draft:
        """Gives a stored draft a folder, unless one that cannot be read may be its own."""
        if not draft.checkout:
            self.of_run(draft.run, draft.site)
            if problem := next((one for one in self.problems if f"{self._root / draft.site}/" in one), None):
                raise UsageError(problem)
        return self.write(draft)

    def write(self, draft: Draft) -> Draft:
        """Brings the draft's folder up to this version. Nothing that a person has typed there is lost."""
        if not (seen := draft.checkout):
            return self._create(draft) if draft.texts else draft
        texts = seen.texts
        fields = _fields_of(draft, None if seen.is_copy else seen.folder)
        if draft.is_open and draft.texts and not seen.problem:
            texts = draft.texts
            for name in draft.file_names:
                if texts.get(name) != seen.texts.get(name):
                    if (path := seen.folder / name).exists():
                        shutil.copyfile(path, _backup_of(path, path.read_bytes()))
                    if name in texts:
                        write_atomically(path, texts[name])
                    else:
                        path.unlink(missing_ok=True)
        else:
            fields |= {name: seen.fields.get(name, "") for name in ("text_id", "slug", "category", "title")}
        if fields != seen.fields:
            now, _ = _read_fields(seen.folder)
            _write_fields(seen.folder, fields | {k: v for k, v in now.items() if v != seen.fields.get(k)})
        return draft.but(checkout=evolve(seen, fields=fields, texts=texts))

    def set_beside(self, draft: Draft, other: Draft) -> None:
        """Keeps the texts of another version that differ."""
        for name, text in other.texts.items():
            if name in draft.file_names and text != draft.texts.get(name):
                write_atomically(_backup_of(draft.folder / name, text.encode()), text)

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
        _write_fields(partial, fields := _fields_of(draft, folder))
        for name in draft.texts.keys() & draft.file_names:
            write_atomically(partial / name, draft.texts[name])
        return draft.but(checkout=Checkout(partial.rename(folder), fields, draft.texts))


def _own_names(labels: Mapping[str, Label | None]) -> set[str]:
    """Of the folders with one key, a draft's own is the one that still has the name which editdesk noted."""
    own: dict[str, str] = {}
    for name, label in labels.items():
        if label and (label.key not in own or name == (label.folder_name or label.slug)):
            own[label.key] = name
    return set(own.values())


def _read_fields(folder: Path) -> tuple[dict[str, Any], Draft]:
    path = folder / "draft.json"
    try:
        return (fields := json.loads(read_text(path))), read_draft(fields)
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"`{'.'.join(map(str, first['loc']))}`: {first['msg'].removeprefix('Value error, ')}"
    except (ValueError, AttributeError) as error:
        cause = f"it is no JSON object ({error})"
    raise UsageError(f"{path} is damaged or from a newer editdesk: {cause}. Put that right.")


def _names_for(draft: Draft) -> tuple[str, str, str]:
    apart = f"{draft.slug}-{digest(f'{draft.key}{draft.files}{draft.repairs}')[:8]}"
    return draft.slug, apart, f"{apart}-old"


def _fields_of(draft: Draft, own: Path | None) -> dict[str, object]:
    """The id is that of the files, so that a secret which is still masked in them is no edit."""
    return draft.model_dump(mode="json", exclude={"texts"}) | {
        "text_id": draft.id_of_texts,
        "folder_name": own.name if own else "-",
    }


def _write_fields(folder: Path, fields: object) -> None:
    write_atomically(folder / "draft.json", json.dumps(fields, ensure_ascii=False, indent=2) + "\n")


def _backup_of(path: Path, content: bytes) -> Path:
    return path.with_suffix(f".{digest(content.hex())[:8]}.bak")


def _moved(draft: Draft, folder: Path) -> Draft:
    assert draft.checkout
    return draft.but(checkout=evolve(draft.checkout, folder=draft.folder.rename(folder)))
