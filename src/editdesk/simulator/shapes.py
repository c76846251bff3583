"""The request bodies that the service accepts. An unknown field is a 400."""

import re
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from editdesk.simulator.basics import Json

BUILT_INS = ("bash", "read", "write", "edit", "glob", "grep", "web_fetch", "web_search")
_HOST = r"(?!.*\.(?:local|internal|invalid|localhost)(?:/|$))(?:[a-z0-9-]+\.)+[a-z][a-z0-9-]*(?:/\S*)?"

Metadata = Annotated[
    dict[Annotated[str, Field(max_length=64)], Annotated[str, Field(max_length=512)] | None],
    Field(max_length=16),
]
Domains = Annotated[list[str], Field(min_length=1, max_length=64)]


class Shape(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Policy(Shape):
    type: Literal["always_allow", "always_ask", "auto"]


class Switch(Shape):
    enabled: bool | None = None
    permission_policy: Policy | None = None


class McpToolConfig(Switch):
    name: str


class ToolConfig(McpToolConfig):
    type: str | None = None
    allowed_domains: Domains | None = None
    blocked_domains: Domains | None = None
    max_content_tokens: int | None = None
    url_sources: Json | None = None
    user_location: Json | None = None

    @model_validator(mode="after")
    def _fits_the_tool(self) -> Self:
        if self.name not in BUILT_INS or self.type not in (None, self.name):
            raise ValueError(f"unknown built-in tool {self.name!r}")
        domains = self.allowed_domains or self.blocked_domains or []
        if (self.allowed_domains and self.blocked_domains) or (domains and not self.name.startswith("web_")):
            raise ValueError("only web tools take domains, and only one of the two lists")
        if len(set(domains)) < len(domains) or not all(re.fullmatch(_HOST, domain) for domain in domains):
            raise ValueError("domains must be distinct public host names")
        return self


class Toolset(Shape):
    type: Literal["agent_toolset_20260401"]
    default_config: Switch | None = None
    configs: list[ToolConfig] = []


class McpToolset(Shape):
    type: Literal["mcp_toolset"]
    mcp_server_name: str
    default_config: Switch | None = None
    configs: list[McpToolConfig] = []


class CustomTool(Shape):
    type: Literal["custom"]
    name: str
    description: str
    input_schema: Json
    permission_policy: Policy | None = None


class Server(Shape):
    type: Literal["url"]
    name: Annotated[str, Field(min_length=1, max_length=255)]
    url: str


class SkillReference(Shape):
    type: Literal["custom", "anthropic"]
    skill_id: str
    version: str | None = None


class Model(Shape):
    id: str
    effort: Literal["low", "medium", "high", "xhigh", "max"] | dict[Literal["type"], str] | None = None
    speed: Literal["standard", "fast"] | None = None
    inference_geo: str | None = None


class ToolsAndServers(Shape):
    tools: list[Annotated[Toolset | McpToolset | CustomTool, Field(discriminator="type")]] = []
    mcp_servers: Annotated[list[Server], Field(max_length=20)] = []


class Overridable(ToolsAndServers):
    model: str | Model | None = None
    system: Annotated[str, Field(max_length=100_000)] | None = None
    skills: Annotated[list[SkillReference], Field(max_length=20)] = []


class AgentUpdate(Overridable):
    name: str | None = None
    description: str | None = None
    metadata: Metadata = {}
    multiagent: Json | None = None
    execution_identity: Json | None = None
    version: int | None = None


class AgentCreate(AgentUpdate):
    name: str
    model: str | Model
    version: None = None


class AgentReference(Shape):
    type: Literal["agent"]
    id: str
    version: int | None = None


class AgentWithOverrides(Overridable):
    type: Literal["agent_with_overrides"]
    id: str
    version: int | None = None


class Money(Shape):
    amount: Annotated[str, Field(pattern=r"^[1-9][0-9]*$")]
    currency: Literal["USD"]


class Budget(Shape):
    type: Literal["limit"]
    max_list_cost: Money


class FileResource(Shape):
    type: Literal["file"]
    file_id: str
    mount_path: Annotated[str, Field(pattern=r"^/mnt/session/uploads/[\w.-]+$")] | None = None


class SessionCreate(Shape):
    agent: str | AgentWithOverrides | AgentReference
    environment_id: str
    title: str | None = None
    metadata: Metadata = {}
    vault_ids: list[str] = []
    resources: Annotated[list[FileResource], Field(max_length=500)] = []
    budget: Budget | None = None


class SessionUpdate(Shape):
    agent: ToolsAndServers | None = None
    budget: Budget | None = None
    metadata: Metadata = {}
    title: str | None = None


class Text(Shape):
    type: Literal["text"]
    text: Annotated[str, Field(min_length=1)]


class Message(Shape):
    type: Literal["user.message"]
    content: Annotated[list[Text], Field(min_length=1)]


class Interrupt(Shape):
    type: Literal["user.interrupt"]


class Confirmation(Shape):
    type: Literal["user.tool_confirmation"]
    tool_use_id: str
    result: Literal["allow", "deny"]
    deny_message: str | None = None


class CustomResult(Shape):
    type: Literal["user.custom_tool_result"]
    custom_tool_use_id: str
    content: list[Text] = []
    is_error: bool | None = None


Event = Annotated[Message | Interrupt | Confirmation | CustomResult, Field(discriminator="type")]


class Send(Shape):
    events: Annotated[list[Event], Field(min_length=1)]


class Networking(Shape):
    type: Literal["unrestricted", "limited"]
    allowed_hosts: list[str] = []
    allow_mcp_servers: bool = False
    allow_package_managers: bool = False


class Cloud(Shape):
    type: Literal["cloud"]
    networking: Networking = Networking(type="unrestricted")


class SelfHosted(Shape):
    type: Literal["self_hosted"]


class EnvironmentUpdate(Shape):
    name: str | None = None
    description: str | None = None
    config: Cloud | SelfHosted | None = None
    metadata: Metadata = {}


class EnvironmentCreate(EnvironmentUpdate):
    name: str


class VaultCreate(Shape):
    display_name: str


class Bearer(Shape):
    type: Literal["static_bearer"]
    mcp_server_url: str
    token: str


class CredentialCreate(Shape):
    auth: Bearer
