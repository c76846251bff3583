"""One article in one language."""

import re
from array import array
from functools import cached_property

from attrs import frozen

from editdesk.blog.layout import Place
from editdesk.blog.sentences import fingerprint, long_sentences
from editdesk.errors import UsageError
from editdesk.files import decode
from editdesk.front_matter import FrontMatter, read_front_matter


@frozen(eq=False)
class Article:
    file: str
    text: str
    language: str
    place: Place | None
    """None for a loose file, whose path says nothing about its slug or category."""
    published: bool = False
    unreadable: str | None = None
    on_branch: bool = False
    """Whether it is on a branch that waits to be merged."""

    @classmethod
    def from_bytes(
        cls, file: str, content: bytes | OSError, place: Place | None, *, published: bool
    ) -> "Article":
        try:
            if isinstance(content, OSError):
                raise UsageError(f"The file cannot be read: {content.strerror}.")
            text = decode(content, "The file")
            unreadable = None
        except UsageError as error:
            text, unreadable = "", str(error)
        return cls(file, text, (place and place.language) or "", place, published, unreadable)

    @cached_property
    def front(self) -> FrontMatter:
        return read_front_matter(self.text)

    @property
    def body(self) -> str:
        return self.text[self.front.length :]

    @cached_property
    def sentences(self) -> "array[int]":
        """Fingerprints of the long ones, from the raw text: to parse every old article takes seconds."""
        return array("q", {fingerprint(sentence) for _, sentence in long_sentences(self.body)})

    @property
    def slug(self) -> str:
        """What the languages of one article have in common."""
        return (self.place.slug if self.place else self.front.text("slug") or self.file).lower()

    @property
    def title(self) -> str:
        return self.front.text("title")

    @property
    def subject(self) -> str:
        """What is compared to find a repeated topic."""
        return f"{self.title} {self.front.text('description')}".strip()

    def line_of(self, key: str) -> int:
        found = re.search(rf"(?mi)^[\"']?{re.escape(key)}[\"']?\s*[:=]", self.text[: self.front.length])
        return self.text.count("\n", 0, found.start()) + 1 if found else 1
