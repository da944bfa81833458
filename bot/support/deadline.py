"""Time limits that do not count the time spent queueing behind other people's work."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar


class Deadline:
    def __init__(self, timeout: asyncio.Timeout) -> None:
        self._timeout = timeout
        self._pauses, self._seconds_left, self._is_over = 0, 0.0, False

    def expire(self) -> None:
        if self._is_live:
            self._timeout.reschedule(0)
            self._is_over = True

    @property
    def _is_live(self) -> bool:
        return not (self._is_over or self._timeout.expired())

    def _pause(self, now: float) -> None:
        self._pauses += 1
        if self._pauses == 1 and self._is_live:
            self._seconds_left = (self._timeout.when() or now) - now
            self._timeout.reschedule(None)

    def _resume(self, now: float) -> None:
        self._pauses -= 1
        if not self._pauses and self._is_live:
            self._timeout.reschedule(now + self._seconds_left)


_enclosing: ContextVar[tuple[Deadline, ...]] = ContextVar("deadlines", default=())


@asynccontextmanager
async def deadline(seconds: float) -> AsyncIterator[Deadline]:
    """As `asyncio.timeout`, but it stands still inside `clock_paused`."""
    async with asyncio.timeout(seconds) as timeout:
        token = _enclosing.set((*_enclosing.get(), limit := Deadline(timeout)))
        try:
            yield limit
        finally:
            limit._is_over = True  # A task that was started inside may outlive it.
            _enclosing.reset(token)


@contextmanager
def clock_paused() -> Iterator[None]:
    limits, now = _enclosing.get(), asyncio.get_running_loop().time
    for limit in limits:
        limit._pause(now())
    try:
        yield
    finally:
        for limit in limits:
            limit._resume(now())
