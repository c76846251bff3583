"""Keeps the totals current in the UI. A worker does this, so that no run has to read the whole history."""

import math
import time

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate

from editdesk.history.formats import totals_page
from editdesk.history.outline import Outline
from editdesk.history.record import RunName
from editdesk.history.tables import Tally
from editdesk.runtime.records import RecordStore
from editdesk.runtime.undocumented.api import having, query

KEY = "editdesk-totals"
_RECOUNT_SECONDS = 3600
"""Only reading every record shows that one has been deleted."""


class TotalsArtifact(RecordStore):
    def __init__(self, client: PrefectClient) -> None:
        super().__init__(client)
        self._tallies: dict[RunName, Tally] = {}
        self._counted_at = -math.inf
        self._seen: str | None = None
        self._is_shown = False

    async def refresh(self) -> None:
        if time.monotonic() - self._counted_at > _RECOUNT_SECONDS:
            self._seen = await self.last_change()
            self._tallies = {r.run: Tally.of(r) async for r in self.outlines()}
            self._counted_at = time.monotonic()
            self._is_shown = False
        changed, self._seen = await self.changed_since(self._seen)
        self._tallies |= {record.run: Tally.of(Outline.of(record)) for record in changed}
        if changed or not self._is_shown:
            self._is_shown = False
            await self._show(totals_page(self._tallies.values()))
            self._is_shown = True

    async def _show(self, page: str) -> None:
        """In place, since the UI keeps every version that is created under a key."""
        found = await query(self._client, "artifacts", artifacts=having(key=KEY), sort="CREATED_DESC")
        if not found:
            fields = {"type": "markdown", "description": "Runs and costs by site, model and base version"}
            await self._client.create_artifact(ArtifactCreate(key=KEY, data=page, **fields))
        elif found[0]["data"] != page:
            await self._client.update_artifact(found[0]["id"], ArtifactUpdate(data=page))
        for spare in found[1:]:
            await self._delete(spare["id"])
