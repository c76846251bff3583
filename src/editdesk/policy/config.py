"""The tables of sites.toml. docs/configuration.md describes each key."""

from collections.abc import Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    PrivateAttr,
    Tag,
    ValidationInfo,
    create_model,
    field_validator,
    model_validator,
)

from editdesk.errors import UsageError
from editdesk.front_matter import FrontMatterFormat, Kind
from editdesk.policy import values
from editdesk.policy.phases import PHASES, VERIFY, WRITER, Phase
from editdesk.policy.tools import expand
from editdesk.policy.values import (
    ANY_CASE,
    Count,
    Dollars,
    Duration,
    FileText,
    Identifier,
    ModelName,
    Name,
    Similarity,
    Timeout,
    ToolName,
)

Names = tuple[Name, ...]
ToolNames = tuple[ToolName, ...]
_Address = Annotated[str, Field(pattern=r"\{slug\}")]
_Severities = dict[values.RuleName, Annotated[Literal["error", "warning", "off"], ANY_CASE]]
Publish = Literal["draft", "branch", "push"]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Delta(Table):
    add: Names = ()
    remove: Names = ()

    @model_validator(mode="after")
    def _not_both(self) -> Self:
        if both := sorted(set(self.add) & set(self.remove)):
            raise ValueError(f"{', '.join(both)} is both added and removed; keep one of the two")
        return self


class ToolDelta(Delta):
    add: ToolNames = ()
    remove: ToolNames = ()

    @model_validator(mode="after")
    def _not_both_by_another_name(self) -> Self:
        if both := sorted(set(expand(self.add)) & set(expand(self.remove))):
            raise ValueError(f"{', '.join(both)} is both added and removed, as part of text_editor; keep one")
        return self


def _form(value: Any) -> str | None:
    if isinstance(value, dict | Delta):
        return "<delta>"
    return "<final>" if isinstance(value, list | tuple) else None


_BY_FORM = Discriminator(
    _form,
    custom_error_type="selection",
    custom_error_message='write a list such as ["a"], or a delta such as { add = ["a"] }',
)
Selection = Annotated[Annotated[Delta, Tag("<delta>")] | Annotated[Names, Tag("<final>")], _BY_FORM]
ToolSelection = Annotated[
    Annotated[ToolDelta, Tag("<delta>")] | Annotated[ToolNames, Tag("<final>")], _BY_FORM
]


Paths = Annotated[
    Annotated[values.ArticlePath, Tag("<one>")]
    | Annotated[dict[values.Language, values.ArticlePath], Tag("<each>")],
    Discriminator(lambda value: "<each>" if isinstance(value, dict) else "<one>"),
]


def _only_one_form(text: str | None, info: ValidationInfo) -> str | None:
    inline = str(info.field_name).removesuffix("_file")
    if info.data.get(inline) is not None:
        raise ValueError(f"{inline} is set too; keep one of the two")
    return text


class BaseTable(Table):
    agent_id: Identifier | None = None
    environment_id: Identifier | None = None
    workspace_id: Identifier | None = None
    version: values.Positive | None = None
    name: Annotated[str, Field(min_length=1, max_length=100)] = "editdesk"
    model: ModelName = "claude-sonnet-5-5"
    system: str | None = None
    system_file: FileText | None = None
    tools: ToolNames = ("web_search", "text_editor")
    allowed_hosts: Names | None = None

    _one_form = field_validator("system_file")(_only_one_form)


class Allow(Table):
    tools: ToolNames
    mcp_servers: Names = ()
    skills: Names | None = None
    models: tuple[ModelName, ...] | None = None


class ServerTable(Table):
    url: values.ServerUrl
    permission: Annotated[Literal["always_allow", "always_ask", "auto"], ANY_CASE]
    vault_id: Identifier | None = None
    sites: Names | None = None


