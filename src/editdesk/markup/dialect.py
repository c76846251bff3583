"""The ways in which generators depart from CommonMark."""

from typing import Literal

from attrs import frozen

from editdesk.markup.templates.language import Templates


@frozen
class Dialect:
    name: str = "Markdown"
    jsx: bool = False
    """Tags are JSX. There are no HTML blocks, comments, autolinks or indented code."""
    runs_code: bool = False
    """Braces and lines that begin with `import` or `export` are JavaScript."""
    kramdown: bool = False
    """Jekyll's parser, which is older than CommonMark and finds code in other places."""
    math: bool = False
    attribute_lists: bool = False
    """Braces after a heading, or on a line of their own, give attributes to a block."""
    html: Literal["kept", "dropped", "shown"] = "kept"
    """What becomes of HTML. `shown` means that the reader sees the tags."""
    excerpt_end: bytes = b""
    """Where the generator cuts off an excerpt, which it then reads as a text of its own."""
    templates: Templates | None = None
