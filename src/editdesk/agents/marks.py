"""What editdesk leaves on sessions and messages, so that any attempt can tell what is done.

Live sessions outlast upgrades, so any change but a new optional field needs a new FORMAT and a reader for
the old one.
"""

import json
from collections.abc import Mapping
from typing import Literal

from pydantic import Field, ValidationError

from editdesk.policy.phases import WRITER
from editdesk.policy.request import Request
from editdesk.policy.values import Value

FORMAT = "1"
PROBE = "editdesk_probe"
"""The metadata key of a session of `doctor --live`."""
_PREFIX = "[editdesk] "


class Mark(Value):
    """The first line of every message."""

    format: Literal[1] = 1
    phase: str
    turn: int
    """Counts the phase's messages."""
    round: int
    """Counts the times that work was sent back. A retry keeps its round."""
    tools: tuple[str, ...]
    servers: tuple[str, ...]
    inputs: tuple[str, ...] | None = None
    """For a verdict, a digest of each text that it judges."""
    passages: tuple[str, ...] | None = None
    """For a repair, the ids that were asked for. It is empty for a revision, which may change any."""
    claims: tuple[str, ...] | None = None
    """For a verdict, the ids of the sentences that it must judge."""
    follows: str | None = None
    """For a second look at some of those, the label of the turn that first judged them."""

    @property
    def label(self) -> str:
        return f"{self.phase}-{self.turn}"

    def line(self) -> str:
        return _PREFIX + self.model_dump_json(exclude_none=True)

    @classmethod
    def of(cls, message: str) -> "Mark | None":
        """Only the first line counts, so no text quoted in a message can pass for a mark."""
        line = message.partition("\n")[0]
        try:
            return cls.model_validate_json(line.removeprefix(_PREFIX)) if line.startswith(_PREFIX) else None
        except ValidationError:
            return None


class Ending(Value):
    """How a finished run ended. It is written on the session just before that is archived."""

    outcome: Literal["drafted", "published", "held", "skipped"]
    reason: str = ""
    commit: str | None = None
    branch: str | None = None
    url: str | None = None
    findings: tuple[str, ...] = Field((), exclude=True)


def run_metadata(site: str, key: str, request: Request, basis: str | None, session: str) -> dict[str, str]:
    """A note would not fit in a value, and every start of its job states it."""
    asked = {k: json.dumps(value, ensure_ascii=False) for k, value in request.stated.items() if k != "note"}
    given = {"topic": request.topic, "basis": basis, "session": None if session == WRITER else session}
    plain = {name: text for name, text in given.items() if text}
    fields = {"site": site, "key": key} | asked | plain
    return {"editdesk": FORMAT} | {f"editdesk_{name}": text for name, text in fields.items()}


def uploads_metadata(ids: Mapping[str, str]) -> dict[str, str]:
    return {"editdesk_uploads": json.dumps(ids)} if ids else {}


def uploads_of(metadata: Mapping[str, str]) -> dict[str, str]:
    """The id of each file that is mounted in the session, by its name there."""
    return dict(json.loads(metadata.get("editdesk_uploads", "{}")))


def ending_metadata(ending: Ending) -> dict[str, str | None]:
    fields = ending.model_dump(exclude_defaults=True)
    return {f"editdesk_{field}": value[:512] for field, value in fields.items()}


def run_of(metadata: Mapping[str, str]) -> tuple[str, str] | None:
    """Site and key, if the session is one of ours."""
    site, key = metadata.get("editdesk_site"), metadata.get("editdesk_key")
    return (site, key) if site and key else None


def name_of(metadata: Mapping[str, str]) -> str:
    """The name by which a phase asks for the session."""
    return metadata.get("editdesk_session", WRITER)


def basis_of(metadata: Mapping[str, str]) -> str | None:
    """The commit whose text a revision was given."""
    return metadata.get("editdesk_basis")


def request_of(metadata: Mapping[str, str]) -> Request:
    marked = _fields(metadata, Request)
    return Request.of(**{k: v if k in ("key", "topic") else json.loads(v) for k, v in marked.items()})


def ending_of(metadata: Mapping[str, str]) -> Ending | None:
    marked = _fields(metadata, Ending)
    return Ending.model_validate(marked) if "outcome" in marked else None


def _fields(metadata: Mapping[str, str], model: type[Value]) -> dict[str, str]:
    keys = {field: f"editdesk_{field}" for field in model.model_fields}
    return {field: metadata[key] for field, key in keys.items() if key in metadata}
