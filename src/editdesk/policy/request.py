"""What one run may ask for beyond sites.toml. None of it reaches the allowlist."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated, Any, Self
from uuid import UUID

from pydantic import Field, ValidationError, field_validator, model_validator

from editdesk.errors import UsageError
from editdesk.policy.config import ToolDelta
from editdesk.policy.jobs import Job, JobName, job_named
from editdesk.policy.values import RULES, Value, folded, matching
from editdesk.redaction import SECRET, one_line, redact

MAX_TOPIC = 500
"""A topic travels in the session's metadata, whose values hold 512 characters."""
MAX_NOTE = 10_000

_Key = Annotated[str, matching(r"[^\x00-\x1f\x7f-\x9f]{1,200}", "use 1 to 200 characters on one line")]
_Tools = Annotated[tuple[Annotated[str, Field(max_length=40)], ...], Field(max_length=10)]


def generated_key(flow_run_id: UUID, due: datetime) -> str:
    """It is made from the flow run alone, so that Retry comes back to the same one."""
    return f"{due.astimezone(UTC):%Y%m%d-%H%M}-{flow_run_id.hex[-8:]}"


class Request(Value):
    key: _Key | None = None
    topic: Annotated[str, Field(max_length=MAX_TOPIC)] | None = None
    model: Annotated[str, Field(max_length=100)] | None = None
    add_tools: _Tools = ()
    remove_tools: _Tools = ()
    draft_only: bool = False
    allow_similar: bool = False
    job: JobName = "write"
    slug: Annotated[str, Field(max_length=250)] | None = None
    draft: str | None = None
    """The key of a draft that a reviewer sends back."""
    note: Annotated[str, Field(max_length=MAX_NOTE)] | None = None
    rules: tuple[str, ...] = ()
    limit: Annotated[int, Field(ge=1, le=10_000)] | None = None

    @classmethod
    def of(cls, **fields: Any) -> "Request":
        try:
            return cls(**{name: value for name, value in fields.items() if value is not None})
        except ValidationError as error:
            problems = [
                f"{problem['loc'][0] if problem['loc'] else 'tools'}: "
                f"{problem['msg'].removeprefix('Value error, ')}."
                for problem in error.errors()
            ]
            raise UsageError(" ".join(problems)) from None

    @property
    def stated(self) -> dict[str, Any]:
        """What was asked for, as a record and a session keep it."""
        return self.model_dump(mode="json", exclude_defaults=True, exclude={"key"})

    @property
    def definition(self) -> Job:
        return job_named(self.job, self.stated)

    @property
    def tools(self) -> ToolDelta:
        return ToolDelta(add=self.add_tools, remove=self.remove_tools)

    @field_validator("key", "topic", "model", "slug", mode="before")
    @classmethod
    def _plain_and_no_secret(cls, text: str | None) -> str | None:
        if text and SECRET.search(text):
            raise ValueError("it holds what looks like an API key; take that out")
        # A form sends an emptied field as "".
        return one_line(text or "", MAX_TOPIC + 1) or None

    @field_validator("note", mode="before")
    @classmethod
    def _said_and_no_secret(cls, note: str) -> str:
        if not cls._plain_and_no_secret(note):
            raise ValueError("it is empty; say what should change")
        return redact(note).strip()

    @field_validator("rules")
    @classmethod
    def _known(cls, rules: tuple[str, ...]) -> tuple[str, ...]:
        return named_rules(rules, "rules")

    @field_validator("model")
    @classmethod
    def _any_case(cls, model: str | None) -> Any:
        return folded(model)

    @model_validator(mode="after")
    def _a_subject_to_revise(self) -> Self:
        if self.job == "revise" and not (self.slug or self.draft):
            raise UsageError("slug: it is empty. Name the article to revise.")
        return self

    @model_validator(mode="after")
    def _a_valid_delta(self) -> Self:
        try:
            _ = self.tools
        except ValidationError as error:
            raise ValueError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
        return self


def named_rules(typed: Iterable[str], option: str) -> tuple[str, ...]:
    names = dict.fromkeys(name.strip().lower() for text in typed for name in text.split(","))
    if unknown := [name for name in names if name not in RULES]:
        raise UsageError(f"{option}: there is no rule {unknown[0]!r}. The rules are: {', '.join(RULES)}.")
    return tuple(names)
