"""One OpenAI-compatible server: the requests to it, and the slots that limit them."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiohttp
import httpx2
import msgspec
import openai
from yarl import URL

from bot.model.assembly import Assembly
from bot.model.config import ModelConfig
from bot.model.errors import Failure, ModelError, from_body
from bot.model.wires import Wire
from bot.support.fairness import FairPool
from bot.support.i18n import _
from bot.support.net import is_loopback
from bot.support.transport import http_client


def open_client(config: ModelConfig, http: aiohttp.ClientSession) -> openai.AsyncOpenAI:
    return openai.AsyncOpenAI(
        base_url=config.root,
        api_key=config.api_key or "none",  # The library insists on one. Local servers ignore it.
        default_headers=config.headers,
        default_query=dict(URL(config.base_url).query),
        max_retries=0,
        timeout=None,
        http_client=http_client(http),
    )


@asynccontextmanager
async def as_model_errors(base_url: str) -> AsyncIterator[None]:
    try:
        yield
    except openai.APIStatusError as error:
        retry_after = error.response.headers.get("retry-after", "")
        body = error.body or error.message
        with suppress(ValueError):  # The library keeps only `error`, and a delay may be beside it.
            body = error.response.json() or body
        raise from_body(body, error.status_code, retry_after) from None
    except (openai.APIConnectionError, httpx2.HTTPError) as error:
        if isinstance(error.__cause__, httpx2.ConnectError):
            raise _unreachable(base_url, str(error.__cause__)) from None
        raise ModelError(Failure.BUSY, str(error.__cause__ or error)) from None
    except openai.APIError as error:
        raise from_body(error.body) from None
    except TimeoutError:
        raise ModelError(Failure.SILENT) from None


async def exchange(
    client: openai.AsyncOpenAI,
    wire: Wire,
    body: dict[str, Any],
    into: Assembly,
    on_text: Callable[[], None],
    silence_seconds: float,
) -> None:
    """Send one request and read its answer into `into`."""
    loop = asyncio.get_running_loop()
    async with as_model_errors(str(client.base_url)), asyncio.timeout(silence_seconds) as silence:
        # `post` with plain dicts skips the library's typed models, which cost most of a turn's CPU.
        stream = await client.post(
            wire.PATH,
            cast_to=object,
            content=msgspec.json.encode(body),
            stream=True,
            stream_cls=openai.AsyncStream[object],
        )
        async with stream:
            try:
                # A server may ignore `stream`, and may mislabel what it sends.
                if "event-stream" not in stream.response.headers.get("content-type", ""):
                    content = (await stream.response.aread()).lstrip()
                    if not content.startswith((b"data:", b"event:", b":")):
                        return _read_whole(content, wire, into)
                heard_at = time.monotonic()
                async for event in stream:
                    wire.read(event, into)  # type: ignore[arg-type]
                    on_text()
                    if into.is_overlong:
                        into.finish_reason = "length"
                        break
                    if (now := time.monotonic()) - heard_at > silence_seconds / 50:
                        heard_at = now
                        silence.reschedule(loop.time() + silence_seconds)
            except (ValueError, TypeError, AttributeError, LookupError) as error:
                detail = f"The answer is not in OpenAI's format ({type(error).__name__})."
                raise ModelError(Failure.BUSY, detail) from None
    return None


def _read_whole(content: bytes, wire: Wire, into: Assembly) -> None:
    if content.startswith(b"<"):
        raise ModelError(Failure.NO_MODEL, "It sent a web page. The URL may lack its /v1.")
    whole = json.loads(content)
    if whole.get("error") or not (whole.get("choices") or "output" in whole):
        raise from_body(whole)
    wire.read(whole, into)


def _unreachable(base_url: str, detail: str) -> ModelError:
    error = ModelError(Failure.UNREACHABLE, detail)
    if is_loopback(URL(base_url).host or ""):
        error.advice = _(
            "Its address is localhost. Check that it is running. Inside Docker, localhost is the "
            "container itself: use host.docker.internal, and have the model listen on 0.0.0.0."
        )
    return error


class Slots:
    """Limits how many requests a server gets at once. Background work gives way to users."""

    def __init__(self, limit: int) -> None:
        self._pool = FairPool(limit) if limit else None
        self._background: set[asyncio.Task[Any] | None] = set()

    @asynccontextmanager
    async def take(self, *, in_background: bool) -> AsyncIterator[None]:
        if not self._pool:
            yield
            return
        task = asyncio.current_task()
        if in_background:
            self._background.add(task)
        elif self._pool.is_full:
            for background in filter(None, self._background):
                background.cancel()
        try:
            async with self._pool.slot():
                yield
        finally:
            self._background.discard(task)
