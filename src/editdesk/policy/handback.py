"""The checks of what the agent hands back. A slug and a category become paths, so their form is strict."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, TypeVar

from pydantic import Field, StrictBool, StringConstraints, TypeAdapter, ValidationError

from editdesk.errors import TurnFailed
from editdesk.front_matter import read_front_matter
from editdesk.policy.values import ANY_CASE, Value, matching
from editdesk.redaction import one_line

M = TypeVar("M", bound=Value)

Slug = Annotated[
    str, matching(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}", "use up to 100 ASCII letters, digits and hyphens")
]
_CATEGORY = r"\w(?:[\w +&-]{0,58}[\w+])?"
Category = Annotated[str, matching(_CATEGORY, "use up to 60 letters, digits and hyphens")]
_Line = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
_REPAIRS = TypeAdapter(dict[str, str])
ClaimVerdict = Literal["supported", "derived", "own", "unsupported"]


class Proposal(Value):
    title: _Line
    description: _Line
    slug: Slug
    category: Category
    sources: Annotated[tuple[Annotated[str, Field(max_length=2000)], ...], Field(max_length=200)]

    @property
    def subject(self) -> str:
        return f"{self.title} {self.description}"


class ClaimAnswer(Value):
    """What verify says of one sentence. A field that is missing is found out when it is confirmed."""

    verdict: Annotated[ClaimVerdict, ANY_CASE]
    url: str | None = None
    quote: Annotated[str, Field(max_length=20_000)] | None = None
    why: str | None = None


class Verdict(Value):
    ok: StrictBool
    findings: tuple[str, ...] = ()
    """They are only remarks if it is `ok`."""
    claims: dict[str, ClaimAnswer] = Field(default_factory=dict)


def is_category(name: str) -> bool:
    return re.fullmatch(_CATEGORY, name) is not None


def read_proposal(files: Mapping[str, str], categories: Sequence[str]) -> Proposal:
    [(name, text)] = files.items()
    proposal = _read(Proposal, name, text)
    if categories and proposal.category not in categories:
        allowed = one_line(", ".join(categories), 800)
        raise TurnFailed(f"{name}: category is {proposal.category!r}; use one of {allowed}.")
    return proposal


def read_articles(files: Mapping[str, str], categories: Sequence[str]) -> None:
    """Only asks that each can be read. The gate judges the rest."""
    for name, text in files.items():
        if problem := read_front_matter(text).problem:
            raise TurnFailed(f"{name} is not valid. {problem}")


def read_verdict(files: Mapping[str, str], asked: Sequence[str]) -> Verdict:
    """`asked` are the ids of the sentences that it must judge."""
    [(name, text)] = files.items()
    verdict = _read(Verdict, name, text)
    if missing := [one for one in asked if one not in verdict.claims]:
        raise TurnFailed(
            f"{name} is not valid: `claims` lacks these ids: {one_line(', '.join(missing), 800)}."
        )
    faulted = {one for one, answer in verdict.claims.items() if answer.verdict == "unsupported"}
    if unknown := sorted(faulted - set(asked)):
        fix = "Fault any other sentence in `findings`."
        raise TurnFailed(f"{name} is not valid: {one_line(', '.join(unknown))} is not in the list. {fix}")
    findings = tuple(one_line(finding[:5000], 600) for finding in verdict.findings[:100] if finding.strip())
    if not (verdict.ok or findings or faulted):
        findings = ("The verdict was not ok, and gave no reason.",)
    return verdict.but(findings=findings, claims={one: verdict.claims[one] for one in asked})


def read_repairs(text: str, asked: Sequence[str] | None) -> tuple[dict[str, str], str | None]:
    """The new texts that can be used, by id, and what is wrong with the answer. None asks for any id."""
    try:
        answers = _REPAIRS.validate_json(text)
    except ValidationError:
        return {}, "It is not one JSON object from each id to a string."
    asked = list(answers) if asked is None else asked
    # An agent that makes up an id may have put its other texts under the wrong ones too.
    if unknown := sorted(answers.keys() - set(asked)):
        return {}, f"It has ids that were not asked for: {one_line(', '.join(unknown))}."
    missing = [name for name in asked if name not in answers]
    return answers, f"It lacks these ids: {one_line(', '.join(missing))}." if missing else None


def read_changes(name: str, text: str, ids: Sequence[str]) -> dict[str, str]:
    """The answer to a revision, which has only the ids that change."""
    answers, problem = read_repairs(text, None)
    if unknown := sorted(answers.keys() - set(ids)):
        problem = f"It has ids that are not in the list: {one_line(', '.join(unknown))}."
    if problem:
        raise TurnFailed(f"{name} is not valid. {problem}")
    return answers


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
