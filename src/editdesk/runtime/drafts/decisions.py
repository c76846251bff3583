"""What a flow or a command needs in order to decide on a draft."""

import contextlib
from collections.abc import AsyncIterator

from prefect.client.orchestration import PrefectClient

from editdesk.drafts.decisions import Decisions
from editdesk.engine.recorder import Listener
from editdesk.policy.config import Config
from editdesk.policy.config_file import load_config
from editdesk.runtime.drafts.store import ServerBoard
from editdesk.runtime.flow_run import OwnFlowRun
from editdesk.runtime.locks import VariableLocks
from editdesk.runtime.records import RecordStore


def decisions_on(
    client: PrefectClient, config: Config, listen: Listener = lambda *_: None, own: OwnFlowRun | None = None
) -> Decisions:
    return Decisions(config, RecordStore(client), VariableLocks(client, own), ServerBoard(client), listen)


@contextlib.asynccontextmanager
async def deciding(listen: Listener) -> AsyncIterator[Decisions]:
    """Inside a flow, whose locks end with its process."""
    async with OwnFlowRun.living() as own:
        yield decisions_on(own.client, load_config(), listen, own)
