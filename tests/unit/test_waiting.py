import asyncio
import time

from editdesk.waiting import SharedAnswer, poll


async def test_the_last_look_begins_after_the_time_is_up():
    begun_at, looks = time.monotonic(), []

    async def look():
        looks.append(time.monotonic() - begun_at)
        await asyncio.sleep(0.04)

    assert await poll(look, 0.03) is None
    assert looks[-1] >= 0.03
    assert len(looks) == 2


async def test_callers_share_a_request_but_never_one_that_began_before_they_asked():
    requests = []

    async def fetch():
        requests.append(time.monotonic())
        await asyncio.sleep(0.01)
        return len(requests)

    shared = SharedAnswer(fetch)
    first = asyncio.create_task(shared.get())
    while not requests:
        await asyncio.sleep(0)
    later = await asyncio.gather(*(shared.get(time.monotonic()) for _ in range(5)))

    assert (await first, later, await shared.get()) == (1, [2] * 5, 2)
