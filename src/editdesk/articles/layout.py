"""Where an article lives: patterns such as `content/{lang}/{category}/{slug}.mdx`, in both directions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Place:
    slug: str
    language: str | None = None
    category: str | None = None


class Layout:
    def __init__(self, pattern: str, languages: Sequence[str]) -> None:
        self.pattern = pattern
        self._only_language = languages[0] if len(languages) == 1 else None
        choices = {"lang": "|".join(map(re.escape, languages)), "category": "[^/]+", "slug": "[^/]+"}
        expression = ""
        for part in re.split(r"(\{(?:lang|category|slug)\})", pattern):
            if (name := part[1:-1]) in choices and part.startswith("{"):
                expression += f"(?P={name})" if f"<{name}>" in expression else f"(?P<{name}>{choices[name]})"
            else:
                expression += re.escape(part)
        self._whole = re.compile(expression)
        self._tail = re.compile(f"(?:^|/){expression}$")

    @property
    def folder(self) -> str:
        """The part that every article's path starts with."""
        return self.pattern.partition("{")[0].rpartition("/")[0]

    def path(self, place: Place) -> str:
        fields = {"lang": place.language, "category": place.category, "slug": place.slug}
        return re.sub(r"\{(lang|category|slug)\}", lambda found: fields[found[1]] or "", self.pattern)

    def place(self, path: str, *, anywhere: bool = False) -> Place | None:
        """`anywhere` lets the path start above the repository's root."""
        found = self._tail.search(path) if anywhere else self._whole.fullmatch(path)
        if found is None:
            return None
        fields = found.groupdict()
        return Place(fields["slug"], fields.get("lang", self._only_language), fields.get("category"))
