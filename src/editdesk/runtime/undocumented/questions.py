"""A review as a Suspended flow run, which asks for a decision on one text of one draft.

It is suspended from outside, because `suspend_flow_run` would need a process for each draft, gives its state
no message, and shows Resume before the form exists.
"""

import contextlib
import logging
from typing import Literal
from uuid import UUID, uuid4

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import ArtifactCreate, LogCreate
from prefect.client.schemas.objects import FlowRun, State
from prefect.exceptions import ObjectNotFound
from prefect.input import RunInput, keyset_from_paused_state
from prefect.states import Suspended
from pydantic import Field

from editdesk.drafts.draft import Draft
from editdesk.files import digest
from editdesk.history.markdown import plain
from editdesk.history.record import now
from editdesk.redaction import one_line
from editdesk.runtime.liveness import PROCESS
from editdesk.runtime.states import LONGEST_MESSAGE
from editdesk.runtime.undocumented.api import having, query

DEPLOYMENT = "editdesk-review/review"
QUESTION, PAGE = "editdesk.question", "editdesk.page"
"""Labels: the key of the latest suspension, and a digest of the page that it shows."""


class Decision(RunInput):
    # It has no default, since Resume can be pressed before the form has been scrolled into view.
    decision: Literal["approve", "revise", "reject"] = Field(title="decision")
    note: str = Field("", title="note", description="What should change. Revise needs one.")


def review_name(draft: Draft) -> str:
    return f"{draft.site} · review · {one_line(draft.title, 100)}"


async def ask(client: PrefectClient, review: FlowRun, draft: Draft, page: str, news: str = "") -> State[None]:
    """Suspends the run. `news` says why a person is asked again."""
    news = one_line(news, LONGEST_MESSAGE)
    key = uuid4().hex
    waits = f"{draft.name} waits for you. Choose Resume from the ⋮ menu to read it and to decide."
    state: State[None] = Suspended(pause_key=key, message=f"{news} {waits}".strip())
    keyset = keyset_from_paused_state(state)
    state.state_details.run_input_keyset = {str(part): name for part, name in keyset.items()}
    shown = f"> {plain(news)}\n\n{page}" if news else page
    await Decision.with_initial_data(description=shown).asave(keyset, review.id)
    await _show(client, review.id, shown)
    # The next process has the same run count, and must not be taken for dead by this one's label.
    await client.update_flow_run_labels(review.id, {QUESTION: key, PAGE: digest(page), PROCESS: "-"})
    if review.name != review_name(draft):
        await client.update_flow_run(review.id, name=review_name(draft))
    await set_state(client, review, state)
    if QUESTION in review.labels:
        for earlier in await client.filter_flow_run_input(review.id, _inputs_of(review), 3, set()):
            await client.delete_flow_run_input(review.id, earlier.key)
    return state


async def set_state(client: PrefectClient, review: FlowRun, state: State[None]) -> None:
    """The message is logged too, since a run's page opens on its log."""
    line = {"name": "editdesk", "level": logging.INFO, "message": state.message, "timestamp": now()}
    await client.create_logs([LogCreate.model_validate(line | {"flow_run_id": review.id})])
    await client.set_flow_run_state(review.id, state, force=True)


async def answer_to(client: PrefectClient, review: FlowRun) -> Decision | None:
    with contextlib.suppress(ObjectNotFound):
        if found := await client.filter_flow_run_input(review.id, f"{_inputs_of(review)}-response", 1, set()):
            return Decision.model_validate_json(found[0].value)
    return None


def is_asking(review: FlowRun) -> bool:
    """A person's Pause suspends a run too, but with no form."""
    return bool(review.state and review.state.is_paused() and review.state.state_details.run_input_keyset)


def needs_asking(review: FlowRun) -> bool:
    """Whether it has ended with nothing decided, or was created and never suspended."""
    has_ended = review.state is not None and review.state.is_final() and review.state_name != "Crashed"
    return has_ended or QUESTION not in review.labels


def _inputs_of(review: FlowRun) -> str:
    return f"suspended-{review.labels.get(QUESTION)}"


async def _show(client: PrefectClient, review: UUID, page: str) -> None:
    """The page is on the run's Artifacts tab too, where it stays after the decision."""
    wanted = having(flow_run_id=review, key="editdesk-review")
    for earlier in await query(client, "artifacts", artifacts=wanted):
        await client.delete_artifact(earlier["id"])
    fields = {"key": "editdesk-review", "type": "markdown", "description": "The draft, as it was shown"}
    await client.create_artifact(ArtifactCreate(flow_run_id=review, data=page, **fields))
