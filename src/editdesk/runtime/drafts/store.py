"""Drafts as Prefect artifacts."""

from typing import Any

from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate
from prefect.exceptions import PrefectHTTPStatusError

from editdesk.drafts.draft import Draft
from editdesk.drafts.ports import TooLarge
from editdesk.errors import UsageError
from editdesk.runtime.names import DECIDED_TYPE, WAITING_TYPE, draft_keys
from editdesk.runtime.server_reader import Artifacts
from editdesk.runtime.undocumented.api import query

MOST_CHARACTERS = 20_000_000


class DraftStore(Artifacts):
    async def put(self, draft: Draft, *, is_first: bool = False) -> None:
        if sum(map(len, draft.texts.values())) > MOST_CHARACTERS:
            raise TooLarge
        async with self._calls:
            earlier = [] if is_first else await self._artifacts(draft)
            is_listed = draft.is_open or any(artifact["type"] == WAITING_TYPE for artifact in earlier)
            await self._write(draft, WAITING_TYPE if is_listed else DECIDED_TYPE, earlier)

    async def retire(self, draft: Draft) -> None:
        async with self._calls:
            earlier = await self._artifacts(draft)
            if listed := [artifact for artifact in earlier if artifact["type"] == WAITING_TYPE]:
                # One that was too large for the server is stored without its texts.
                whole = draft if listed[0]["data"].get("texts") else draft.but(texts={})
                await self._write(whole, DECIDED_TYPE, earlier)

    async def _write(self, draft: Draft, kind: str, earlier: list[Any]) -> None:
        """The new version is there before any other goes."""
        ours = next((artifact for artifact in earlier if artifact["type"] == kind), None)
        fields = {
            "data": draft.model_dump(mode="json"),
            "description": f"{draft.site}: a draft, {draft.status}",
        }
        try:
            if ours:
                await self._client.update_artifact(ours["id"], ArtifactUpdate.model_validate(fields))
            else:
                named = {"type": kind, "key": draft_keys(*draft.run)[kind]}
                await self._client.create_artifact(ArtifactCreate.model_validate(fields | named))
        except PrefectHTTPStatusError as error:
            if error.response.status_code == 413 and draft.texts:
                raise TooLarge from error
            raise
        for artifact in earlier:
            if artifact is not ours:
                await self._delete(artifact["id"])

    async def _artifacts(self, draft: Draft) -> list[Any]:
        keys = list(draft_keys(*draft.run).values())
        found = await query(self._client, "artifacts", artifacts={"key": {"any_": keys}})
        if any(artifact["data"].get("format", 1) > draft.format for artifact in found):
            raise UsageError(f"The draft {draft.name} is stored by a newer editdesk. Upgrade this one.")
        return found
