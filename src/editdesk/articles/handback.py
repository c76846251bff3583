"""The JSON that the agent hands back. A slug and a category become paths, so their form is strict."""

import re
from collections.abc import Sequence
from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StringConstraints, ValidationError

from editdesk.articles.layout import Place
from editdesk.errors import TurnFailed
from editdesk.policy.values import matching
from editdesk.redaction import one_line

M = TypeVar("M", bound=BaseModel)

Slug = Annotated[
    str, matching(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}", "use up to 100 ASCII letters, digits and hyphens")
]
_CATEGORY = r"\w(?:[\w +&-]{0,58}[\w+])?"
Category = Annotated[str, matching(_CATEGORY, "use up to 60 letters, digits and hyphens")]
_Line = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]


class Proposal(BaseModel):
    model_config = ConfigDict(frozen=True)

    title: _Line
    description: _Line
    slug: Slug
    category: Category
    sources: Annotated[tuple[Annotated[str, Field(max_length=2000)], ...], Field(max_length=200)]

    @property
    def subject(self) -> str:
        return f"{self.title} {self.description}"

    @property
    def place(self) -> Place:
        return Place(self.slug, category=self.category)


class Verdict(BaseModel):
    model_config = ConfigDict(frozen=True)

    ok: StrictBool
    findings: tuple[str, ...] = ()

    @property
    def objections(self) -> list[str]:
        reasons = [one_line(finding[:5000], 600) for finding in self.findings[:100]]
        return [] if self.ok else reasons or ["The verdict was not ok, and gave no reason."]


def is_category(name: str) -> bool:
    return re.fullmatch(_CATEGORY, name) is not None


def read_proposal(name: str, text: str, categories: Sequence[str]) -> Proposal:
    proposal = _read(Proposal, name, text)
    if categories and proposal.category not in categories:
        raise TurnFailed(
            f"{name}: category is {proposal.category!r}; use one of {one_line(', '.join(categories), 800)}."
        )
    return proposal


def read_verdict(name: str, text: str) -> Verdict:
    return _read(Verdict, name, text)


def _read(model: type[M], name: str, text: str) -> M:
    try:
        return model.model_validate_json(text)
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, problem['loc'])) or 'the file'}: "
            f"{problem['msg'].removeprefix('Value error, ')}"
            for problem in error.errors()[:10]
        )
        raise TurnFailed(f"{name} is not valid: {one_line('; '.join(problems), 600)}.") from error
