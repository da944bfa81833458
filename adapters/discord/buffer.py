"""Discord does not wait for a bot, so events are buffered until Redis has them."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import suppress

from bot.adapter import Host
from bot.messages import Incoming

MAX_BUFFERED = 10_000
AT_ONCE = 100

log = logging.getLogger(__name__)
Pending = asyncio.Future[list[Incoming]]


class Buffer:
    """Keeps the order in which events came, though some need a call to Discord first."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._queue: asyncio.Queue[Pending] = asyncio.Queue(MAX_BUFFERED)
        self._unstored = 0

    @property
    def is_full(self) -> bool:
        return self._queue.full()

    @property
    def is_empty(self) -> bool:
        return not self._unstored

    def add(self, events: Incoming | Coroutine[None, None, list[Incoming]]) -> None:
        """Check `is_full` first."""
        if isinstance(events, Incoming):
            pending: Pending = asyncio.get_running_loop().create_future()
            pending.set_result([events])
        else:
            pending = asyncio.ensure_future(events)
        self._queue.put_nowait(pending)
        self._unstored += 1

    async def until_empty(self) -> None:
        await self._queue.join()

    async def pump(self) -> None:
        while True:
            batch = [await self._queue.get()]
            batch += (self._queue.get_nowait() for _ in range(min(self._queue.qsize(), AT_ONCE)))
            try:
                await self._store(batch)
            except Exception:
                log.exception("Discord events could not be stored")
            for _pending in batch:
                self._unstored -= 1
                self._queue.task_done()

    async def flush(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self.until_empty(), seconds)

    async def _store(self, batch: list[Pending]) -> None:
        events: list[Incoming] = []
        for pending in batch:
            try:
                events += await pending
            except Exception:
                log.exception("A Discord event could not be read")
        await self._host.accept(events)
        notes = {}
        for event in events:
            chat, last = event.place.chat, event.event.partition(":")[2]
            if event.place.private:
                notes[f"dm:{chat}"] = last, event.account
            elif event.groups:
                notes[f"channel:{chat}"] = last, ""
        write = self._host.store.set
        await asyncio.gather(
            *(write(name, last, about=about) for name, (last, about) in notes.items())
        )
