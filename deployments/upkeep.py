"""What each worker keeps current in the UI: the reviews and the totals."""

import asyncio
import contextlib
import logging
from collections.abc import Callable

import httpx
from prefect.client.orchestration import PrefectClient
from prefect.exceptions import ObjectNotFound

from editdesk.deployments.totals import TotalsArtifact
from editdesk.policy.config import Config
from editdesk.runtime.deciding import decisions_on

_TOTALS_SECONDS = 5
_REVIEWS_SECONDS = 15

log = logging.getLogger("editdesk")


async def keep_totals(client: PrefectClient) -> None:
    totals = TotalsArtifact(client)
    while True:
        with contextlib.suppress(httpx.HTTPError, ObjectNotFound):
            await totals.refresh()
        await asyncio.sleep(_TOTALS_SECONDS)


async def keep_reviews(client: PrefectClient, current: Callable[[], Config]) -> None:
    said: set[str] = set()
    while True:
        problems: list[str] = []
        with contextlib.suppress(httpx.HTTPError, ObjectNotFound):
            await decisions_on(client, current()).room.sweep(problems.append)
            for problem in set(problems) - said:
                log.warning("%s", problem)
            said = set(problems)
        await asyncio.sleep(_REVIEWS_SECONDS)
