"""A draft as one value. The store keeps its latest version, and a folder is a checkout of some version."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from attrs import frozen
from pydantic import BaseModel, ConfigDict, Field, InstanceOf

from editdesk.blog.article import Article
from editdesk.blog.layout import Place
from editdesk.drafts.states import OPEN, REFUSALS, TRANSITIONS, Action, Status
from editdesk.errors import UsageError
from editdesk.files import digest
from editdesk.git.changes import Change, diff
from editdesk.git.clone import Publication
from editdesk.history.record import Review, RunName
from editdesk.history.summary import DIFF
from editdesk.policy.config import Site
from editdesk.policy.handback import Category, Slug
from editdesk.policy.jobs import JobName
from editdesk.policy.values import Language, LocalRepository, SiteName, Value, matching
from editdesk.redaction import masked, redact, unmasked

_FileName = Annotated[str, matching(r"[\w-]{1,120}", "use letters, digits and hyphens")]


@frozen
class Checkout:
    """A draft's folder on this machine, as it was last read or written."""

    folder: Path
    fields: Mapping[str, Any]
    texts: Mapping[str, str]
    problem: str | None = None
    """Why its texts cannot be used."""
    is_copy: bool = False
    """Whether the draft has another folder here, which is its own."""


class Draft(Value, BaseModel):  # Ruff knows a model only by this base.
    model_config = ConfigDict(extra="allow")

    format: Literal[2] = 2
    site: SiteName
    key: str
    version: int = 1
    """Counts the changes, so that no clock is needed to tell which of two values is the later."""
    text_id: str = ""
    """Names the text of this version. An edit or a masked secret makes `texts` differ from it."""
    status: Status = "drafted"
    slug: Slug
    category: Category | Literal[""] = ""
    title: str
    topic: str | None = None
    job: JobName = "write"
    findings: tuple[str, ...] = ()
    disputed: tuple[str, ...] = ()
    """The links that the agent wrote and that the run could not account for."""
    files: dict[Language, str] = {}
    """By language, the id of the session's output that the file began as. A revision has "" there."""
    repairs: dict[str, tuple[str, ...]] = {}
    """In their order, the id of each output with repairs, and the passages that were taken from it."""
    stamps: dict[str, dict[str, str]] | None = {}
    """By language and key, what editdesk stamped."""
    targets: dict[_FileName, str] = {}
    """For a change to published articles, the path in the repository that each file stands for."""
    commit: str | None = None
    """The one that a revision began from."""
    digests: dict[str, str] = {}
    """Those of the files as the run saved them."""
    replaces: str | None = None
    replaced_by: str | None = None
    """The keys of the drafts before and after this one, where a reviewer sent one back."""
    note: str | None = None
    review: Review | None = None
    publication: Publication | None = None
    repo: str | None = None
    """Tells whose draft it is once sites.toml no longer has its site's name."""
    first_site: SiteName | None = None
    """The name under which its run was made, if the draft has been moved to another since."""
    texts: dict[str, str] = {}
    """By file. A revision or a fix also keeps, in `before/`, the published texts that it changes."""
    checkout: InstanceOf[Checkout] | None = Field(None, exclude=True)

    @property
    def run(self) -> RunName:
        """The run that wrote it."""
        return self.first_site or self.site, self.key

    @property
    def name(self) -> str:
        return f"{self.site}/{self.checkout.folder.name if self.checkout else self.slug}"

    @property
    def folder(self) -> Path:
        return self.checkout.folder if self.checkout else Path("drafts", self.name)

    @property
    def problem(self) -> str | None:
        return self.checkout.problem if self.checkout else None

    @property
    def is_copy(self) -> bool:
        return bool(self.checkout and self.checkout.is_copy)

    @property
    def place(self) -> Place:
        return Place(self.slug, category=self.category)

    @property
    def is_open(self) -> bool:
        return self.status in OPEN

    @property
    def paths(self) -> dict[str, Path]:
        return {name: self.folder / f"{name}.md" for name in self.targets or self.files}

    @property
    def file_names(self) -> list[str]:
        """Every file that the draft may have beside draft.json."""
        names = [f"{name}.md" for name in self.targets or self.files]
        return names + [f"before/{name}" for name in names if self.targets]

    @property
    def contents(self) -> dict[str, str]:
        """By language, or by the name of a change. A file that a person has deleted is left out."""
        return {name: self.texts[path.name] for name, path in self.paths.items() if path.name in self.texts}

    @property
    def id_of_texts(self) -> str:
        """Changes with anything in the draft that would change what an approval publishes."""
        return digest(json.dumps([self.slug, self.category, self.targets, self.texts], sort_keys=True))

    @property
    def is_whole(self) -> bool:
        return self.id_of_texts == self.text_id

    @property
    def has_stand_ins(self) -> bool:
        """Whether a text has a stand-in for a secret that is not known here."""
        found = (re.search(r"\[withheld-\d+\]", text) for text in self.texts.values())
        return any(found) and bool(self.edited_files or not self.is_whole)

    @property
    def edited_files(self) -> list[str]:
        """Those that are not known to be as the run saved them."""
        found = {name: digest(text) for name, text in self.contents.items()}
        return [self.path_of(name) for name in self.paths if found.get(name, "") != self.digests.get(name)]

    @property
    def articles(self) -> list[Article]:
        """A change to published articles has none."""
        texts = {} if self.targets else self.contents
        return [
            Article(self.path_of(code), text, code, Place(self.slug, code, self.category))
            for code, text in texts.items()
        ]

    @property
    def changes(self) -> dict[str, Change]:
        texts = self.contents if self.targets else {}
        return {
            name: Change(self.targets[name], self.texts.get(f"before/{name}.md", ""), text)
            for name, text in texts.items()
        }

    @property
    def shown_texts(self) -> dict[str, str]:
        """For a run's summary."""
        return {DIFF: diff(self.changes.values())} if self.targets else self.contents

    def path_of(self, name: str) -> str:
        return f"drafts/{self.name}/{name}.md"

    def require(self, action: Action) -> None:
        if action not in TRANSITIONS[self.status]:
            raise UsageError(
                REFUSALS[self.status].format(name=self.name if self.checkout else f"{self.site}/{self.key}")
            )

    def after(self, action: Action, **fields: Any) -> Self:
        """The next version. There is no other way to change a draft's state."""
        self.require(action)
        status = TRANSITIONS[self.status][action]
        draft = self.but(version=self.version + 1, **fields)
        if status in OPEN:
            draft, status = draft.but(review=None, replaced_by=None), "held" if draft.findings else "drafted"
        return draft.but(status=status, text_id=draft.id_of_texts if "texts" in fields else self.text_id)

    def without_secrets(self) -> Self:
        """As the store keeps it. The text of a published draft is the blog's to keep."""
        texts = {} if self.status == "published" else {name: masked(one) for name, one in self.texts.items()}
        words = {name: redact(text) for name in ("title", "topic", "note") if (text := getattr(self, name))}
        lists = {name: tuple(map(redact, getattr(self, name))) for name in ("findings", "disputed")}
        review = self.review and self.review.but(note=redact(self.review.note or "") or None)
        return self.but(texts=texts, review=review, checkout=None, **words, **lists)

    def with_secrets(self, sources: Mapping[str, str]) -> Self:
        """It stays as it is unless `sources`, by file, make it whole."""
        restored = {name: unmasked(text, sources.get(name, "")) for name, text in self.texts.items()}
        tries = (self.but(texts=dict(texts)) for texts in (restored, sources))
        return self if self.is_whole else next((draft for draft in tries if draft.is_whole), self)


def with_contents(draft: Draft, contents: Mapping[str, str | Change]) -> Draft:
    """The first version of a draft."""
    texts = {}
    targets = {}
    digests = {}
    for name, content in contents.items():
        if isinstance(content, Change):
            targets[name], texts[f"before/{name}.md"] = content.path, content.before
        texts[f"{name}.md"] = text = content.after if isinstance(content, Change) else content
        digests[name] = digest(text)
    draft = draft.but(texts=texts, targets=targets, digests=digests)
    return draft.but(text_id=draft.id_of_texts, status="held" if draft.findings else "drafted")


def repo_of(site: Site) -> str | None:
    return site.repo and digest(site.repo.as_written if isinstance(site.repo, LocalRepository) else site.repo)
