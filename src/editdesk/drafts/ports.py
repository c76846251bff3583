"""What drafts need from a server. `editdesk.runtime` provides it with Prefect."""

from collections.abc import Collection
from typing import Protocol

from editdesk.drafts.draft import Draft
from editdesk.history.record import RunName, RunRecord


class Source(Protocol):
    """Reads stored drafts, which needs no lock, and for the project's own database no server."""

    is_shared: bool
    """Whether other projects may keep their drafts there too."""

    async def waiting(self) -> list[Draft]:
        """Also any that has been decided and is not yet retired."""

    async def drafts_of(self, runs: Collection[RunName]) -> dict[RunName, Draft]: ...

    async def records_of(self, runs: Collection[RunName]) -> dict[RunName, RunRecord]: ...


class Store(Source, Protocol):
    async def put(self, draft: Draft, *, is_first: bool = False) -> None:
        """Raises TooLarge if the server will not take so much."""

    async def retire(self, draft: Draft) -> None:
        """Takes a decided draft out of `waiting`, once all that follows from the decision is done."""


class Reviews(Protocol):
    async def exist(self) -> bool:
        """There are none until the deployments have been applied."""

    async def questions(self) -> dict[RunName, set[str]]:
        """The id of each question that waits for an answer."""

    async def ask(self, draft: Draft, question: str, page: str) -> None:
        """Asks this question about the draft, and no earlier one."""

    async def withdraw(self, run: RunName, news: str) -> None: ...


class TooLarge(Exception):
    pass
