"""What a reading finds: names that must be on a list, and findings that no list can allow."""

from collections.abc import Iterable
from typing import Literal

from attrs import frozen

ListName = Literal["elements", "attributes", "schemes", "components", "imports"]
Span = tuple[int, int]
"""The offsets at which a stretch of the source starts and ends."""

OMITTED = "\ufffc"
"""Stands where code, an address or a template's output was, so that the words around it do not join up."""


@frozen
class Edit:
    start: int
    end: int
    text: bytes


@frozen
class Use:
    offset: int
    list: ListName
    name: str
    escape: Edit | None = None
    """For text that is only taken for syntax if the site lists the name."""


@frozen
class MarkupFinding:
    offset: int
    message: str | None
    """None for text that does no harm as it is, but is safer with its escape."""
    escape: Edit | None = None


Sighting = Use | MarkupFinding


class PastLimit(Exception):
    """Its message names the limit."""


def edited(source: bytes, edits: Iterable[Edit]) -> bytes:
    """Of two edits that overlap, the first is made."""
    pieces = []
    position = 0
    for edit in sorted(edits, key=lambda edit: edit.start):
        if edit.start >= position:
            pieces += [source[position : edit.start], edit.text]
            position = edit.end
    return b"".join([*pieces, source[position:]])
