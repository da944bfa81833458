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
_KNOWN_DMS = "errand:discord-dms"  # The time of each DM channel's last stored event.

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
        found = await self._host.store.call("ZREVRANGE", _KNOWN_DMS, 0, -1, "WITHSCORES")
        pairs = zip(found[::2], found[1::2], strict=True)
        return {int(channel): (int(float(stamp)) + 1 << 22) - 1 for channel, stamp in pairs}

    async def _store(self, batch: list[Pending]) -> None:
        events: list[Incoming] = []
        for pending in batch:
            try:
                events += await pending
            except Exception:
                log.exception("A Discord event could not be read")
        await self._host.accept(events)
        stamps = [
            (int(e.event.partition(":")[2]) >> 22, e.place.chat) for e in events if e.place.private
        ]
        if stamps:
            store = self._host.store
            await asyncio.gather(
                store.call("ZADD", _KNOWN_DMS, "GT", *(word for pair in stamps for word in pair)),
                store.call("ZREMRANGEBYRANK", _KNOWN_DMS, 0, -MAX_KNOWN_DMS - 1),
            )
