"""What one run may ask for beyond sites.toml. None of it reaches the allowlist."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from editdesk.errors import UsageError
from editdesk.policy.config import ToolDelta
from editdesk.policy.values import folded, matching
from editdesk.redaction import SECRET, one_line

MAX_TOPIC = 500
"""A topic travels in the session's metadata, whose values hold 512 characters."""

_Key = Annotated[str, matching(r"[^\x00-\x1f\x7f-\x9f]{1,200}", "use 1 to 200 characters on one line")]
_Tools = Annotated[tuple[Annotated[str, Field(max_length=40)], ...], Field(max_length=10)]


class Request(BaseModel):
    model_config = ConfigDict(frozen=True)

    key: _Key | None = None
    topic: Annotated[str, Field(max_length=MAX_TOPIC)] | None = None
    model: Annotated[str, Field(max_length=100)] | None = None
    add_tools: _Tools = ()
    remove_tools: _Tools = ()
    draft_only: bool = False
    allow_similar: bool = False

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
    def tools(self) -> ToolDelta:
        return ToolDelta(add=self.add_tools, remove=self.remove_tools)

    @field_validator("key", "topic", "model", mode="before")
    @classmethod
    def _plain_and_no_secret(cls, text: str | None) -> str | None:
        if text and SECRET.search(text):
            raise ValueError("it holds what looks like an API key; take that out")
        # A form sends an emptied field as "".
        return one_line(text or "", MAX_TOPIC + 1) or None

    @field_validator("model")
    @classmethod
    def _any_case(cls, model: str | None) -> Any:
        return folded(model)

    @model_validator(mode="after")
    def _a_valid_delta(self) -> Self:
        try:
            _ = self.tools
        except ValidationError as error:
            raise ValueError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
        return self
