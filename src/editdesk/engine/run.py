"""What every step of one site's run is given: what was asked for, and the ways to act on the world."""

import time
from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime

from attrs import frozen

from editdesk.agents.conversation import Conversation
from editdesk.agents.evidence import Evidence
from editdesk.agents.marks import Ending, basis_of, request_of, uploads_of
from editdesk.agents.outputs import Output
from editdesk.delivery.repository import Repository
from editdesk.drafts.draft import Draft
from editdesk.drafts.latest import drafts_of_site
from editdesk.drafts.store import Drafts
from editdesk.engine.batch import Batch
from editdesk.engine.fence import Fence
from editdesk.engine.recorder import Recorder
from editdesk.engine.turns import Turns
from editdesk.events import Event
from editdesk.history.outline import Outline
from editdesk.policy.config import Site
from editdesk.policy.plan import Plan
from editdesk.policy.request import Request


@frozen
class Inputs:
    """What a run works from. They are settled once it has a session, whatever changes after that."""

    base_version: int | None
    topic: str | None
    commit: str | None = None
    """The one whose text a revision is given."""
    passages: frozenset[str] = frozenset()
    """The ids of those that a fix has taken on."""
    are_settled: bool = False

    @classmethod
    def of(cls, conversation: Conversation) -> "Inputs":
        session = conversation.main
        turns = conversation.turns.values()
        passages = frozenset(name for _, turn in turns for name in turn.mark.passages or ())
        topic = request_of(session.metadata).topic
        commit = basis_of(session.metadata)
        return cls(session.agent.version, topic, commit, passages, are_settled=True)


@frozen
class Run:
    site: str
    request: Request
    inputs: Inputs
    previous_base_version: int | None
    may_send: bool
    """False if its steps only read back a run that has ended without a record."""
    batch: Batch
    repository: Repository
    turns: Turns
    fence: Fence
    recorder: Recorder
    _conversation: Conversation

    @property
    def key(self) -> str:
        return self.batch.key

    @property
    def settings(self) -> Site:
        return self.repository.site

    @property
    def drafts(self) -> Drafts:
        return self.batch.drafts

    @property
    def will_push(self) -> bool:
        return self.may_send and not (self.repository.destination.needs_approval or self.request.draft_only)

    @property
    def began_at(self) -> datetime:
        """That of its first session, so that every attempt makes the same draft."""
        return self._conversation.sessions[0].created_at

    def warn(self, *warnings: str) -> None:
        self.recorder.warn(*warnings)

    def tell(self, event: Event) -> None:
        self._conversation.tell(event)

    def evidence_for(self, outputs: Sequence[Output]) -> Evidence:
        return self._conversation.evidence_for(outputs)

    async def open(
        self, plan: Plan, topic: str | None, material: Callable[[], dict[str, str]], commit: str | None
    ) -> tuple[str, ...]:
        """Returns the names of the files that are mounted."""
        if self.may_send:
            await self._conversation.open(plan, self.request.but(topic=topic), material, commit)
        return tuple(uploads_of(self._conversation.main.metadata))

    async def other_runs(self) -> list[Outline]:
        return [one async for one in self.batch.ports.records.outlines(site=self.site) if one.key != self.key]

    async def other_drafts(self) -> list[Draft]:
        """The site's, on any machine, that wait or have been approved and not committed."""
        stored = await self.batch.waiting.get(time.monotonic() - (0 if self.fence.lock.contested else 60))
        folders = self.drafts.folders
        found = await drafts_of_site(self.drafts.store, folders, self.site, stored)
        self.warn(*folders.problems)
        return [draft for draft in found if draft.key != self.key]


Steps = Callable[[Run], Awaitable[Ending]]
"""A job's steps in their order, as a flow lists them."""
