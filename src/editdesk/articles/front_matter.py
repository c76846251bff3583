"""An article's YAML front matter."""

import re
from dataclasses import dataclass, field
from typing import Any

import yaml

MAX_CHARACTERS = 20_000
_MAX_NESTING = 200
_FENCED = re.compile(r"\A\s*?^---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
# Every scalar stays text, so `title: 2026` is a title and no tag builds an object.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)

Value = str | tuple[str, ...]


@dataclass(frozen=True)
class FrontMatter:
    values: dict[str, Value] = field(default_factory=dict)
    length: int = 0
    """In characters, fences included."""
    problem: str | None = None

    def text(self, key: str) -> str:
        value = self.values.get(key, "")
        return value if isinstance(value, str) else ", ".join(value)


def read_front_matter(text: str) -> FrontMatter:
    found = _FENCED.match(text)
    if found is None:
        return FrontMatter(
            problem="There is no front matter. Begin the file with YAML between two lines of ---."
        )
    source, length = found[1], found.end()
    if len(source) > MAX_CHARACTERS or sum(map(source.count, ("[", "{", "- -", "? ?"))) > _MAX_NESTING:
        return FrontMatter({}, length, "The front matter is too long or too deeply nested. Simplify it.")
    try:
        loaded = yaml.load(source, _LOADER) or {}
    except (yaml.YAMLError, RecursionError) as error:
        cause = getattr(error, "problem", None) or "it cannot be read"
        return FrontMatter(
            {}, length, f"The front matter is not valid YAML: {cause}. Quote values that hold a colon."
        )
    if not isinstance(loaded, dict):
        return FrontMatter({}, length, "The front matter must be lines of `key: value`.")
    return FrontMatter({key: _flat(value) for key, value in loaded.items()}, length)


def stamped(text: str, key: str, value: str) -> str:
    """`text` with one key set and everything else as it was written."""
    found = _FENCED.match(text)
    if found is None:
        return text
    old_entry = rf"^[\"']?{re.escape(key)}[\"']?[ \t]*:.*\n(?:[ \t-].*\n)*"
    kept = re.sub(old_entry, "", found[1], flags=re.MULTILINE)
    return f"---\n{kept}{key}: {value}\n---\n{text[found.end() :]}"


def _flat(value: Any) -> Value:
    """One level is all that the rules read, and it keeps YAML aliases from multiplying."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, dict):
        return tuple(f"{key}: {item if isinstance(item, str) else '…'}" for key, item in value.items())
    return tuple(item if isinstance(item, str) else "…" for item in value)
