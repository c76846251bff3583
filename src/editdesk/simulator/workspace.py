"""Everything that one simulated account holds, and its ledger."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, TypeVar

from fastapi import Depends, Request

from editdesk.simulator.basics import Json, Refusal, age, page
from editdesk.simulator.script import Conditions, Script
from editdesk.simulator.session import Session

T = TypeVar("T")


class ById(dict[str, T]):
    """Resources of one kind. A request for one that is not there is refused."""

    def __missing__(self, resource_id: str) -> T:
        raise Refusal(f"{resource_id} was not found", 404)


class Workspace:
    def __init__(self) -> None:
        self.script = Script()
        self.answers: Path | None = None
        """If set, each turn is written to this folder and answered there, and not by the script."""
        self.agents = ById[list[Json]]()
        """Every version of each agent, oldest first."""
        self.environments = ById[Json]()
        self.skills = ById[Json]()
        self.skill_versions = ById[tuple[Json, bytes]]()
        self.vaults = ById[Json]()
        self.credentials = ById[list[Json]]()
        """Those of each vault."""
        self.sessions = ById[Session]()
        self.uploads = ById[tuple[Json, bytes]]()
        self.listed_files = ById[bytes]()
        self.calls: list[Json] = []
        self.events_served = 0

    @property
    def conditions(self) -> Conditions:
        return self.script.conditions

    def agent(self, agent_id: str, version: int | None = None) -> Json:
        versions = self.agents[agent_id]
        if version is not None and not 1 <= version <= len(versions):
            raise Refusal(f"{agent_id} has no version {version}", 404)
        return versions[(version or len(versions)) - 1] | {"archived_at": versions[-1]["archived_at"]}

    def listing(self, resources: Iterable[Json], request: Request) -> Json:
        query = request.query_params
        visible = [
            resource
            for resource in resources
            if age(resource["created_at"]) >= self.conditions.listing_lag
            and (query.get("include_archived") == "true" or not resource.get("archived_at"))
        ]
        ordered = visible if query.get("order") == "asc" else visible[::-1]
        return page(ordered, query, 100, self.conditions.page_size)

    def ledger(self) -> Json:
        """What really happened, whatever the client believes."""
        return {
            "calls": self.calls,
            "events_served": self.events_served,
            "uploads": [entry for entry, _ in self.uploads.values()],
            "sessions": [
                session.view() | session.ledger | {"working": session.working, "events": len(session.history)}
                for session in self.sessions.values()
            ],
        }


async def _served(request: Request) -> Workspace:
    workspace: Workspace = request.app.state.workspace
    return workspace


Served = Annotated[Workspace, Depends(_served)]
"""Gives a route the workspace that its application serves."""
