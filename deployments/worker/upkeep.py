"""What each worker keeps current in the UI: the reviews and the totals."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable
from pathlib import Path

import httpx
from prefect.client.orchestration import PrefectClient
from prefect.exceptions import ObjectNotFound

from editdesk.deployments.worker.idle import IdleCheck
from editdesk.deployments.worker.totals import TotalsArtifact
from editdesk.drafts.folders import Folders
from editdesk.engine.notifications import notify
from editdesk.errors import EditdeskError, UsageError
from editdesk.policy.config import Config
from editdesk.runtime.drafts.decisions import drafts_on

_TOTALS_SECONDS = 5
_REVIEWS_SECONDS = 15

log = logging.getLogger("editdesk")


async def keep_totals(client: PrefectClient, idle: IdleCheck) -> None:
    totals = TotalsArtifact(client)
    async for _ in idle.rounds(_TOTALS_SECONDS):
        with contextlib.suppress(httpx.HTTPError, ObjectNotFound, EditdeskError):
            await totals.refresh()


async def keep_reviews(client: PrefectClient, idle: IdleCheck, current: Callable[[], Config]) -> None:
    said = set[str]()
    edits = _Edits()
    async for _ in idle.rounds(_REVIEWS_SECONDS, 300, lambda: asyncio.to_thread(edits.look, current())):
        problems: list[str] = []
        edits.forget()  # What has changed may be that there is a new draft.
        with contextlib.suppress(httpx.HTTPError, ObjectNotFound):
            await drafts_on(client, current()).sweep(problems.append)
            for problem in set(problems) - said:
                log.warning("%s", problem)
                await notify(current(), "a draft needs a look", problem)
            said = set(problems)


class _Edits:
    """Notices when a person edits a waiting draft or the config."""

    def __init__(self) -> None:
        self._folders: list[Path] = []
        self._next_search_at = 0.0

    def look(self, config: Config) -> list[object]:
        # Among thousands of decided drafts, the search for one that was opened again is made less often.
        if (begun_at := time.monotonic()) >= self._next_search_at:
            self._folders = [draft.folder for draft in Folders(config).open()]
            self._next_search_at = begun_at + min(60, 1000 * (time.monotonic() - begun_at))
        found: list[object] = [config]
        for folder in self._folders:
            with contextlib.suppress(UsageError, OSError):  # The sweep tells of a draft that cannot be read.
                found.append(Folders(config).read(folder))
        return found

    def forget(self) -> None:
        self._next_search_at = 0
