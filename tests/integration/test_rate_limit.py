import asyncio
import time

from editdesk.agents import service
from editdesk.policy.config_file import load_config


async def test_the_client_keeps_under_its_rate_limit_and_writes_get_a_smaller_share(
    bare_project, monkeypatch
):
    monkeypatch.setattr(service, "_WINDOW_MS", 600)
    bare_project.configure(limits={"requests_per_minute": 5})

    async with service.connect(load_config()) as connected:
        began_at = time.time()
        await asyncio.gather(*(connected.api.vaults.create(display_name="v") for _ in range(4)))
        await asyncio.gather(*(connected.api.agents.list() for _ in range(7)))

    delays = [call["at"] - began_at for call in bare_project.workspace.calls]
    assert (delays[3] > 0.55, delays[10] > 1.15) == (True, True)
