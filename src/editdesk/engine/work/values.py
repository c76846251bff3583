"""The values that pass from step to step.

They are attrs classes because Prefect looks inside dataclasses and pydantic models, and would draw an edge
in the graph for every part that two steps happen to share.
"""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime

from attrs import Factory, evolve, frozen

from editdesk.agents.evidence import Evidence
from editdesk.agents.marks import Ending
from editdesk.agents.outputs import Output
from editdesk.blog.blog import Blog
from editdesk.blog.form.new_article import Formed
from editdesk.blog.layout import Place
from editdesk.drafts.originals import Original
from editdesk.gate.claims.verified import Verified
from editdesk.gate.library import Library
from editdesk.gate.own_fixes import fixed_text
from editdesk.gate.passages import Passage, Passages, answered, fitted, overreach, spliced
from editdesk.gate.revision_passages import is_revision, with_changes
from editdesk.git.clone import Publication
from editdesk.policy.handback import Proposal
from editdesk.policy.plan import Plan
from editdesk.redaction import one_line, unmasked

_ROOM_FOR_PROPOSAL = 1800


@frozen
class Brief:
    topic: str | None
    library: Library
    """The site's other articles, against which the topic and the text are judged."""
    original: Original | None = None
    note: str = ""
    """What the owner wants changed in the original."""
    verified: Verified = Factory(Verified)
    """For a draft that is sent back, what was found of its claims."""
    is_edited: bool = False
    """Whether the owner has written in that draft."""

    @property
    def languages(self) -> tuple[str, ...]:
        return self.original.languages if self.original else self.library.blog.site.languages


@frozen
class OpenSession:
    plan: Plan
    brief: Brief
    mounted: tuple[str, ...]
    """The names of the files that the session was created with."""
    links: tuple[str, ...] = ()
    """The addresses that the owner has given."""


@frozen
class Research:
    """A proposal, and its file, in which the agent may have noted more."""

    proposal: Proposal
    file: Output | None
    """None for a draft that is sent back, if its research is no longer on the service."""
    round: int = 1
    clashes: tuple[str, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    """For a draft that is sent back, what the run that did the research saw."""

    @property
    def place(self) -> Place:
        return Place(self.proposal.slug, category=self.proposal.category)

    @property
    def text(self) -> str:
        """A long one is cut down to its head, and the agent is sent to the file for the rest."""
        if not (self.file and self.needs):
            return self._whole
        head = {k: one_line(text, 400) for k, text in self.proposal.model_dump(exclude={"sources"}).items()}
        short = json.dumps(head, ensure_ascii=False, indent=1)
        return f"{short}\n\nIts sources, outline and notes are in the outputs folder, as {self.file.name}."

    @property
    def needs(self) -> list[Output]:
        return [self.file] if self.file and len(self._whole) > _ROOM_FOR_PROPOSAL else []

    @property
    def _whole(self) -> str:
        written = json.loads(self.file.text) if self.file else self.proposal.model_dump()
        return json.dumps(
            written | self.proposal.model_dump(include={"slug", "category"}), ensure_ascii=False, indent=1
        )


@frozen
class Repair:
    """What was taken from one answer."""

    file: Output
    ids: tuple[str, ...]


@frozen
class ArticleVersion:
    """The article as one round of editing left it."""

    researched: Research
    round: int
    files: dict[str, Output]
    """The last that the agent wrote whole. A revision has none."""
    texts: dict[str, str]
    """Those files, or the original, with the passages that have been handed back since."""
    repairs: tuple[Repair, ...] = ()
    problem: str | None = None
    """What was wrong with this round's answer."""
    objections: tuple[str, ...] = ()
    """Those of verify that this round left unanswered."""
    answered: tuple[str, ...] = ()
    """The findings for which this round gave a repair."""
    verified: Verified | None = None
    """As verify last left it, which may have been on an earlier version."""

    @property
    def needs(self) -> list[Output]:
        return [*self.researched.needs, *self.files.values()]

    @property
    def sources(self) -> list[Output]:
        """All that the texts are made of, or else the proposal."""
        made_of = [*self.files.values(), *(repair.file for repair in self.repairs)]
        return made_of or list(filter(None, [self.researched.file]))

    def repaired(
        self, file: Output, answers: Mapping[str, str], asked: Sequence[Passage]
    ) -> "ArticleVersion":
        """An answer that goes beyond what was `asked` is not used, and `problem` then says why."""
        objections = {p.id: overreach(p, fitted(p, answers[p.id])) for p in asked if p.id in answers}
        known = {p.id for code, text in self.texts.items() for p in Passages(f"{code}.md", text)}
        taken = {name: text for name, text in answers.items() if name in known and not objections.get(name)}
        problem = " ".join(f"For {name}: {objection}" for name, objection in objections.items() if objection)
        repairs = self.repairs + (Repair(file, tuple(taken)),) * bool(taken)
        return evolve(self, texts=with_answers(self.texts, taken), repairs=repairs, problem=problem or None)


@frozen
class Judgement:
    """What the gate or verify found, together with the very text that it judged."""

    version: ArticleVersion
    fixed: Mapping[str, str]
    """The version's texts after the rules' own fixes."""
    formed: Formed
    """Those in the site's form."""
    findings: tuple[str, ...] = ()
    passages: tuple[Passage, ...] = ()
    """Those that the findings are in. There are none if any finding is about the article as a whole."""
    line_note: str = ""
    """Tells the agent how the findings' line numbers differ from those of its own files."""
    holds: tuple[str, ...] = ()
    """Why the article must wait for a person, although no further turn is called for."""
    disputed: tuple[str, ...] = ()
    """The links that neither research nor the owner accounts for."""

    @property
    def by_file(self) -> dict[str, str]:
        return {f"{code}.md": text for code, text in self.fixed.items()}

    @property
    def divided(self) -> dict[str, Passages]:
        texts = self.version.texts.items()
        return {code: Passages(f"{code}.md", text, self.fixed[code]) for code, text in texts}


def texts_of(files: Mapping[str, Output], original: Original | None) -> dict[str, str]:
    """With the secrets of the original back in place."""
    given = original.texts if original else {}
    return {language: unmasked(file.text, given.get(language, "")) for language, file in files.items()}


def with_answers(texts: Mapping[str, str], answers: Mapping[str, str]) -> dict[str, str]:
    """The texts with the answers of one turn in their places."""
    if is_revision(answers):
        return {language: with_changes(language, text, answers) for language, text in texts.items()}
    return {code: spliced(text, answered(f"{code}.md", text, answers)) for code, text in texts.items()}


def in_form(
    texts: Mapping[str, str], blog: Blog, original: Original | None, place: Place, moment: datetime
) -> tuple[dict[str, str], Formed]:
    """The texts after the rules' own fixes, and those in the site's form."""
    given = original.texts if original and original.published else {}
    fixed = {code: fixed_text(code, text, blog, given.get(code, "")) for code, text in texts.items()}
    return fixed, original.formed(fixed, moment) if original else blog.form.write(fixed, place, moment)


def sources_of(repairs: tuple[Repair, ...]) -> dict[str, tuple[str, ...]]:
    """As a draft keeps them."""
    return {repair.file.id: repair.ids for repair in repairs}


def published(publication: Publication) -> Ending:
    return Ending(
        outcome="published", commit=publication.commit, branch=publication.branch, url=publication.url or None
    )
