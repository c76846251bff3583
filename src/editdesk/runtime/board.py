"""The drafts that wait: each as an artifact with its text, and as a review if the deployments are there."""

import asyncio
import contextlib
from collections import defaultdict
from typing import Any
from uuid import UUID

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import ArtifactCreate
from prefect.client.schemas.objects import FlowRun, StateType
from prefect.exceptions import ObjectNotFound
from prefect.states import Completed, Pending
from pydantic import ValidationError

from editdesk.articles.copies import Copy
from editdesk.files import digest
from editdesk.redaction import one_line
from editdesk.runtime.private_api import query, query_all
from editdesk.runtime.questions import DEPLOYMENT, PAGE, ask, is_asking, needs_asking, review_name
from editdesk.runtime.states import LONGEST_MESSAGE
from editdesk.runtime.store import run_part

COPY_TYPE = "draft-copy"
EDITED = "The draft has been edited since this page was made. Decide in its new review."
_ENDED = [StateType.COMPLETED, StateType.FAILED, StateType.CANCELLED]


class ServerBoard:
    def __init__(self, client: PrefectClient, calls: asyncio.Lock | None = None) -> None:
        self._client, self._calls = client, calls or asyncio.Lock()
        self._deployment: list[UUID] | None = None

    async def copy_of(self, site: str, key: str) -> Copy | None:
        async with self._calls:
            return next(iter(_parsed(await self._artifacts(site, key))), None)

    async def copies(self) -> list[Copy]:
        wanted = {"type": {"any_": [COPY_TYPE]}}
        return _parsed(await query_all(self._client, "artifacts", artifacts=wanted, sort="KEY_ASC"))

    async def questions(self) -> dict[tuple[str, str], set[str]] | None:
        if not await self._deployed():
            return None
        found = defaultdict(set)
        for review in await self._reviews(state={"type": {"not_any_": _ENDED}}):
            site, _, key = str(review.parameters.get("draft")).partition("/")
            if not needs_asking(review):
                found[site, key].add(str(review.parameters.get("text_id")))
        return found

    async def post(self, copy: Copy, page: str) -> None:
        site, key = copy.manifest.site, copy.manifest.key
        async with self._calls:
            await self._keep(copy)
            if not await self._deployed():
                return
            reviews = await self._reviews_of(site, key)
            ours = next((r for r in reviews if r.parameters["text_id"] == copy.text_id), None)
            await self._end([review for review in reviews if review is not ours], EDITED)
            review = ours or await self._create_review(copy)
            if needs_asking(review) or (is_asking(review) and review.labels.get(PAGE) != digest(page)):
                is_stopped = review.state_type == StateType.CANCELLED
                await ask(self._client, review, copy, page, "Cancel decides nothing." * is_stopped)

    async def withdraw(self, site: str, key: str, news: str) -> None:
        async with self._calls:
            await self._end(await self._reviews_of(site, key), news)
            await self._delete(await self._artifacts(site, key))

    async def _keep(self, copy: Copy) -> None:
        site, key, data = copy.manifest.site, copy.manifest.key, copy.model_dump(mode="json")
        earlier = await self._artifacts(site, key)
        if [artifact["data"] for artifact in earlier] != [data]:
            fields = {"key": _key(site, key), "description": f"{site}: a draft that waits, for the workers"}
            await self._client.create_artifact(ArtifactCreate(type=COPY_TYPE, data=data, **fields))
            await self._delete(earlier)

    async def _create_review(self, copy: Copy) -> FlowRun:
        site, key = copy.manifest.site, copy.manifest.key
        return await self._client.create_flow_run_from_deployment(
            deployment := (await self._deployed())[0],
            parameters={"draft": f"{site}/{key}", "text_id": copy.text_id},
            state=Pending(),
            name=review_name(copy),
            tags=[f"site:{site}", f"key:{key}"],
            idempotency_key=f"{deployment}-{run_part(site, key)}-{copy.text_id}",
        )

    async def _end(self, reviews: list[FlowRun], news: str) -> None:
        """One that has been resumed finds out by itself."""
        for review in filter(is_asking, reviews):
            state: Any = Completed(message=one_line(news, LONGEST_MESSAGE))
            await self._client.set_flow_run_state(review.id, state, force=True)

    async def _delete(self, artifacts: list[Any]) -> None:
        for artifact in artifacts:
            with contextlib.suppress(ObjectNotFound):
                await self._client.delete_artifact(artifact["id"])

    async def _artifacts(self, site: str, key: str) -> list[Any]:
        """Newest first. There are two if a process died while it replaced one."""
        found = await query(self._client, "artifacts", artifacts={"key": {"any_": [_key(site, key)]}})
        return sorted(found, key=lambda artifact: artifact["created"], reverse=True)

    async def _reviews_of(self, site: str, key: str) -> list[FlowRun]:
        return await self._reviews(tags={"all_": [f"site:{site}", f"key:{key}"]})

    async def _reviews(self, **wanted: Any) -> list[FlowRun]:
        if not (deployment := await self._deployed()):
            return []
        wanted["deployment_id"] = {"any_": [str(deployment[0])]}
        found = await query_all(self._client, "flow_runs", flow_runs=wanted, sort="ID_DESC")
        return [FlowRun.model_validate(review) for review in found if review["parameters"].get("text_id")]

    async def _deployed(self) -> list[UUID]:
        """The id of the review deployment, if there is one. It is looked up once."""
        if self._deployment is None:
            try:
                self._deployment = [(await self._client.read_deployment_by_name(DEPLOYMENT)).id]
            except ObjectNotFound:
                self._deployment = []
        return self._deployment


def _key(site: str, key: str) -> str:
    return f"draft-{run_part(site, key)}"


def _parsed(artifacts: list[Any]) -> list[Copy]:
    copies: dict[str, Copy] = {}
    for artifact in artifacts:
        with contextlib.suppress(ValidationError):  # It is from a newer editdesk.
            copies.setdefault(artifact["key"], Copy.model_validate(artifact["data"]))
    return list(copies.values())
