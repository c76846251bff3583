"""From the text of sites.toml to a Config, or to one error that lists every problem."""

import difflib
import os
import shlex
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args, get_origin

from pydantic import BaseModel, ValidationError

from editdesk.errors import UsageError
from editdesk.files import read_text
from editdesk.policy.config import Config, Site
from editdesk.redaction import SECRET, one_line

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

CONFIG_VARIABLE = "EDITDESK_CONFIG"
Toml = dict[str, Any]
"""A table as it was written, before any check."""

Location = tuple[str | int, ...]

_ADVICE = {
    "tuple_type": 'write a list, as in ["a", "b"]',
    "model_type": "write a table",
    "dict_type": "write a table",
    "string_type": "write text in quotes",
    "float_type": "write a number, without quotes",
    "int_type": "write a whole number, without quotes",
    "too_short": "give at least one",
    "string_pattern_mismatch": "it must hold {slug}",
}


def config_path(given: Path | None = None) -> Path:
    return (given or Path(os.environ.get(CONFIG_VARIABLE) or "sites.toml")).expanduser().absolute()


def config_option(config: Config) -> str:
    """What a suggested command needs at its end in order to find this project."""
    is_default = config.path == Path("sites.toml").absolute()
    return "" if is_default else f" --config {shlex.quote(str(config.path))}"


def load_config(given: Path | None = None) -> Config:
    path = config_path(given)
    if not path.exists():
        fix = "Run `editdesk add` or `editdesk init`, or name a file with --config."
        raise UsageError(f"{path} does not exist. {fix}")
    return parse_config(read_text(path), path)


def parse_config(text: str, path: Path) -> Config:
    try:
        written = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        fix = "Comments start with #, text needs quotes."
        raise UsageError(f"{path} is not valid TOML: {error}. {fix}") from error
    except (RecursionError, ValueError) as error:
        raise UsageError(f"{path} holds a value that is nested too deeply or is too long.") from error

    problems = list(_cross_problems(written))
    try:
        context = {"path": path, "folder": path.parent, "texts": {}}
        config = Config.model_validate(_with_defaults(written), context=context)
    except ValidationError as error:
        problems[:0] = [_describe(detail, written) for detail in error.errors() if not _is_echo(detail)]
    if problems:
        unique = list(dict.fromkeys(problems))
        count = "1 problem" if len(unique) == 1 else f"{len(unique)} problems"
        raise UsageError("\n  ".join([f"{path} has {count}:", *unique]))
    return config


def _table(parent: Mapping[str, Any], key: str) -> Toml:
    value = parent.get(key)
    return value if isinstance(value, dict) else {}


def _with_defaults(written: Toml) -> Toml:
    shared: Toml = {key: written[key] for key in ("timezone", "phases") if key in written}
    defaults = _laid_over(shared, _table(written, "defaults"))
    merged = {k: value for k, value in written.items() if k != "defaults" or not isinstance(value, dict)}
    if sites := _table(written, "sites"):
        tables = {name: _laid_over(defaults, site) for name, site in sites.items() if isinstance(site, dict)}
        merged["sites"] = sites | tables
    return merged


def _laid_over(below: Toml, above: Toml, depth: int = 0) -> Toml:
    """`gate` and `phases` merge key by key. Any other key, a delta included, replaces the one below."""
    replaced = {key.removesuffix("_file") for key in above}
    merged = {key: value for key, value in below.items() if key.removesuffix("_file") not in replaced}
    for key, value in above.items():
        mergeable = key in ("gate", "phases") if depth == 0 else depth == 1
        if mergeable and isinstance(value, dict) and isinstance(below.get(key), dict):
            value = _laid_over(below[key], value, depth + 1)
        merged[key] = value
    return merged


def _cross_problems(written: Toml) -> Iterator[str]:
    sites = _table(written, "sites")
    first_spelling: dict[str, str] = {}
    for name in sites:
        if (other := first_spelling.setdefault(name.lower(), name)) != name:
            yield f"sites.{name}: differs from sites.{other} only in letter case; rename one."
    for name, server in _table(written, "mcp_servers").items():
        owners = server.get("sites") if isinstance(server, dict) else None
        for owner in owners if isinstance(owners, list) else ():
            if isinstance(owner, str) and owner not in sites:
                yield f"mcp_servers.{name}.sites: there is no site {owner!r}; {_suggest(owner, list(sites))}"


def _is_echo(detail: "ErrorDetails") -> bool:
    """Pydantic also calls a list too short when its items were invalid."""
    return detail["type"] == "too_short" and bool(detail["input"])


def _describe(detail: "ErrorDetails", written: Toml) -> str:
    location = tuple(part for part in detail["loc"] if not str(part).endswith(("]", ">", "constrained-str")))
    where = one_line(".".join(str(part) for part in _origin(location, written) if isinstance(part, str)))
    if detail["type"] == "extra_forbidden":
        return f"{where}: unknown key; {_suggest(str(location[-1]), _keys_at(location[:-1]))}"
    if detail["type"] == "missing":
        return f"{where}: missing; add it."
    advice = _ADVICE.get(detail["type"], detail["msg"].removeprefix("Value error, ")).rstrip(".")
    value = detail["input"]
    hidden = location[0] == "notify" or (location[-1] == "repo" and "@" in str(value))
    if hidden or isinstance(value, dict) or SECRET.search(str(value)):
        return f"{where}: {advice}."
    return f"{where} = {one_line(repr(value), 80)}: {advice}."


def _origin(location: Location, written: Toml) -> Location:
    """Where a site's key was typed, so that one slip in `[defaults]` is one problem and not one per site."""
    if location[0] != "sites" or len(location) < 3:
        return location
    for candidate in (location, ("defaults", *location[2:]), location[2:]):
        table: Any = written
        for part in candidate:
            table = table.get(part) if isinstance(table, dict) else table
        if table is not None:
            return candidate
    return location


def _keys_at(location: Location) -> list[str]:
    def tables_in(annotation: Any) -> Iterator[type[BaseModel]]:
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            yield annotation
        for argument in get_args(annotation):
            yield from tables_in(argument)

    table: type[BaseModel] = Config
    parts = iter(location)
    for part in parts:
        annotation = table.model_fields[str(part)].annotation
        if get_origin(annotation) is dict:
            next(parts)
        table = next(tables_in(annotation), Site)
    return [*table.model_fields, *(["defaults"] if table is Config else [])]


def _suggest(typed: str, known: Sequence[str]) -> str:
    if close := difflib.get_close_matches(typed.lower()[:100], known, n=1):
        return f"did you mean {close[0]!r}?"
    return f"use one of: {one_line(', '.join(known), 400)}."
