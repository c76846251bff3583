"""Which of our sessions exist. The service cannot filter by metadata, so one listing serves all sites."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import anthropic

from editdesk.agents.marks import run_of
from editdesk.agents.service import Json, Service, as_json
from editdesk.agents.session import Session
from editdesk.waiting import SharedAnswer

CLOCK_SKEW = timedelta(minutes=15)


class Roster:
    """Sessions come oldest first. `not_before` is as for `SharedAnswer.get`."""

    def __init__(self, service: Service, agent_id: str, key: str | None) -> None:
        self._service = service
        self._agent_id = agent_id
        self._key = key
        self._working = self._listing(None, statuses=["running", "rescheduling"])
        self._ever = self._listing(key, include_archived=True)
        self._recent = self._listing(key, created_at_gte=datetime.now(UTC) - CLOCK_SKEW)

    async def working(self, site: str, not_before: float = 0) -> list[Session]:
        return self._sessions((await self._working.get(not_before))[site])

    async def of_run(self, site: str, not_before: float = 0) -> list[Session]:
        return self._sessions((await self._ever.get(not_before))[site])

    async def just_created(self, site: str) -> list[Session]:
        return self._sessions((await self._recent.get(time.monotonic()))[site])

    async def has_any(self, since: datetime) -> bool:
        """Whether the key has a session, for any site, that was created since then."""
        return bool(
            await self._listing(self._key, include_archived=True, created_at_gte=since - CLOCK_SKEW).get()
        )

    async def named(self, ids: Sequence[str]) -> list[Session]:
        """A session that has been deleted is left out."""
        found = []
        for session_id in ids:
            with contextlib.suppress(anthropic.NotFoundError):
                found.append(as_json(await self._service.api.sessions.retrieve(session_id)))
        return self._sessions(found)

    def _listing(self, key: str | None, **query: Any) -> SharedAnswer[dict[str, list[Json]]]:
        async def by_site() -> dict[str, list[Json]]:
            found = defaultdict(list)
            async for session in self._service.api.sessions.list(agent_id=self._agent_id, limit=100, **query):
                if (run := run_of(session.metadata or {})) and key in (None, run[1]):
                    found[run[0]].append(as_json(session))
            return found

        return SharedAnswer(by_site)

    def _sessions(self, resources: list[Json]) -> list[Session]:
        sessions = (Session(self._service, resource) for resource in resources)
        return sorted(sessions, key=lambda session: session.created_at)
