"""Discord does not wait for a bot, so events are buffered until Redis has them."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import suppress

from bot.adapter import Host
from bot.messages import Incoming

MAX_BUFFERED = 10_000
MAX_KNOWN_DMS = 1_000
AT_ONCE = 100

log = logging.getLogger(__name__)
Pending = asyncio.Future[list[Incoming]]


class Buffer:
    """Keeps the order in which events came, though some need a call to Discord first."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._queue: asyncio.Queue[Pending] = asyncio.Queue(MAX_BUFFERED)

    def add(self, events: Incoming | Coroutine[None, None, list[Incoming]]) -> Pending:
        if isinstance(events, Incoming):
            pending: Pending = asyncio.get_running_loop().create_future()
            pending.set_result([events])
        else:
            pending = asyncio.ensure_future(events)
        try:
            self._queue.put_nowait(pending)
        except asyncio.QueueFull:
            log.error("A Discord event was dropped: Redis has been away for too long")
        return pending

    async def pump(self) -> None:
        while True:
            batch = [await self._queue.get()]
            batch += (self._queue.get_nowait() for _ in range(min(self._queue.qsize(), AT_ONCE)))
            try:
                await self._store(batch)
            except Exception:
                log.exception("Discord events could not be stored")
            for _pending in batch:
                self._queue.task_done()

    async def flush(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._queue.join(), seconds)

    async def known_dms(self) -> dict[int, int]:
        """For each channel, latest first, the id after which messages have not been seen."""
        found = list((await self._host.store.starting_with("dm:")).items())
        return {int(channel): int(last) for channel, last in found[:MAX_KNOWN_DMS]}

    async def _store(self, batch: list[Pending]) -> None:
        events: list[Incoming] = []
        for pending in batch:
            try:
                events += await pending
            except Exception:
                log.exception("A Discord event could not be read")
        await self._host.accept(events)
        latest = {event.place.chat: event for event in events if event.place.private}
        await asyncio.gather(
            *(
                self._host.store.set(f"dm:{chat}", last.event.partition(":")[2], about=last.account)
                for chat, last in latest.items()
            )
        )
