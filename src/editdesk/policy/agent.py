"""An agent's configuration as a value: of the base, of a site's plan, or of a live session."""

from collections.abc import Mapping
from typing import Any

from attrs import Factory, frozen

Settings = Mapping[str, Any]
"""Permission policies, domain filters and the like. Policy carries them along and never rebuilds them."""


@frozen
class Model:
    id: str
    effort: str | None = None
    speed: str | None = None
    inference_geo: str | None = None


@frozen
class Server:
    name: str
    url: str
    toolset: Settings


@frozen
class Skill:
    id: str
    type: str = "custom"
    version: str | None = None


@frozen
class Agent:
    id: str
    version: int
    model: Model
    system: str | None = None
    tools: tuple[str, ...] = ()
    """What is really on, under the service's names, whether or not the toolset names it."""
    tool_settings: Mapping[str, Settings] = Factory(dict)
    """For every tool that the base could turn on, including those that it has off."""
    on_by_default: tuple[str, ...] = ()
    servers: tuple[Server, ...] = ()
    skills: tuple[Skill, ...] = ()
    multiagent: bool = False
    archived: bool = False
    cloud_role: str | None = None

    @property
    def server_names(self) -> tuple[str, ...]:
        return tuple(server.name for server in self.servers)
