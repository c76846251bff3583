"""After a push, the wait for the article's address to answer. It pushes nothing and pays for nothing."""

import asyncio
from pathlib import PurePosixPath

import httpx

from editdesk.blog.addresses import origin_of
from editdesk.blog.blog import Blog
from editdesk.drafts.folder import Drafts
from editdesk.engine.notifications import notify_of
from editdesk.engine.recorder import Recorder
from editdesk.events import Waiting
from editdesk.policy.config import Config
from editdesk.waiting import poll

_NO_HOST = (
    "live_within has no effect, since the blog's host is not known. "
    'Set gate.url to the whole address, as in "https://example.com/posts/{slug}/".'
)
_SECONDS_FOR_AN_ANSWER = 10
_LONGEST_PAUSE = 15


async def wait_until_live(config: Config, recorder: Recorder) -> None:
    """A page that has been waited for once gets one more look, and no second notification."""
    record = recorder.record
    seconds, url = config.site(record.site).live_within, record.url or ""
    is_due = record.outcome == "published" and not (record.is_live or record.is_on_own_branch)
    if seconds is None or not is_due or (record.passages and not url):
        return
    if not origin_of(url):
        recorder.warn(_NO_HOST)
    else:
        is_first = record.is_live is None
        recorder.tell(Waiting(f"{url} to answer"))
        # A cache may have kept the 404 of an earlier look.
        async with httpx.AsyncClient(follow_redirects=True, headers={"cache-control": "no-cache"}) as client:
            is_live = await poll(lambda: _answers(client, url), seconds * is_first, _LONGEST_PAUSE)
        recorder.note_live(is_live=is_live)
        if is_first and not is_live and (problem := await notify_of(config, recorder.record)):
            recorder.warn(problem)
    await recorder.save_again(Drafts(config, record.site).of_run(record.key))


def obstacle_to_waiting(blog: Blog) -> str | None:
    if blog.site.publish == "branch":
        return 'live_within has no effect with publish = "branch", since a page is built only once you merge.'
    return None if blog.knows_its_host else _NO_HOST


async def _answers(client: httpx.AsyncClient, url: str) -> bool:
    try:
        async with asyncio.timeout(_SECONDS_FOR_AN_ANSWER), client.stream("GET", url) as reply:
            # Some hosts send an unknown address on to the front page.
            return reply.is_success and _last_part(reply.url) == _last_part(httpx.URL(url))
    except (httpx.HTTPError, httpx.InvalidURL, TimeoutError):
        return False


def _last_part(url: httpx.URL) -> str:
    return PurePosixPath(url.path.lower().removesuffix(".html").removesuffix("/index")).name
