"""The kinds of value that sites.toml holds, each with the fix in its error message."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo

from editdesk.errors import UsageError
from editdesk.files import read_text
from editdesk.policy.cron import checked_cron

GENERATORS = ("hugo", "jekyll", "markdown", "mdx", "zenn")
"""Each names a module in `blog/generators/`."""

RULES = (
    "boilerplate",
    "broken-ending",
    "command",
    "dead-link",
    "forbidden",
    "front-matter",
    "language-pair",
    "length",
    "polite-style",
    "same-topic",
    "secret",
    "sources",
    "unrendered-bold",
    "unseen-source",
    "unsupported-syntax",
)
"""Each names a module in `gate/rules/`."""

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION_PART = r"(\d{1,9}(?:\.\d{1,9})?)\s*(ms|s|m|h|d)\s*"


def folded(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def matching(pattern: str, advice: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(advice)
        return value

    return AfterValidator(check)


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not re.fullmatch(f"(?:{_DURATION_PART})+", folded(value)):
        raise ValueError('write a duration such as "45s", "30m" or "1h30m"')
    return sum(float(amount) * _SECONDS[unit] for amount, unit in re.findall(_DURATION_PART, folded(value)))


def _time_zone(value: str) -> str:
    try:
        return ZoneInfo(value).key
    except (KeyError, ValueError, OSError):
        for name in available_timezones():
            if name.lower() == folded(value):
                return name
        raise ValueError('no such time zone; write an IANA name such as "Asia/Tokyo"') from None


def _server_url(value: str) -> str:
    parts = urlsplit(value)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError('write a full URL such as "https://mcp.example.com/blog"')
    if parts.username or parts.password:
        raise ValueError("keep the credential in a vault and name it with vault_id, not in the URL")
    return value


def _language(value: str) -> str:
    primary, dash, region = value.strip().partition("-")
    if not re.fullmatch(r"[A-Za-z]{2,3}(-[A-Za-z0-9]{2,8})?", value.strip()):
        raise ValueError('write a language code such as "ja" or "en"')
    return primary.lower() + dash + region


def _in_project(value: Any, info: ValidationInfo) -> Path:
    if not isinstance(value, str) or not value or "\0" in value:
        raise ValueError("write a path, in quotes")
    folder: Path = (info.context or {}).get("folder", Path())
    try:
        return folder / Path(value).expanduser()
    except RuntimeError:
        raise ValueError("there is no user by the name after ~; write the whole path") from None


def _file_text(value: Any, info: ValidationInfo) -> str:
    path = _in_project(value, info)
    # Thousands of sites may share one file.
    texts: dict[Path, str] = (info.context or {}).get("texts", {})
    try:
        if path not in texts:
            texts[path] = read_text(path)
    except UsageError as error:
        raise ValueError(str(error)) from error
    return texts[path]


class LocalRepository(str):
    """A whole path."""

    as_written: str
    """As sites.toml has it, which is the same on every machine."""


def _repository(value: str, info: ValidationInfo) -> str:
    if value.startswith("-") or "::" in value.partition("/")[0]:
        raise ValueError("write a git URL or the path of a local repository")
    parts = urlsplit(value)
    if parts.password or (parts.username and parts.scheme in ("http", "https") and len(parts.username) > 30):
        raise ValueError("keep the credential in git's credential helper or an SSH key, not in the URL")
    if re.match(r"[^/]+:", value):
        return value
    local = LocalRepository(_in_project(value, info))
    local.as_written = value
    return local


def _article_path(value: str) -> str:
    fields = re.findall(r"\{(.*?)\}", value)
    if "slug" not in fields or set(fields) - {"slug", "lang", "category", "date", "year", "month", "day"}:
        optional = "{lang}, {category}, {date}, {year}, {month} and {day}"
        raise ValueError(f"it needs {{slug}}, and may hold {optional}, but no other placeholder")
    if "\\" in value or any(part.lower() in ("", ".", "..", ".git") for part in value.split("/")):
        raise ValueError('write a path inside the repository, as in "content/{lang}/{slug}.md"')
    return value


def _one_of(names: Sequence[str]) -> AfterValidator:
    return matching("|".join(names), f"use one of: {', '.join(names)}")


def _date_format(value: str) -> str:
    is_known = re.fullmatch(r"(?:%(?:[YymdHMSbBaAzfeFTIp]|:z|-[dmHI])|[^%\x00-\x1f]){1,60}", value)
    has_day = "%F" in value or all(re.search(part, value) for part in ("%[Yy]", "%-?[mbB]", "%-?[de]"))
    if not (is_known and has_day):
        raise ValueError('write a strftime format with year, month and day, as in "%Y-%m-%dT%H:%M:%S%:z"')
    return value


ANY_CASE = BeforeValidator(folded)
Name = Annotated[str, Field(min_length=1, max_length=255)]
ToolName = Annotated[Name, ANY_CASE]
ModelName = Annotated[Name, ANY_CASE]
Identifier = Annotated[str, matching(r"[A-Za-z0-9_-]{1,128}", "copy the id as the Console shows it")]
_SITE_ADVICE = "name a site with up to 64 letters, digits, '-', '_' or '.'"
SiteName = Annotated[str, matching(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", _SITE_ADVICE)]
Branch = Annotated[str, matching(r"\w[\w-]*(?:[./]\w[\w-]*)*", 'write a branch name such as "main"')]
Count = Annotated[int, Field(ge=0, strict=True)]
Positive = Annotated[int, Field(ge=1, strict=True)]
Repeats = Annotated[int, Field(ge=0, le=20, strict=True)]
Similarity = Annotated[float, Field(gt=0, le=1)]
Dollars = Annotated[float, Field(ge=0.01, le=1_000_000, strict=True)]
Duration = Annotated[float, Field(ge=0, le=366 * 86400, strict=True), BeforeValidator(_seconds)]
Timeout = Annotated[Duration, Field(gt=0)]
Cron = Annotated[str, AfterValidator(checked_cron)]
TimeZone = Annotated[str, AfterValidator(_time_zone)]
ServerUrl = Annotated[str, AfterValidator(_server_url)]
Language = Annotated[str, AfterValidator(_language)]
ProjectPath = Annotated[Path, BeforeValidator(_in_project)]
FileText = Annotated[str, BeforeValidator(_file_text)]
"""A path in sites.toml, and the text of that file once loaded."""
RepositoryAddress = Annotated[str, AfterValidator(_repository)]
ArticlePath = Annotated[str, AfterValidator(_article_path)]
GeneratorName = Annotated[str, ANY_CASE, _one_of(GENERATORS)]
RuleName = Annotated[str, ANY_CASE, _one_of(RULES)]
DateFormat = Annotated[str, AfterValidator(_date_format)]
_VARIABLE_ADVICE = "name an environment variable; the URL itself is a secret"
VariableName = Annotated[str, matching(r"[A-Za-z_][A-Za-z0-9_]*", _VARIABLE_ADVICE)]


class Value(BaseModel):
    model_config = ConfigDict(frozen=True)

    def but(self, **fields: Any) -> Self:
        """A copy with these fields, which are not validated."""
        return self.model_copy(update=fields)
