"""Opens the store that the settings name."""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from bot.store.connection import Store
from bot.store.migration import bring_up_to_date
from bot.support.settings import Settings, SetupError

PATIENCE_SECONDS = 5  # When a person is waiting at the command line.


@asynccontextmanager
async def open_store(
    settings: Settings, patience: float | None = PATIENCE_SECONDS
) -> AsyncIterator[Store]:
    async with AsyncExitStack() as stack:
        if settings.redis_url:
            store = Store(settings.redis_url)
        elif sys.platform == "win32":
            raise SetupError("On Windows, set REDIS_URL, or run Errand with Docker Compose.")
        else:
            from bot.store.embedded import EmbeddedRedis

            server = EmbeddedRedis(settings.data_dir)
            stack.push_async_callback(server.stop)
            await server.start()
            store = Store(server.url, server.revive)
        stack.push_async_callback(store.close)
        try:
            await asyncio.wait_for(store.open(), patience)
        except TimeoutError:
            raise SetupError(
                "REDIS_URL: Redis does not answer. Start it, or check the URL."
            ) from None
        await bring_up_to_date(store, patience)
        yield store
