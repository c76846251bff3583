"""After a push, the wait for the article's address to answer."""

import asyncio
from pathlib import PurePosixPath

import httpx

from editdesk.blog.blog import Blog
from editdesk.delivery.destinations import destination_of
from editdesk.waiting import poll

NO_HOST = (
    "live_within has no effect, since the blog's host is not known. "
    'Set gate.url to the whole address, as in "https://example.com/posts/{slug}/".'
)
_SECONDS_FOR_AN_ANSWER = 10
_LONGEST_PAUSE = 15


async def appears(url: str, seconds: float) -> bool:
    # A cache may have kept the 404 of an earlier look.
    async with httpx.AsyncClient(follow_redirects=True, headers={"cache-control": "no-cache"}) as client:
        return await poll(lambda: _answers(client, url), seconds, _LONGEST_PAUSE)


def obstacle_to_waiting(blog: Blog) -> str | None:
    if not destination_of(blog.site).builds_page:
        setting = f'publish = "{blog.site.publish}"'
        return f"live_within has no effect with {setting}, since a page is built only once you merge."
    return None if blog.knows_its_host else NO_HOST


async def _answers(client: httpx.AsyncClient, url: str) -> bool:
    try:
        async with asyncio.timeout(_SECONDS_FOR_AN_ANSWER), client.stream("GET", url) as reply:
            # Some hosts send an unknown address on to the front page.
            return reply.is_success and _last_part(reply.url) == _last_part(httpx.URL(url))
    except (httpx.HTTPError, httpx.InvalidURL, TimeoutError):
        return False


def _last_part(url: httpx.URL) -> str:
    return PurePosixPath(url.path.lower().removesuffix(".html").removesuffix("/index")).name
