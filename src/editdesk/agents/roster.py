"""Which of our sessions exist. The service cannot filter by metadata, so one listing serves all sites."""

import asyncio
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import Any

import anthropic

from editdesk.agents.marks import run_of
from editdesk.agents.service import Json, Service, as_json
from editdesk.agents.session import Session

_CLOCK_SKEW = timedelta(minutes=15)
_WORKING = ("running", "rescheduling")


class _Listing:
    """One query, repeated only for a caller who needs an answer newer than the last."""

    def __init__(self, service: Service, key: str | None, **query: Any) -> None:
        self._service, self._key, self._query = service, key, query
        self._begun_at = float("-inf")
        self._by_site: dict[str, list[Json]] = {}
        self._lock = asyncio.Lock()

    async def of(self, site: str, not_before: float) -> list[Session]:
        async with self._lock:
            if self._begun_at < not_before:
                begun_at, by_site = time.monotonic(), defaultdict(list)
                async for session in self._service.api.sessions.list(limit=100, **self._query):
                    if (run := run_of(session.metadata or {})) and self._key in (None, run[1]):
                        by_site[run[0]].append(as_json(session))
                self._begun_at, self._by_site = begun_at, by_site
        sessions = (Session(self._service, resource) for resource in self._by_site.get(site, ()))
        return sorted(sessions, key=lambda session: session.created_at)


class Roster:
    """`not_before` is a `time.monotonic()`: 0 accepts any listing made by this process."""

    def __init__(self, service: Service, agent_id: str, key: str) -> None:
        self._service = service
        self._working = _Listing(service, None, agent_id=agent_id, statuses=list(_WORKING))
        self._ever = _Listing(service, key, agent_id=agent_id, include_archived=True)
        since = datetime.now(UTC) - _CLOCK_SKEW
        self._recent = _Listing(service, key, agent_id=agent_id, created_at_gte=since)

    async def working(self, site: str, not_before: float = 0) -> list[Session]:
        return await self._working.of(site, not_before)

    async def of_run(self, site: str, not_before: float = 0) -> list[Session]:
        """The sessions with this site and key, oldest first."""
        return await self._ever.of(site, not_before)

    async def just_created(self, site: str) -> list[Session]:
        return await self._recent.of(site, time.monotonic())

    async def get(self, session_id: str) -> Session | None:
        try:
            return Session(self._service, as_json(await self._service.api.sessions.retrieve(session_id)))
        except anthropic.NotFoundError:
            return None
