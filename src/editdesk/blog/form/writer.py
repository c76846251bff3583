"""Writing front matter, so that every generator's parser reads back the very value that was given."""

import json
import re
from collections.abc import Mapping
from datetime import date, time
from typing import Any

import tomlkit

from editdesk.blog.form.dates import format_of
from editdesk.front_matter import FENCED, Entry, FrontMatterFormat

# The YAML libraries of Go, Ruby and JavaScript differ on what bare text means, so little is left bare.
_BARE_TEXT = re.compile(
    r"(?!(?:y|n|yes|no|on|off|true|false|null)$)[^\W\d_][\w .'()!?/+。、・-]*(?<! )", re.I
)
_TOML_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)?)?", re.ASCII)
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


class DateText(str):
    """A date, which is written without quotes on a site that has none around its dates."""


def front_matter_text(entries: Mapping[str, Entry], format: FrontMatterFormat) -> str:
    if format == "toml":
        return f"+++\n{tomlkit.dumps({key: _toml(e.value, e.quote) for key, e in entries.items()})}+++\n"
    return "".join(["---\n", *(_yaml_entry(key, entry) for key, entry in entries.items()), "---\n"])


def with_entry(text: str, key: str, entry: Entry) -> str:
    """`text` with one key set where it stands, and everything else as it was written."""
    found = FENCED.match(text)
    if found is None:
        return text
    fence = found[1]
    source = found[2]
    body = text[found.end() :]
    if fence == "+++":
        document = tomlkit.parse(source)
        spelled = next((name for name in document if name.lower() == key.lower()), key)
        document[spelled] = _toml(entry.value, entry.quote)
        return f"+++\n{document.as_string()}+++\n{body}"
    old_entry = rf"^[\"']?{re.escape(key)}[\"']?[ \t]*:.*\n(?:[ \t-].*\n)*"
    before, *after = re.split(old_entry, source, flags=re.MULTILINE | re.IGNORECASE)
    return f"---\n{before}{_yaml_entry(key, entry)}{''.join(after)}---\n{body}"


def _yaml_entry(key: str, entry: Entry) -> str:
    if entry.is_block and isinstance(entry.value, list) and entry.value:
        return "".join([f"{_yaml(key, '')}:\n", *(f"  - {_yaml(v, entry.quote)}\n" for v in entry.value)])
    return f"{_yaml(key, '')}: {_yaml(entry.value, entry.quote)}\n"


def _yaml(value: Any, quote: str) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(_yaml_in_brackets(item, quote) for item in value)}]"
    if isinstance(value, dict):
        pairs = (f"{_yaml_in_brackets(k, '')}: {_yaml_in_brackets(v, quote)}" for k, v in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, str):
        may_be_bare = format_of(value) if isinstance(value, DateText) else _BARE_TEXT.fullmatch(value)
        if not quote and may_be_bare:
            return value
        if quote == "'" and not _UNPRINTABLE.search(value):
            return "'" + value.replace("'", "''") + "'"
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))


def _yaml_in_brackets(value: Any, quote: str) -> str:
    return _yaml(value, quote or ('"' if isinstance(value, str) and "?" in value else ""))


def _toml(value: Any, quote: str = '"') -> Any:
    """TOML has no null, so one is left out."""
    if isinstance(value, list | tuple):
        return [_toml(item) for item in value if item is not None]
    if isinstance(value, dict):
        return {key: _toml(item) for key, item in value.items() if item is not None}
    if isinstance(value, DateText) and not quote and _TOML_DATE.fullmatch(value):
        return tomlkit.value(value)
    # tomlkit writes the escape character in a form that TOML 1.0 does not have.
    return value.replace("\x1b", "") if isinstance(value, str) else value
