"""Tasks that nobody waits for."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine

from bot.support.settings import SetupError

MAX_TASKS = 5_000
MAX_PAUSE_SECONDS = 10

log = logging.getLogger(__name__)


class Mishap(Exception):
    """A failure of something outside, which is logged by its message and with no trace."""


class Background:
    """For work that may be dropped, such as a summary."""

    def __init__(self) -> None:
        self._tasks: dict[object, asyncio.Task[None]] = {}

    def __len__(self) -> int:
        return len(self._tasks)

    def start(self, work: Coroutine[None, None, None], *, only: str = "") -> None:
        """With `only`, the work is dropped if work of that name is under way."""
        if only in self._tasks or len(self._tasks) >= MAX_TASKS:
            work.close()
            return
        key = only or work
        self._tasks[key] = task = asyncio.create_task(work)
        task.add_done_callback(lambda _: self._ended(key))

    async def wait(self, seconds: float) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks.values(), timeout=seconds)

    async def close(self, seconds: float) -> None:
        await self.wait(seconds)
        await cancel_all(list(self._tasks.values()))

    def _ended(self, key: object) -> None:
        task = self._tasks.pop(key)
        error = None if task.cancelled() else task.exception()
        if error:
            log.error("Background work failed", exc_info=error)


async def cancel_all(tasks: list[asyncio.Task[None]], seconds: float = 3) -> None:
    for task in tasks:
        task.cancel()
    if tasks:
        await asyncio.wait(tasks, timeout=seconds)


async def first_of(*jobs: Coroutine[None, None, None]) -> None:
    """Run the jobs until one ends, and end as that one did."""
    tasks = list(map(asyncio.create_task, jobs))
    try:
        done, _pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    finally:
        await cancel_all(tasks)


async def keep_trying(name: str, job: Callable[[], Awaitable[None]]) -> None:
    """Run `job` until it returns. Only a `SetupError` ends the tries."""
    pause = 0.5
    while True:
        started = time.monotonic()
        try:
            return await job()
        except SetupError:
            raise
        except Mishap as error:
            log.warning("%s is not available; trying again", name, extra={"cause": str(error)})
        except Exception:
            log.exception("%s failed; starting it again", name)
        pause = 0.5 if time.monotonic() - started > 60 else min(pause * 2, MAX_PAUSE_SECONDS)
        await asyncio.sleep(pause)
