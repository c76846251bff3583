"""What the engine needs from outside. `editdesk.runtime` provides it with Prefect."""

from typing import Protocol

import httpx
from attrs import frozen

from editdesk.drafts.ports import Reviews, Store
from editdesk.engine.launch import Launch
from editdesk.history.records import Records
from editdesk.locks import Locks

Unreachable = httpx.HTTPError
"""What any port raises when its server does not answer."""


class Schedule(Protocol):
    async def is_under_way(self, flow_run_id: str) -> bool: ...
    async def has_successor(self) -> bool:
        """Whether the same schedule has a later run that is due already."""


@frozen
class Ports:
    records: Records
    locks: Locks
    store: Store
    reviews: Reviews
    schedule: Schedule
    launch: Launch
