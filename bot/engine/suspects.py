"""Finds the job that keeps killing its process, while the innocent go on side by side."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bot.store.ticket import Ticket

# A crash counts against every job that was running. With each further one, fewer of those run
# at once, so that the next crash falls on fewer, and at last on one.
AT_ONCE_AFTER_CRASHES = {3: 16, 4: 4, 5: 1}


class Suspects:
    def __init__(self) -> None:
        self._rounds = {n: asyncio.Semaphore(most) for n, most in AT_ONCE_AFTER_CRASHES.items()}

    def includes(self, ticket: Ticket) -> bool:
        return ticket.progress.crashes in self._rounds

    def is_guilty(self, ticket: Ticket) -> bool:
        return ticket.progress.crashes > max(self._rounds)

    @asynccontextmanager
    async def trial(self, ticket: Ticket) -> AsyncIterator[None]:
        await ticket.save(benched=True)
        async with self._rounds[ticket.progress.crashes]:
            await ticket.save(benched=False)
            yield