class SkillTable(Table):
    path: values.ProjectPath | None = None
    id: Identifier | None = None

    @model_validator(mode="after")
    def _path_or_id(self) -> Self:
        if (self.path is None) == (self.id is None):
            raise ValueError("give either path or id")
        return self


class PhaseTable(Table):
    tools: ToolNames | None = None
    mcp_servers: Names | None = None
    timeout: Timeout = 1800
    retries: values.Repeats = 2
    retry_delay: Duration = 30
    prompt: FileText | None = None


class VerifyTable(PhaseTable):
    session: Annotated[Literal["own", "shared"], ANY_CASE] = "own"
    model: ModelName | None = None

    @field_validator("model")
    @classmethod
    def _only_in_its_own_session(cls, model: str | None, info: ValidationInfo) -> str | None:
        if info.data.get("session") == "shared":
            raise ValueError('a session cannot change its model; take this out, or use session = "own"')
        return model


_KINDS = {phase.name: VerifyTable if phase is VERIFY else PhaseTable for phase in PHASES}
_TABLES: dict[str, Any] = {name: (kind, Field(default_factory=kind)) for name, kind in _KINDS.items()}
Phases: Any = create_model("Phases", __base__=Table, **_TABLES)


class Limits(Table):
    usd_per_run: Dollars = 3
    usd_per_day: Dollars | None = None
    usd_per_month: Dollars | None = None
    late: Duration = 6 * 3600
    sessions: values.Positive = 10
    requests_per_minute: values.Positive = 500


class ServiceTable(Table):
    listing_lag: Duration = 8
    output_wait: Duration = 30
    betas: tuple[Annotated[str, values.matching(r"[\w.-]+", "write one beta flag in each string")], ...] = ()


class Notify(Table):
    url_env: values.VariableName


class ReportTable(Table):
    schedule: values.Cron | None = None
    days: Annotated[int, Field(ge=1, le=3660, strict=True)] = 7


class Gate(Table):
    required: Names = ("title", "description")
    values: dict[Name, tuple[str, ...]] = {}
    shared: Names = ("slug", "category")
    min_chars: Count = 1500
    min_words: Count = 400
    polite: bool = False
    forbid: Names = ()
    tables: bool = True
    elements: Names = ()
    attributes: Names = ()
    schemes: Names = ()
    components: Names = ()
    imports: Names = ()
    expressions: bool = False
    url: _Address | dict[str, _Address] = {}
    block_similarity: Similarity = 0.50
    warn_similarity: Similarity = 0.35
    command: tuple[str, ...] = ()
    command_timeout: Timeout = 300
    severity: _Severities = {}

    @property
    def least_similarity(self) -> float:
        """Below this, two topics are not even worth a warning."""
        return min(self.warn_similarity, self.block_similarity)


