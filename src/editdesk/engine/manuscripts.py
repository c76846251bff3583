"""The values that pass from step to step.

They are attrs classes because Prefect looks inside dataclasses and pydantic models, and would draw an edge
in the graph for every part that two steps happen to share.
"""

import json

from attrs import frozen

from editdesk.agents.marks import Ending
from editdesk.agents.outputs import Output
from editdesk.articles.clone import Publication
from editdesk.articles.form import Formed
from editdesk.articles.layout import Place
from editdesk.articles.library import Library
from editdesk.policy.handback import Proposal
from editdesk.policy.plan import Plan
from editdesk.redaction import one_line

_ROOM_FOR_PROPOSAL = 1800


@frozen
class Brief:
    topic: str | None
    library: Library
    """The site's other articles, against which the topic and the text are judged."""


@frozen
class OpenSession:
    plan: Plan
    brief: Brief
    mounted: tuple[str, ...]
    """The names of the files that the session was created with."""


@frozen
class Commission:
    """A proposal, and its file, in which the agent may have noted more."""

    proposal: Proposal
    file: Output
    round: int = 1
    clashes: tuple[str, ...] = ()

    @property
    def place(self) -> Place:
        return Place(self.proposal.slug, category=self.proposal.category)

    @property
    def text(self) -> str:
        """A long one is cut down to its head, and the agent is sent to the file for the rest."""
        if not self.needs:
            return self._whole
        head = {k: one_line(text, 400) for k, text in self.proposal.model_dump(exclude={"sources"}).items()}
        short = json.dumps(head, ensure_ascii=False, indent=1)
        return f"{short}\n\nIts sources, outline and notes are in the outputs folder, as {self.file.name}."

    @property
    def needs(self) -> list[Output]:
        return [self.file] if len(self._whole) > _ROOM_FOR_PROPOSAL else []

    @property
    def _whole(self) -> str:
        settled = json.loads(self.file.text) | {"slug": self.proposal.slug}
        return json.dumps(settled, ensure_ascii=False, indent=1)


@frozen
class Manuscript:
    """The article as one round of editing left it."""

    commission: Commission
    round: int
    files: dict[str, Output]

    @property
    def needs(self) -> list[Output]:
        return [*self.commission.needs, *self.files.values()]

    @property
    def texts(self) -> dict[str, str]:
        return {language: output.text for language, output in self.files.items()}


@frozen
class Judgement:
    """What the gate or verify found, together with the very text that it judged."""

    manuscript: Manuscript
    formed: Formed
    """The manuscript in the site's form."""
    findings: tuple[str, ...] = ()
    line_note: str = ""
    """Tells the agent how the findings' line numbers differ from those of its own files."""


def published(publication: Publication) -> Ending:
    return Ending(outcome="published", commit=publication.commit, branch=publication.branch)
