"""`/healthz` and `/metrics`."""

import asyncio
import errno
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from bot.store.inbox import Inbox
from bot.support import metrics
from bot.support.settings import Settings, SetupError

PORTS_TO_TRY = 50

log = logging.getLogger(__name__)


@asynccontextmanager
async def serving(
    settings: Settings, inbox: Inbox, ingresses: Sequence[Callable[[], Awaitable[bool]]]
) -> AsyncIterator[None]:
    async def health(_request: web.Request) -> web.Response:
        with suppress(TimeoutError):
            async with asyncio.timeout(3):
                if await inbox.store.is_writable():
                    is_alive = all([await is_alive() for is_alive in ingresses])
                    words = "ok" if is_alive else "a platform is not being listened to"
                    return web.Response(text=words, status=200 if is_alive else 503)
        return web.Response(text="Redis does not take writes", status=503)

    async def exposition(_request: web.Request) -> web.Response:
        with suppress(TimeoutError):
            metrics.queue_depth.set(await asyncio.wait_for(inbox.depth(), 1))
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    site = web.Application()
    site.add_routes([web.get("/healthz", health), web.get("/metrics", exposition)])
    runner = web.AppRunner(site, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        if settings.http_port:
            await _listen(runner, settings.http_host, settings.http_port)
        yield
    finally:
        await runner.cleanup()


async def _listen(runner: web.AppRunner, host: str, first_port: int) -> None:
    """A second replica on the same host takes the next port."""
    for port in range(first_port, first_port + PORTS_TO_TRY):
        try:
            await web.TCPSite(runner, host, port).start()
        except (OSError, OverflowError) as error:
            if getattr(error, "errno", None) != errno.EADDRINUSE:
                raise SetupError(f"ERRAND_HTTP_HOST, ERRAND_HTTP_PORT: {error}") from None
        else:
            log.info("Serving /healthz and /metrics", extra={"address": f"{host}:{port}"})
            return
    log.warning("No port is free for /healthz and /metrics")
