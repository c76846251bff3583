"""The reviews of the drafts that wait, as flow runs of the review deployment."""

import asyncio
from collections import defaultdict
from typing import Any

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.objects import FlowRun, StateType
from prefect.client.schemas.responses import DeploymentResponse
from prefect.exceptions import ObjectNotFound
from prefect.states import Completed, Pending

from editdesk.drafts.draft import Draft
from editdesk.files import digest
from editdesk.history.record import RunName
from editdesk.redaction import one_line
from editdesk.runtime.states import LONGEST_MESSAGE
from editdesk.runtime.undocumented.api import having, query_all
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

EDITED = "The draft has been edited, or its destination has changed. Decide in its new review."
_MOVED = "The deployments have moved to another work pool. Decide in the draft's new review."
_ENDED = [StateType.COMPLETED, StateType.FAILED, StateType.CANCELLED]


class ServerReviews:
    def __init__(self, client: PrefectClient, calls: asyncio.Lock | None = None) -> None:
        self._client = client
        self._calls = calls or asyncio.Lock()
        self._deployment = SharedAnswer(self._read_deployment)

    async def questions(self) -> dict[RunName, set[str]]:
        if not (deployment := await self._deployment.get()):
            return {}
        found = defaultdict(set)
        for review in await self._reviews(state={"type": {"not_any_": _ENDED}}):
            site, _, key = str(review.parameters.get("draft")).partition("/")
            if review.work_pool_name == deployment.work_pool_name and not needs_asking(review):
                found[site, key].add(str(review.parameters["text_id"]))
        return found

    async def exist(self) -> bool:
        return await self._deployment.get() is not None

    async def ask(self, draft: Draft, question: str, page: str) -> None:
        async with self._calls:
            if not (deployment := await self._deployment.get()):
                return
            ours = None
            for review in await self._reviews_of(*draft.run):
                if review.work_pool_name != deployment.work_pool_name:
                    # No worker may be left to carry out its answer, and a run cannot change its pool.
                    if is_asking(review) or review.state_type == StateType.SCHEDULED:
                        await set_state(self._client, review, Completed(message=_MOVED))
                elif review.parameters["text_id"] == question:
                    ours = review
                else:
                    await self._end([review], EDITED)
            review = ours or await self._create_review(deployment, draft, question)
            if needs_asking(review) or (is_asking(review) and review.labels.get(PAGE) != digest(page)):
                is_stopped = review.state_type == StateType.CANCELLED
                await ask(self._client, review, draft, page, "Cancel decides nothing." * is_stopped)

    async def withdraw(self, run: RunName, news: str) -> None:
        async with self._calls:
            await self._end(await self._reviews_of(*run), news)

    async def _create_review(self, deployment: DeploymentResponse, draft: Draft, question: str) -> FlowRun:
        site, key = draft.run
        return await self._client.create_flow_run_from_deployment(
            deployment.id,
            parameters={"draft": f"{site}/{key}", "text_id": question},
            state=Pending(),
            name=review_name(draft),
            tags=[f"site:{site}", f"key:{key}"],
            idempotency_key=digest(repr([deployment.id, deployment.work_pool_name, site, key, question])),
        )

    async def _end(self, reviews: list[FlowRun], news: str) -> None:
        """One that has been resumed finds out by itself."""
        for review in filter(is_asking, reviews):
            await set_state(self._client, review, Completed(message=one_line(news, LONGEST_MESSAGE)))

    async def _reviews_of(self, site: str, key: str) -> list[FlowRun]:
        return await self._reviews(tags={"all_": [f"site:{site}", f"key:{key}"]})

    async def _reviews(self, **wanted: Any) -> list[FlowRun]:
        if not (deployment := await self._deployment.get()):
            return []
        wanted |= having(deployment_id=deployment.id)
        found = await query_all(self._client, "flow_runs", flow_runs=wanted, sort="ID_DESC")
        return [FlowRun.model_validate(review) for review in found if review["parameters"].get("text_id")]

    async def _read_deployment(self) -> DeploymentResponse | None:
        try:
            return await self._client.read_deployment_by_name(DEPLOYMENT)
        except ObjectNotFound:
            return None
