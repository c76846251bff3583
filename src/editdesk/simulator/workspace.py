"""Everything that one simulated account holds, and its ledger."""

from collections.abc import Mapping
from typing import TypeVar

from editdesk.simulator.basics import Json, Refusal, age, page
from editdesk.simulator.script import Script
from editdesk.simulator.session import Session

T = TypeVar("T")


class Workspace:
    def __init__(self) -> None:
        self.script = Script()
        self.agents: dict[str, list[Json]] = {}
        """Every version of each agent, oldest first."""
        self.environments: dict[str, Json] = {}
        self.skills: dict[str, Json] = {}
        self.skill_versions: dict[str, tuple[Json, bytes]] = {}
        self.vaults: dict[str, Json] = {}
        self.credentials: list[Json] = []
        self.sessions: dict[str, Session] = {}
        self.uploads: dict[str, tuple[Json, bytes]] = {}
        self.listed_files: dict[str, bytes] = {}
        self.calls: list[Json] = []
        self.events_served = 0

    def agent(self, agent_id: str, version: int | None = None) -> Json:
        versions = lookup(self.agents, agent_id)
        if version is not None and not 1 <= version <= len(versions):
            raise Refusal(f"{agent_id} has no version {version}", 404)
        return versions[(version or len(versions)) - 1] | {"archived_at": versions[-1]["archived_at"]}

    def listing(self, resources: list[Json], query: Mapping[str, str]) -> Json:
        conditions = self.script.conditions
        visible = [
            resource
            for resource in resources
            if age(resource["created_at"]) >= conditions.listing_lag
            and (query.get("include_archived") == "true" or not resource.get("archived_at"))
        ]
        ordered = visible if query.get("order") == "asc" else visible[::-1]
        return page(ordered, query, 100, conditions.page_size)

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


def lookup(resources: Mapping[str, T], resource_id: str) -> T:
    if resource_id not in resources:
        raise Refusal(f"{resource_id} was not found", 404)
    return resources[resource_id]
