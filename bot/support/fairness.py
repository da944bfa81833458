"""Shares a pool between people, so that one person's backlog is no one else's."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar

from bot.support.deadline import clock_paused

# The person for whom the present task works.
beneficiary: ContextVar[str] = ContextVar("beneficiary", default="")


class FairPool:
    """`size` slots, of which one person holds at most `each`. Those who wait take turns."""

    def __init__(self, size: int, each: int = 0) -> None:
        self._free, self._each = size, each or size
        self._held: Counter[str] = Counter()
        self._waiting: dict[str, deque[asyncio.Future[None]]] = {}

    @property
    def is_full(self) -> bool:
        return not self._free

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        """The wait counts toward no `deadline`."""
        person = beneficiary.get()
        if self._free and self._held[person] < self._each:
            self._give(person)
        else:
            await self._wait(person)
        try:
            yield
        finally:
            self._take_back(person)

    async def _wait(self, person: str) -> None:
        given = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(person, deque()).append(given)
        try:
            with clock_paused():
                await given
        except asyncio.CancelledError:
            if not given.cancelled():
                self._take_back(person)
            raise

    def _give(self, person: str) -> None:
        self._free -= 1
        self._held[person] += 1

    def _take_back(self, person: str) -> None:
        self._free += 1
        self._held -= Counter({person: 1})
        if person in self._waiting:
            self._waiting[person] = self._waiting.pop(person)  # To the back of the line.
        while self._free and (following := self._next_in_line()) is not None:
            line = self._waiting.pop(following)
            if not (given := line.popleft()).cancelled():
                self._give(following)
                given.set_result(None)
            if line:
                self._waiting[following] = line

    def _next_in_line(self) -> str | None:
        return next((one for one in self._waiting if self._held[one] < self._each), None)
