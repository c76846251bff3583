"""What every step of one site's run is given. No step changes it."""

from collections.abc import Awaitable, Callable

from attrs import frozen

from editdesk.agents.conversation import Conversation
from editdesk.agents.marks import Ending
from editdesk.delivery.repository import Repository
from editdesk.engine.batch import Batch
from editdesk.engine.fence import Fence
from editdesk.engine.recorder import Recorder
from editdesk.engine.turns import Turns
from editdesk.policy.config import Site
from editdesk.policy.request import Request


@frozen
class Run:
    site: str
    request: Request
    earlier_ending: Ending | None
    """Set if an earlier attempt finished the work but not the record."""
    previous_base_version: int | None
    batch: Batch
    repository: Repository
    conversation: Conversation
    turns: Turns
    fence: Fence
    recorder: Recorder

    @property
    def settings(self) -> Site:
        return self.repository.site

    @property
    def will_push(self) -> bool:
        return self.settings.publish != "draft" and not (self.request.draft_only or self.earlier_ending)


Steps = Callable[[Run], Awaitable[Ending]]
"""A job's steps in their order, as a flow lists them."""