class Site(Table):
    """One site, with `[defaults]` and `[phases]` already laid beneath it."""

    system: str | None = None
    system_file: FileText | None = None
    system_append: str | None = None
    system_append_file: FileText | None = None
    model: ModelName | None = None
    effort: Annotated[Literal["low", "medium", "high", "xhigh", "max"], ANY_CASE] | None = None
    base_version: values.Positive | None = None
    tools: ToolSelection | None = None
    mcp_servers: Selection | None = None
    skills: Selection | None = None
    phases: Phases = Field(default_factory=Phases)
    usd_per_run: Dollars | None = None
    languages: Annotated[tuple[values.Language, ...], Field(min_length=1, max_length=20)] = ("ja", "en")
    revisions: values.Repeats = 2
    schedule: values.Cron | None = None
    timezone: values.TimeZone = "UTC"
    topics: values.ProjectPath | None = None
    repo: values.RepositoryAddress | None = None
    branch: values.Branch | None = None
    generator: values.GeneratorName | None = None
    path: Paths = "content/{lang}/{slug}.md"
    publish: Annotated[Publish, ANY_CASE] = "draft"
    live_within: Duration | None = None
    date_key: Name = "date"
    date_format: values.DateFormat | None = None
    quote_date: bool | None = None
    updated_key: Name | None = None
    front_matter: dict[Name, Any] = {}
    front_matter_types: dict[Name, Annotated[Kind, ANY_CASE]] = {}
    front_matter_format: Annotated[FrontMatterFormat, ANY_CASE] | None = None
    notes: Annotated[tuple[values.ProjectPath, ...], Field(max_length=100)] = ()
    gate: Gate = Field(default_factory=Gate)

    _one_form = field_validator("system_file", "system_append_file")(_only_one_form)

    @property
    def writes_mdx(self) -> bool:
        patterns = [self.path] if isinstance(self.path, str) else self.path.values()
        return self.generator == "mdx" or any(pattern.endswith(".mdx") for pattern in patterns)

    def session_of(self, phase: Phase) -> str:
        table = getattr(self.phases, phase.name)
        return WRITER if isinstance(table, VerifyTable) and table.session == "shared" else phase.session

    @field_validator("languages")
    @classmethod
    def _each_once(cls, languages: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(languages))

    @field_validator("path")
    @classmethod
    def _one_file_per_language(cls, path: str | dict[str, str], info: ValidationInfo) -> str | dict[str, str]:
        languages = info.data.get("languages", ())
        if isinstance(path, str):
            if "{lang}" not in path and len(languages) > 1:
                raise ValueError("the site has several languages, so the path needs {lang}")
            return path
        if missing := [language for language in languages if language not in path]:
            raise ValueError(f"there is no pattern for {', '.join(missing)}; add one, or change `languages`")
        if len({path[language].replace("{lang}", language) for language in languages}) < len(languages):
            raise ValueError("two languages have the same pattern; give each its own")
        return {language: path[language] for language in languages}

    @field_validator("front_matter")
    @classmethod
    def _date_is_stamped(cls, front_matter: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        if (key := info.data.get("date_key")) in front_matter:
            raise ValueError(f"`{key}` is stamped on delivery; take it out, and set date_format if need be")
        return front_matter

    @field_validator("publish")
    @classmethod
    def _somewhere_to_publish(cls, publish: Publish, info: ValidationInfo) -> Publish:
        if publish != "draft" and "repo" in info.data and info.data["repo"] is None:
            raise ValueError('there is nowhere to publish; set repo, or use publish = "draft"')
        return publish


class Config(Table):
    format: Literal[1] = 1
    timezone: values.TimeZone = "UTC"
    base: BaseTable
    allow: Allow
    mcp_servers: dict[Name, ServerTable] = {}
    skills: dict[Name, SkillTable] = {}
    phases: Phases = Field(default_factory=Phases)
    limits: Limits = Field(default_factory=Limits)
    service: ServiceTable = Field(default_factory=ServiceTable)
    notify: Notify | None = None
    report: ReportTable = Field(default_factory=ReportTable)
    sites: Annotated[dict[values.SiteName, Site], Field(min_length=1)]

    _path: Path = PrivateAttr()

    def model_post_init(self, context: Any) -> None:
        self._path = (context or {}).get("path", Path("sites.toml"))

    @property
    def path(self) -> Path:
        return self._path

    @property
    def folder(self) -> Path:
        return self._path.parent

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def today(self) -> date:
        return datetime.now(self.zone).date()

    def site(self, name: str) -> Site:
        if name not in self.sites:
            raise UsageError(f"{self.path} has no site {name!r}. Its sites are: {', '.join(self.sites)}.")
        return self.sites[name]

    def chosen(self, names: Sequence[str]) -> list[str]:
        """The named sites, each once, or all of them if none is named."""
        for name in names:
            self.site(name)
        return list(dict.fromkeys(names or self.sites))

    def base_version(self, site: str) -> int | None:
        """The pinned version for a site, or None for the newest."""
        return self.site(site).base_version or self.base.version

    def budget(self, site: str) -> float:
        return self.site(site).usd_per_run or self.limits.usd_per_run
