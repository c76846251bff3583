"""The drafts that wait: each as an artifact with its text, and as a review if the deployments are there."""

import asyncio
import contextlib
from collections import defaultdict
from typing import Any

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import ArtifactCreate
from prefect.client.schemas.objects import FlowRun, StateType
from prefect.client.schemas.responses import DeploymentResponse
from prefect.exceptions import ObjectNotFound
from prefect.states import Completed, Pending
from pydantic import ValidationError

from editdesk.drafts.copies import Copy
from editdesk.files import digest
from editdesk.redaction import one_line
from editdesk.runtime.names import COPY_TYPE, copy_key
from editdesk.runtime.states import LONGEST_MESSAGE
from editdesk.runtime.undocumented.api import query, query_all
from editdesk.runtime.undocumented.questions import (
    DEPLOYMENT,
    PAGE,
    ask,
    is_asking,
    needs_asking,
    review_name,
    set_state,
)
from editdesk.waiting import SharedAnswer

EDITED = "The draft has been edited since this page was made. Decide in its new review."
_MOVED = "The deployments have moved to another work pool. Decide in the draft's new review."
_ENDED = [StateType.COMPLETED, StateType.FAILED, StateType.CANCELLED]


class ServerBoard:
    def __init__(self, client: PrefectClient, calls: asyncio.Lock | None = None) -> None:
        self._client, self._calls = client, calls or asyncio.Lock()
        self._deployment = SharedAnswer(self._read_deployment)

    async def copy_of(self, site: str, key: str) -> Copy | None:
        async with self._calls:
            return next(iter(_parsed(await self._artifacts(site, key))), None)

    async def copies(self) -> list[Copy]:
        wanted = {"type": {"any_": [COPY_TYPE]}}
        return _parsed(await query_all(self._client, "artifacts", artifacts=wanted, sort="KEY_ASC"))

    async def questions(self) -> dict[tuple[str, str], set[str]]:
        if not (deployment := await self._deployment.get()):
            return {}
        found = defaultdict(set)
        for review in await self._reviews(state={"type": {"not_any_": _ENDED}}):
            site, _, key = str(review.parameters.get("draft")).partition("/")
            if review.work_pool_name == deployment.work_pool_name and not needs_asking(review):
                found[site, key].add(str(review.parameters["text_id"]))
        return found

    async def keep(self, copy: Copy, *, is_first: bool = False) -> None:
        site, key, data = copy.manifest.site, copy.manifest.key, copy.model_dump(mode="json")
        fields = {"key": copy_key(site, key), "description": f"{site}: a draft that waits, for the workers"}
        async with self._calls:
            earlier = [] if is_first else await self._artifacts(site, key)
            if [artifact["data"] for artifact in earlier] != [data]:
                await self._client.create_artifact(ArtifactCreate(type=COPY_TYPE, data=data, **fields))
                await self._delete(earlier)

    async def has_reviews(self) -> bool:
        return await self._deployment.get() is not None

    async def ask(self, copy: Copy, page: str) -> None:
        async with self._calls:
            if not (deployment := await self._deployment.get()):
                return
            ours = None
            for review in await self._reviews_of(copy.manifest.site, copy.manifest.key):
                if review.work_pool_name != deployment.work_pool_name:
                    # No worker may be left to carry out its answer, and a run cannot change its pool.
                    if is_asking(review) or review.state_type == StateType.SCHEDULED:
                        await set_state(self._client, review, Completed(message=_MOVED))
                elif review.parameters["text_id"] == copy.text_id:
                    ours = review
                else:
                    await self._end([review], EDITED)
            review = ours or await self._create_review(deployment, copy)
            if needs_asking(review) or (is_asking(review) and review.labels.get(PAGE) != digest(page)):
                is_stopped = review.state_type == StateType.CANCELLED
                await ask(self._client, review, copy, page, "Cancel decides nothing." * is_stopped)

    async def withdraw(self, site: str, key: str, news: str) -> None:
        async with self._calls:
            await self._end(await self._reviews_of(site, key), news)
            await self._delete(await self._artifacts(site, key))

    async def _create_review(self, deployment: DeploymentResponse, copy: Copy) -> FlowRun:
        site, key = copy.manifest.run
        return await self._client.create_flow_run_from_deployment(
            deployment.id,
            parameters={"draft": f"{site}/{key}", "text_id": copy.text_id},
            state=Pending(),
            name=review_name(copy),
            tags=[f"site:{site}", f"key:{key}"],
            idempotency_key=digest(repr([deployment.id, deployment.work_pool_name, site, key, copy.text_id])),
        )

    async def _end(self, reviews: list[FlowRun], news: str) -> None:
        """One that has been resumed finds out by itself."""
        for review in filter(is_asking, reviews):
            await set_state(self._client, review, Completed(message=one_line(news, LONGEST_MESSAGE)))

    async def _delete(self, artifacts: list[Any]) -> None:
        for artifact in artifacts:
            with contextlib.suppress(ObjectNotFound):
                await self._client.delete_artifact(artifact["id"])

    async def _artifacts(self, site: str, key: str) -> list[Any]:
        """Newest first. There are two if a process died while it replaced one."""
        found = await query(self._client, "artifacts", artifacts={"key": {"any_": [copy_key(site, key)]}})
        return sorted(found, key=lambda artifact: artifact["created"], reverse=True)

    async def _reviews_of(self, site: str, key: str) -> list[FlowRun]:
        return await self._reviews(tags={"all_": [f"site:{site}", f"key:{key}"]})

    async def _reviews(self, **wanted: Any) -> list[FlowRun]:
        if not (deployment := await self._deployment.get()):
            return []
        wanted["deployment_id"] = {"any_": [str(deployment.id)]}
        found = await query_all(self._client, "flow_runs", flow_runs=wanted, sort="ID_DESC")
        return [FlowRun.model_validate(review) for review in found if review["parameters"].get("text_id")]

    async def _read_deployment(self) -> DeploymentResponse | None:
        try:
            return await self._client.read_deployment_by_name(DEPLOYMENT)
        except ObjectNotFound:
            return None


def _parsed(artifacts: list[Any]) -> list[Copy]:
    copies: dict[str, Copy] = {}
    for artifact in artifacts:
        with contextlib.suppress(ValidationError):  # It is from a newer editdesk.
            copies.setdefault(artifact["key"], Copy.model_validate(artifact["data"]))
    return list(copies.values())
