"""What a flow or a command needs in order to change a draft."""

import contextlib
from collections.abc import AsyncIterator

from prefect.client.orchestration import PrefectClient

from editdesk.drafts.decisions import Decisions
from editdesk.drafts.store import Drafts
from editdesk.policy.config import Config
from editdesk.policy.config_file import load_config
from editdesk.runtime.drafts.reviews import ServerReviews
from editdesk.runtime.drafts.store import DraftStore
from editdesk.runtime.flow_run import OwnFlowRun
from editdesk.runtime.listening import logging_to_prefect
from editdesk.runtime.locks import VariableLocks
from editdesk.runtime.records import RecordStore


def drafts_on(client: PrefectClient, config: Config, own: OwnFlowRun | None = None) -> Drafts:
    locks = VariableLocks(client, own)
    return Drafts(config, DraftStore(client), ServerReviews(client), RecordStore(client), locks)


@contextlib.asynccontextmanager
async def decisions_in_flow() -> AsyncIterator[Decisions]:
    """Its locks end with the flow's process."""
    async with OwnFlowRun.living() as own:
        yield Decisions(drafts_on(own.client, load_config(), own), logging_to_prefect())
