"""Lets one replica at a time listen to a platform."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress

from redis.exceptions import LockNotOwnedError, RedisError

from bot.store.connection import Store

TERM_SECONDS = 6
CHECK_SECONDS = 1


class Leadership:
    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        self._lock = store.redis.lock(f"errand:leader:{name}", TERM_SECONDS, thread_local=False)
        self._token = secrets.token_hex(8)
        self.is_held = False

    async def run(self, job: Callable[[], Coroutine[None, None, None]]) -> None:
        """Run `job` whenever this replica leads, until cancelled or until the job fails."""
        while True:
            # After an outage every lock has expired. The leader gets the first chance to go on.
            is_settled = time.monotonic() - self._store.last_outage > 2 * CHECK_SECONDS
            if is_settled and await self._patiently(self._acquire):
                await self._lead(job)
            await asyncio.sleep(CHECK_SECONDS / 2)

    async def is_taken(self) -> bool:
        return bool(await self._store.call("EXISTS", str(self._lock.name)))

    async def _lead(self, job: Callable[[], Coroutine[None, None, None]]) -> None:
        self.is_held = True
        working, holding = asyncio.create_task(job()), asyncio.create_task(self._hold())
        try:
            done, _ = await asyncio.wait((working, holding), return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            self.is_held = False
            working.cancel()
            holding.cancel()
            await asyncio.wait((working, holding))
            with suppress(RedisError, OSError):
                async with asyncio.timeout(1):
                    await self._lock.release()

    async def _hold(self) -> None:
        """Returns once another replica leads. An outage does not end a term: nobody could lead."""
        while await self._patiently(self._extend):  # noqa: ASYNC110 - a heartbeat, not a wait
            await asyncio.sleep(CHECK_SECONDS)

    async def _acquire(self) -> bool:
        return bool(await self._lock.acquire(blocking=False, token=self._token))

    async def _extend(self) -> bool:
        try:
            return await self._lock.reacquire()
        except LockNotOwnedError:
            return await self._acquire()

    async def _patiently(self, command: Callable[[], Awaitable[bool]]) -> bool:
        while True:
            try:
                return await command()
            except (RedisError, OSError) as error:
                await self._store.ride_out(error)
