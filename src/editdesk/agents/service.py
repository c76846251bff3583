"""The connection to the service, and the one layer in which calls are retried.

The SDK sends no idempotency key, so it may only retry what is harmless to repeat. Whatever creates
something goes through `Service.once`, which looks before it tries again.
"""

import asyncio
import contextlib
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any, TypeVar

import anthropic
import httpx2
from anthropic import AsyncAnthropic

from editdesk.agents.pacing import Pacer
from editdesk.errors import ServiceError, UsageError
from editdesk.policy.config import Config
from editdesk.redaction import one_line

T = TypeVar("T")
Json = dict[str, Any]
Fence = Callable[[], Awaitable[None]]
"""Raises unless this attempt may still spend money on the run."""

RETRIES = 7
_LONGEST_PAUSE = 300
_SPEND_LIMITS = ("enforced_spend_limit_reached", "contract_spend_limit_reached")
NO_KEY = (
    "No API key was found. Set one with `export ANTHROPIC_API_KEY=...`, "
    "or try editdesk without a key: `editdesk demo`."
)


class Service:
    def __init__(self, client: AsyncAnthropic, streams: httpx2.AsyncClient, config: Config) -> None:
        self.listing_lag = config.service.listing_lag
        self.output_wait = config.service.output_wait
        self.betas = list(config.service.betas)
        self._pacer = Pacer(config.limits.requests_per_minute)
        self.api = client.with_options(max_retries=RETRIES, middleware=[self._pace, self._heed]).beta
        """For calls that are harmless to repeat."""
        self.urgent = client.with_options(max_retries=RETRIES, middleware=[self._heed]).beta
        """For stopping a session, which does not queue behind other sites' requests."""
        self.unrepeated = client.with_options(max_retries=0, middleware=[self._heed]).beta
        """For the `act` of `once`."""
        self.streaming = client.with_options(
            max_retries=RETRIES, middleware=[self._pace, self._heed], http_client=streams
        ).beta
        """Has its own connections, since each request searches the whole of its pool for a free one."""

    async def once(
        self,
        act: Callable[[], Awaitable[T]],
        find: Callable[[], Awaitable[T | None]],
        fence: Fence | None = None,
    ) -> T:
        """Makes `act` take effect exactly once. `find` tells whether a call that failed did after all."""
        attempt = 0
        while True:
            # The fence comes after the queue, so that its answer is fresh when the request leaves.
            await self._pacer.wait(write=True)
            if fence:
                await fence()
            try:
                return await act()
            except anthropic.APIError as error:
                if not is_transient(error):
                    raise
                if (
                    _may_have_taken_effect(error)
                    and (found := await poll(find, self.listing_lag)) is not None
                ):
                    return found
                if attempt == RETRIES:
                    raise
                if not (isinstance(error, anthropic.APIStatusError) and _retry_after(error.response)):
                    await asyncio.sleep(min(0.5 * 2**attempt, 8) * random.uniform(0.75, 1))
                attempt += 1

    async def _pace(self, request: anthropic.APIRequest, call_next: anthropic.AsyncCallNext) -> Any:
        await self._pacer.wait(write=request.method.lower() != "get")
        return await call_next(request)

    async def _heed(self, request: anthropic.APIRequest, call_next: anthropic.AsyncCallNext) -> Any:
        reply = await call_next(request)
        response = reply.http_response
        if response.status_code == 429:
            body = (await response.aread()).decode(errors="replace")
            if any(code in body for code in _SPEND_LIMITS):
                raise ServiceError(
                    "The organization's spend limit is reached (429). Raise it in the Claude Console, "
                    "or wait for the next period."
                )
        if response.is_error and (seconds := _retry_after(response)):
            if seconds > _LONGEST_PAUSE:
                raise ServiceError(f"The service asks for a pause of {seconds:.0f} s. Try again after that.")
            self._pacer.pause(seconds)
        elif (
            response.is_success
            and "html" in response.headers.get("content-type", "")
            and not _is_file(request)
        ):
            # A proxy's page. The SDK would hand it over as a string.
            await response.aclose()
            raise anthropic.APIConnectionError(message="The reply was a web page.", request=response.request)
        return reply


def new_client() -> AsyncAnthropic:
    try:
        client = AsyncAnthropic(timeout=httpx2.Timeout(60, connect=10))
    except anthropic.AnthropicError as error:
        raise UsageError(f"The API credentials cannot be used: {one_line(str(error), 400)}") from error
    if not (client.api_key or client.auth_token or client.credentials):
        raise UsageError(NO_KEY)
    key = client.api_key or client.auth_token or "key"
    if not (key.isascii() and key.isprintable() and key == key.strip()):
        raise UsageError("The API key holds a space or another stray character. Set ANTHROPIC_API_KEY again.")
    return client


@contextlib.asynccontextmanager
async def connect(config: Config) -> AsyncIterator[Service]:
    async with new_client() as client, anthropic.DefaultAsyncHttpxClient() as streams:
        with explained():
            yield Service(client, streams, config)


@contextlib.contextmanager
def explained() -> Iterator[None]:
    """Turns the SDK's errors into ours, with the fix."""
    try:
        yield
    except anthropic.APIStatusError as error:
        fix = {
            401: "Set ANTHROPIC_API_KEY to a valid key.",
            402: "Check the billing settings in the Claude Console.",
            403: "Use a key whose workspace has access to Managed Agents and to this resource.",
            404: "Check the ids and versions in sites.toml and sites.lock with `editdesk doctor`.",
        }.get(error.status_code, "Try again later." if is_transient(error) else "Run `editdesk doctor`.")
        call = f"{error.request.method} {error.request.url.path}"
        message = one_line(error.api_message or "no message", 400).rstrip(".")
        raise ServiceError(f"The service answered {error.status_code} to {call}: {message}. {fix}") from error
    except anthropic.APIConnectionError as error:
        raise ServiceError(
            f"The service at {error.request.url.host} cannot be reached: {one_line(error.message)} "
            "Check the network and ANTHROPIC_BASE_URL."
        ) from error
    except anthropic.AnthropicError as error:
        raise ServiceError(f"The SDK failed: {one_line(str(error), 400)}") from error


async def poll(look: Callable[[], Awaitable[T | None]], seconds: float) -> T | None:
    """Looks until something is found. The last look begins after the time is up, however slow looking is."""
    deadline = time.monotonic() + seconds
    delay = 0.2
    while True:
        is_last = time.monotonic() >= deadline
        if (found := await look()) is not None or is_last:
            return found
        await asyncio.sleep(max(0, min(delay, deadline - time.monotonic())))
        delay = min(delay * 2, 3)


def is_transient(error: anthropic.APIError) -> bool:
    if isinstance(error, anthropic.APIStatusError):
        return error.status_code in (408, 429) or error.status_code >= 500
    return isinstance(error, anthropic.APIConnectionError)


def as_json(resource: anthropic.BaseModel) -> Json:
    """What was received. The SDK's classes misfile unknown types, so all reading is done on this."""
    return resource.to_dict(mode="json", warnings=False)


def _may_have_taken_effect(error: anthropic.APIError) -> bool:
    never_connected = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
    return not (never_connected or isinstance(error, anthropic.RateLimitError))


def _is_file(request: anthropic.APIRequest) -> bool:
    return request.path.endswith("/content")


def _retry_after(response: httpx2.Response) -> float:
    for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with contextlib.suppress(KeyError, ValueError):
            return float(response.headers[header]) * unit
    return 0
