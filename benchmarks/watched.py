"""`errand run`, with a note in the file `stalls` each time that its event loop is held up."""

import asyncio
import os
import time
from pathlib import Path

TICK_SECONDS = 0.002


async def watch():
    await asyncio.sleep(1)
    with Path("stalls").open("a", buffering=1) as stalls:
        while True:
            before = time.perf_counter()
            await asyncio.sleep(TICK_SECONDS)
            if (late := time.perf_counter() - before - TICK_SECONDS) > 0.003:
                print(late, file=stalls)


async def main():
    from bot import service
    from bot.support.logs import configure_logging
    from bot.support.settings import read_settings

    configure_logging("info")
    await asyncio.gather(service.run(read_settings(os.environ)), watch())


if __name__ == "__main__":
    import uvloop

    uvloop.run(main())
