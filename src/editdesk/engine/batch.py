"""What the runs of one flow run share: their key, the connection, the base agent and the limits."""

import asyncio
import functools
from collections.abc import Sequence

from editdesk.agents.base import fetch_agent
from editdesk.agents.conversation import Connection
from editdesk.agents.roster import Roster
from editdesk.agents.service import NO_KEY, Service
from editdesk.agents.uploads import Uploads
from editdesk.drafts.latest import stored_drafts
from editdesk.drafts.store import Drafts
from editdesk.engine.locks import Slots
from editdesk.engine.ports import Ports
from editdesk.engine.reservations import Reservations
from editdesk.errors import UsageError
from editdesk.history.record import RunRecord
from editdesk.policy.agent import Agent
from editdesk.policy.config import Config
from editdesk.policy.lockfile import Project
from editdesk.policy.request import Request, generated_key
from editdesk.waiting import SharedAnswer

_RECENT_RUNS = 5


def lack_of(project: Project, service: Service) -> UsageError | None:
    try:
        if not service.has_key:
            return UsageError(NO_KEY)
        project.require_setup()
    except UsageError as error:
        return error
    return None


class Batch:
    def __init__(
        self, config: Config, sites: Sequence[str], request: Request, ports: Ports, service: Service
    ) -> None:
        self.config = config
        self.sites = sites
        self.request = request
        self.ports = ports
        project = self.project = Project.of(config)
        launch = self.launch = ports.launch
        self.key = request.key or generated_key(launch.flow_run_id, launch.due)
        self.has_new_key = request.key is None and launch.is_first
        """If so, no earlier attempt can have left anything under the key."""
        self.lack = lack_of(project, service)
        """Why the service cannot be used. Only a fix starts in spite of that, since it may need no agent."""
        if self.lack and not request.definition.works_by_passage:
            raise self.lack
        agent_id = "" if self.lack else project.agent_id
        self.roster = Roster(service, agent_id, self.key)
        uploads = Uploads(service, self.key, is_first_attempt=self.has_new_key)
        self.connection = Connection(service, self.roster, uploads, project, self.key)
        self.slots = Slots(ports.locks, config.limits.sessions)
        self.reservations = Reservations(config, ports, service, agent_id)
        self.drafts = Drafts(config, ports.store, ports.reviews, ports.records, ports.locks)
        self.waiting = SharedAnswer(lambda: stored_drafts(ports.store, self.drafts.folders))
        self.interim_saves = asyncio.Lock()
        self._bases: dict[int | None, SharedAnswer[Agent]] = {}
        self._recent = SharedAnswer(lambda: ports.records.latest_of_many(sites))

    async def base(self, version: int | None) -> Agent:
        """Each version is fetched once for all sites. After a failure the next site asks again."""
        fetch = functools.partial(fetch_agent, self.connection.service, self.project.agent_id, version)
        return await self._bases.setdefault(version, SharedAnswer(fetch)).get()

    async def recent_runs(self, site: str, *, afresh: bool) -> list[RunRecord]:
        """Newest first. Sites that start together share one reading, unless it shows a run as running."""
        if 1 < len(self.sites) <= self.config.limits.sessions and not afresh:
            shared = (await self._recent.get()).get(site)
            if shared is not None and all(record.outcome != "running" for record in shared):
                return shared
        return await self.ports.records.latest(site, _RECENT_RUNS)
