"""A waiting draft as one value, which the Prefect server keeps so that any machine can show and decide it."""

import json
import shutil
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from editdesk.drafts.folder import Draft, Drafts, Manifest
from editdesk.errors import UsageError
from editdesk.files import digest, write_atomically
from editdesk.git.changes import Change
from editdesk.redaction import masked, redact, unmasked

MOST_CHARACTERS = 20_000_000


class Copy(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow")

    format: Literal[1] = 1
    name: str
    """The draft's name on the machine that made the copy."""
    manifest: Manifest
    texts: dict[str, str]
    """By file. Whatever looks like a secret is masked."""
    text_id: str
    made_at: datetime = Field(default_factory=lambda: datetime.now(UTC))

    @classmethod
    def of(cls, draft: Draft) -> Self:
        texts = draft.texts()
        if sum(map(len, texts.values())) > MOST_CHARACTERS:
            fix = "Decide on it with `editdesk review`."
            raise UsageError(f"{draft.name} has over {MOST_CHARACTERS:,} characters, too many to show. {fix}")
        worded = draft.manifest.model_dump(include={"title", "topic", "note"}, exclude_none=True)
        findings = {"findings": tuple(map(redact, draft.manifest.findings))}
        findings["disputed"] = tuple(map(redact, draft.manifest.disputed))
        manifest = draft.manifest.model_copy(
            update={k: redact(text) for k, text in worded.items()} | findings
        )
        shown = {name: masked(text) for name, text in texts.items()}
        return cls(name=draft.name, manifest=manifest, texts=shown, text_id=_id_of(draft.manifest, texts))

    @property
    def changes(self) -> list[Change]:
        texts, targets = self.texts, self.manifest.targets.items()
        found = ((f"{name}.md", path) for name, path in targets if f"{name}.md" in texts)
        return [Change(path, texts.get(f"before/{file}", ""), texts[file]) for file, path in found]

    @property
    def is_masked(self) -> bool:
        return _id_of(self.manifest, self.texts) != self.text_id

    def set_beside(self, draft: Draft) -> None:
        """For a text that cannot be made whole again. A person's edits are then still at hand."""
        for path in draft.paths.values():
            if path.name in self.texts:
                write_atomically(path.with_suffix(".edited.bak"), self.texts[path.name])

    def written_to(self, drafts: Drafts, here: Draft | None) -> Draft | None:
        """The draft with this text. None if the text is masked and `here` lacks what was taken out."""
        own = here.texts() if here else {}
        texts = {name: unmasked(text, own.get(name, "")) for name, text in self.texts.items()}
        if _id_of(self.manifest, texts) != self.text_id:
            return None
        manifest = self.manifest.model_copy(update={"shared": self.text_id})
        if here is None:
            return drafts.create(manifest, texts)
        for name, path in here.paths.items():
            # Two people may have edited at once, and neither may lose their work.
            if path.is_file() and digest(own[path.name]) != here.manifest.digests.get(name):
                shutil.copyfile(path, path.with_suffix(f".{digest(own[path.name])[:8]}.bak"))
        for name in own.keys() - texts.keys():
            (here.folder / name).unlink()
        for name in texts.keys() & manifest.file_names:
            write_atomically(here.folder / name, texts[name])
        return Draft(here.folder, manifest).updated()


def text_id(draft: Draft) -> str:
    """Changes with anything that would change what an approval publishes."""
    return _id_of(draft.manifest, draft.texts())


def _id_of(manifest: Manifest, texts: Mapping[str, str]) -> str:
    return digest(json.dumps([manifest.slug, manifest.category, manifest.targets, texts], sort_keys=True))
