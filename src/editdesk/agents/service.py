"""The connection to the service, and the one layer in which calls are retried.

The SDK sends no idempotency key, so it may only retry what is harmless to repeat. Whatever creates
something goes through `Service.once`, which looks before it tries again.
"""

import asyncio
import contextlib
import os
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any, TypeVar

import anthropic
import httpx2
from anthropic import AsyncAnthropic
from pyrate_limiter import Limiter, Rate
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_exponential, wait_random

from editdesk.errors import ServiceError, UsageError
from editdesk.policy.config import Config
from editdesk.proxies import prepare_proxies
from editdesk.redaction import one_line
from editdesk.waiting import poll

T = TypeVar("T")
Json = dict[str, Any]
Fence = Callable[[], Awaitable[None]]
"""Raises unless this attempt may still spend money on the run."""

RETRIES = 7
FILE_BETAS = ["managed-agents-2026-04-01"]
"""The SDK adds no beta header for files, and the service needs it to filter them by session."""
_LONGEST_PAUSE = 300
_WINDOW_MS = 61_000
"""A second more than the service's minute, since requests arrive later than they leave."""
_WRITE_SHARE = 0.6
"""The service allows half as many writes as reads, and our default limit is below the one for reads."""
_SPEND_LIMITS = ("enforced_spend_limit_reached", "contract_spend_limit_reached")
_WORKSPACE_HEADER = "anthropic-workspace-id"
_WORKSPACE_SETTINGS = "base.workspace_id in sites.toml, or ANTHROPIC_WORKSPACE_ID,"
NO_KEY = (
    "No API key was found. Set one with `export ANTHROPIC_API_KEY=...`, "
    "or try editdesk without a key: `editdesk demo`."
)


class Service:
    def __init__(self, client: AsyncAnthropic, streams: httpx2.AsyncClient, config: Config) -> None:
        self.has_key = _has_key(client)
        self.listing_lag = config.service.listing_lag
        self.output_wait = config.service.output_wait
        self.betas = list(config.service.betas) or anthropic.omit
        self.workspace_id = _workspace_id(config)
        """As configured, or else as the service's replies have named it."""
        limit = config.limits.requests_per_minute
        self._requests = Limiter(Rate(limit, _WINDOW_MS))
        self._writes = Limiter(Rate(max(1, int(limit * _WRITE_SHARE)), _WINDOW_MS))
        self._queue = asyncio.Lock()
        self._paused_until = 0.0
        self.api = client.with_options(max_retries=RETRIES, middleware=[self._pace, self._heed]).beta
        """For calls that are harmless to repeat."""
        self.urgent = client.with_options(max_retries=RETRIES, middleware=[self._heed]).beta
        """For stopping a session, which does not queue behind other sites' requests."""
        self.unrepeated = client.with_options(max_retries=0, middleware=[self._heed]).beta
        """For the `act` of `once`."""
        self.streaming = client.with_options(
            max_retries=RETRIES, middleware=[self._pace, self._heed], http_client=streams
        ).beta
        """Streams have their own pool, since each would slow other requests' search for a connection."""

    async def once(
        self,
        act: Callable[[], Awaitable[T]],
        find: Callable[[], Awaitable[T | None]],
        fence: Fence | None = None,
    ) -> T:
        """Makes `act` take effect exactly once. `find` tells whether a call that failed did after all."""

        async def try_once() -> T:
            # The fence comes after the queue, so that its answer is fresh when the request leaves.
            await self._wait_in_queue(write=True)
            if fence:
                await fence()
            try:
                return await act()
            except anthropic.APIError as error:
                # An error in `find` becomes one of ours, which is not retried: the act may have worked.
                with explained():
                    if _may_have_taken_effect(error) and (found := await poll(find, self.listing_lag)):
                        return found
                raise

        return await AsyncRetrying(
            retry=retry_if_exception(is_transient),
            stop=stop_after_attempt(RETRIES + 1),
            wait=wait_exponential(multiplier=0.4, max=8) + wait_random(0, 0.2),
            reraise=True,
        )(try_once)

    async def _wait_in_queue(self, *, write: bool) -> None:
        async with self._queue:
            for limiter in (self._writes, self._requests) if write else (self._requests,):
                await limiter.try_acquire_async()
            while (pause := self._paused_until - time.monotonic()) > 0:  # noqa: ASYNC110 (it can grow)
                await asyncio.sleep(pause)

    async def _pace(self, request: anthropic.APIRequest, call_next: anthropic.AsyncCallNext) -> Any:
        await self._wait_in_queue(write=request.method.lower() != "get")
        return await call_next(request)

    async def _heed(self, request: anthropic.APIRequest, call_next: anthropic.AsyncCallNext) -> Any:
        reply = await call_next(request)
        response = reply.http_response
        self.workspace_id = self.workspace_id or response.headers.get(_WORKSPACE_HEADER)
        if response.status_code == 429:
            body = (await response.aread()).decode(errors="replace")
            if any(code in body for code in _SPEND_LIMITS):
                fix = "Raise it in the Claude Console, or wait for the next period."
                raise ServiceError(f"The organization's spend limit is reached (429). {fix}")
        if response.is_error and (seconds := _retry_after(response)):
            if seconds > _LONGEST_PAUSE:
                raise ServiceError(f"The service asks for a pause of {seconds:.0f} s. Try again after that.")
            # The limit is the organization's, so one site's pause holds for all of them.
            self._paused_until = max(self._paused_until, time.monotonic() + seconds)
        elif response.is_success and _is_web_page(request, response):
            # It comes from a proxy, and the SDK would hand it over as a string.
            await response.aclose()
            raise anthropic.APIConnectionError(message="The reply was a web page.", request=response.request)
        return reply


