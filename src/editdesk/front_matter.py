"""Reading an article's YAML or TOML front matter: the values, and the manner in which they are written."""

import contextlib
import itertools
import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from datetime import date, time
from functools import cached_property
from typing import Any, Literal

import yaml
from attrs import Factory, frozen

FrontMatterFormat = Literal["yaml", "toml"]
Kind = Literal["string", "boolean", "integer", "number", "date", "list", "table"]

MAX_CHARACTERS = 20_000
_MAX_BRACKETS = 200
_MAX_DEPTH = 20
_MAX_VALUES = 20_000
FENCED = re.compile(r"\A\s*?^(---|\+\+\+)[ \t]*\n(.*?)^\1[ \t]*$\n?", re.DOTALL | re.MULTILINE)
TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TYPED_TAGS = tuple(f"tag:yaml.org,2002:{name}" for name in ("bool", "int", "float", "null"))
_KINDS: dict[type, Kind] = {bool: "boolean", int: "integer", float: "number", list: "list", dict: "table"}

Text = str | tuple[str, ...]


class _TooComplex(Exception):
    pass


@frozen
class Entry:
    value: Any
    """With its type, except that a date stays text."""
    text: Text = ""
    """As it was typed, so that `title: 2026` is a title. A list or a table gives one text for each item."""
    quote: str = '"'
    """The mark around the text, or around a list's items. It is empty for bare text."""
    is_block: bool = False
    """Whether a list has one item on each line."""

    @property
    def kind(self) -> Kind:
        return _KINDS.get(type(self.value), "string")

    @property
    def items(self) -> tuple[str, ...]:
        return tuple(filter(None, [self.text] if isinstance(self.text, str) else self.text))


@frozen
class FrontMatter:
    entries: dict[str, Entry] = Factory(dict)
    length: int = 0
    """In characters, fences included."""
    problem: str | None = None
    format: FrontMatterFormat = "yaml"
    repeated: tuple[str, ...] = ()
    """The keys that stand twice. The later value is the one in `entries`."""

    def get(self, key: str) -> Entry | None:
        """Finds the key in any letter case."""
        return self.entries.get(key) or self._folded.get(key.lower())

    def text(self, key: str) -> str:
        return ", ".join(self.items(key))

    def items(self, key: str) -> tuple[str, ...]:
        return entry.items if (entry := self.get(key)) else ()

    def value(self, key: str) -> Any:
        return entry.value if (entry := self.get(key)) else None

    @cached_property
    def _folded(self) -> dict[str, Entry]:
        return {key.lower(): entry for key, entry in self.entries.items()}


def read_front_matter(text: str) -> FrontMatter:
    found = FENCED.match(text)
    if found is None:
        fix = "Begin the file with YAML between two lines of ---."
        return FrontMatter(problem=f"There is no front matter. {fix}")
    source = found[2]
    length = found.end()
    try:
        if len(source) > MAX_CHARACTERS or sum(map(source.count, ("[", "{", "- -", "? ?"))) > _MAX_BRACKETS:
            raise _TooComplex
        if found[1] == "+++":
            return FrontMatter(_toml_entries(source), length, format="toml")
        root = yaml.compose(source, _LOADER)
        if root is None or isinstance(root, yaml.MappingNode):
            entries = _yaml_entries(root) if root else {}
            return FrontMatter(entries, length, repeated=tuple(dict.fromkeys(_repeated(root))))
        problem = "The front matter must be lines of `key: value`."
    except (_TooComplex, RecursionError):
        problem = "The front matter is too long or too deeply nested. Simplify it."
    except yaml.YAMLError as error:
        cause = getattr(error, "problem", None) or "it cannot be read"
        problem = f"The front matter is not valid YAML: {cause}. Quote values that hold a colon."
    except ValueError as error:
        problem = f"The front matter is not valid TOML: {error}. Text needs quotes."
    return FrontMatter({}, length, problem)


def _yaml_entries(root: yaml.MappingNode) -> dict[str, Entry]:
    entries = {}
    count = itertools.count()
    for key, node in _pairs(root):
        is_list = isinstance(node, yaml.SequenceNode)
        style = getattr(node.value[0] if is_list and node.value else node, "style", None)
        text: Text
        if isinstance(node, yaml.MappingNode):
            text = tuple(f"{name}: {_yaml_text(item)}" for name, item in _pairs(node))
        else:
            text = tuple(map(_yaml_text, node.value)) if is_list else _yaml_text(node)
        quote = style if style in ('"', "'") else ""
        entries[key] = Entry(_yaml_value(node, count, 0), text, quote, is_list and not node.flow_style)
    return entries


def _repeated(node: yaml.Node | None) -> Iterator[str]:
    if isinstance(node, yaml.MappingNode):
        yield from (key for key, count in Counter(key for key, _ in _pairs(node)).items() if count > 1)
        yield from (key for _, item in _pairs(node) for key in _repeated(item))
    elif isinstance(node, yaml.SequenceNode):
        yield from (key for item in node.value for key in _repeated(item))


def _pairs(node: yaml.MappingNode) -> Iterator[tuple[str, Any]]:
    return ((key.value, value) for key, value in node.value if isinstance(key, yaml.ScalarNode))


def _yaml_text(node: yaml.Node) -> str:
    return str(node.value).strip() if isinstance(node, yaml.ScalarNode) else "…"


def _yaml_value(node: yaml.Node, count: Iterator[int], depth: int) -> Any:
    """Counts what it makes, since aliases can multiply a short text. No tag builds an object."""
    if depth > _MAX_DEPTH or next(count) > _MAX_VALUES:
        raise _TooComplex
    if isinstance(node, yaml.MappingNode):
        return {key: _yaml_value(item, count, depth + 1) for key, item in _pairs(node)}
    if isinstance(node, yaml.SequenceNode):
        return [_yaml_value(item, count, depth + 1) for item in node.value]
    if node.tag in _TYPED_TAGS:
        with contextlib.suppress(ValueError, LookupError):
            return yaml.constructor.SafeConstructor().construct_object(node)
    return _yaml_text(node)


def _toml_entries(source: str) -> dict[str, Entry]:
    entries = {}
    for key, typed in tomllib.loads(source).items():
        value = _toml_value(typed, 0)
        text: Text
        if isinstance(value, dict):
            text = tuple(f"{name}: {_toml_text(item)}" for name, item in value.items())
        else:
            text = tuple(map(_toml_text, value)) if isinstance(value, list) else _toml_text(value)
        entries[key] = Entry(value, text, "" if isinstance(typed, date) else '"')
    return entries


def _toml_value(value: Any, depth: int) -> Any:
    if depth > _MAX_DEPTH:
        raise _TooComplex
    if isinstance(value, dict):
        return {key: _toml_value(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_toml_value(item, depth + 1) for item in value]
    return value.isoformat() if isinstance(value, date | time) else value


def _toml_text(value: Any) -> str:
    if isinstance(value, list | dict):
        return "…"
    return str(value).lower() if isinstance(value, bool) else str(value).strip()