def new_client(config: Config, *, needs_key: bool = True) -> AsyncAnthropic:
    prepare_proxies()
    try:
        client = AsyncAnthropic(timeout=httpx2.Timeout(60, connect=10))
    except anthropic.AnthropicError as error:
        raise UsageError(f"The API credentials cannot be used: {one_line(str(error), 400)}") from error
    except httpx2.InvalidURL as error:
        fix = "Check ANTHROPIC_BASE_URL and the proxy variables, such as ALL_PROXY and NO_PROXY."
        raise UsageError(f"An address in the environment is not valid. {fix}") from error
    if needs_key and not _has_key(client):
        raise UsageError(NO_KEY)
    key = client.api_key or client.auth_token or "key"
    if not (key.isascii() and key.isprintable() and key == key.strip()):
        raise UsageError("The API key holds a space or another stray character. Set ANTHROPIC_API_KEY again.")
    # The SDK reads the variable itself for every kind of credential but a key or a token.
    workspace_id = config.base.workspace_id if client.credentials else _workspace_id(config)
    return client.with_options(default_headers={_WORKSPACE_HEADER: workspace_id}) if workspace_id else client


def _has_key(client: AsyncAnthropic) -> bool:
    return bool(client.api_key or client.auth_token or client.credentials)


@contextlib.asynccontextmanager
async def connect(config: Config, *, needs_key: bool = True) -> AsyncIterator[Service]:
    client = new_client(config, needs_key=needs_key)
    async with client, anthropic.DefaultAsyncHttpxClient() as streams:
        with explained():
            yield Service(client, streams, config)


@contextlib.contextmanager
def explained() -> Iterator[None]:
    """Turns the SDK's errors into ours, with the fix."""
    try:
        yield
    except anthropic.APIStatusError as error:
        fix = _fix_for(error)
        call = f"{error.request.method} {error.request.url.path}"
        message = one_line(error.api_message or "no message", 400).rstrip(".")
        raise ServiceError(f"The service answered {error.status_code} to {call}: {message}. {fix}") from error
    except anthropic.APIConnectionError as error:
        cause = f"The service at {error.request.url.host} cannot be reached: {one_line(error.message)}"
        raise ServiceError(f"{cause} Check the network, any proxy and ANTHROPIC_BASE_URL.") from error
    except anthropic.AnthropicError as error:
        raise ServiceError(f"The SDK failed: {one_line(str(error), 400)}") from error


def is_transient(error: BaseException) -> bool:
    if isinstance(error, anthropic.APIStatusError):
        return error.status_code in (408, 429) or error.status_code >= 500
    return isinstance(error, anthropic.APIConnectionError)


def as_json(resource: anthropic.BaseModel) -> Json:
    """What was received. The SDK's classes misfile unknown types, so all reading is done on this."""
    return resource.to_dict(mode="json", warnings=False)


def _workspace_id(config: Config) -> str | None:
    named = config.base.workspace_id or os.environ.get("ANTHROPIC_WORKSPACE_ID", "").strip()
    if not re.fullmatch(r"[A-Za-z0-9_-]{0,128}", named):
        fix = "Copy the workspace's id as the Console shows it."
        raise UsageError(f"ANTHROPIC_WORKSPACE_ID = {one_line(repr(named), 80)} is not an id. {fix}")
    return named or None


def _fix_for(error: anthropic.APIStatusError) -> str:
    status = error.status_code
    named = error.request.headers.get(_WORKSPACE_HEADER)
    is_about_workspace = "workspace" in (error.api_message or "").lower()
    if named and is_about_workspace and status in (400, 403, 404):
        return f"Check that {_WORKSPACE_SETTINGS} names a workspace of this key. It is {named} now."
    # Such a key is refused whatever the call, so a command fails at its first, which only reads.
    may_be_first = error.request.method == "GET" and not re.search("/events|/files", error.request.url.path)
    if not named and status == 400 and (is_about_workspace or may_be_first):
        return f"If the key is not bound to one workspace, set {_WORKSPACE_SETTINGS} to the workspace's id."
    return {
        401: "Set ANTHROPIC_API_KEY to a valid key.",
        402: "Check the billing settings in the Claude Console.",
        403: "Use a key whose workspace has access to Managed Agents and to this resource.",
        404: "Check the ids and versions in sites.toml and sites.lock with `editdesk doctor`.",
    }.get(status, "Try again later." if is_transient(error) else "Run `editdesk doctor`.")


def _may_have_taken_effect(error: anthropic.APIError) -> bool:
    never_connected = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
    return is_transient(error) and not (never_connected or isinstance(error, anthropic.RateLimitError))


def _is_web_page(request: anthropic.APIRequest, response: httpx2.Response) -> bool:
    return "html" in response.headers.get("content-type", "") and not request.path.endswith("/content")


def _retry_after(response: httpx2.Response) -> float:
    for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with contextlib.suppress(KeyError, ValueError):
            return float(response.headers[header]) * unit
    return 0
