"""Rights that lapse unless renewed: one replica listens to a platform, and one bot uses a store."""

import asyncio
import secrets
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress

from bot.store.connection import Script, Store
from bot.support.background import first_of
from bot.support.settings import SetupError

TERM_SECONDS = 6
CHECK_SECONDS = 1

_SCRIPT = Script(__file__)
Job = Callable[[], Coroutine[None, None, None]]


class _Lease:
    def __init__(self, store: Store, name: str, holder: str) -> None:
        self._store, self._name, self._holder = store, name, holder

    async def is_taken(self) -> bool:
        return bool(await self._store.run(_SCRIPT, "is_taken", self._name))

    async def _hold(self) -> bool:
        return bool(await self._store.run(_SCRIPT, "hold", self._name, self._holder, TERM_SECONDS))

    async def _keep(self) -> None:
        """Returns once another has it. An outage does not end a term: nobody could take over."""
        while await self._hold():  # noqa: ASYNC110 - a heartbeat, not a wait
            await asyncio.sleep(CHECK_SECONDS)


class Leadership(_Lease):
    def __init__(self, store: Store, platform: str) -> None:
        super().__init__(store, f"leader:{platform}", secrets.token_hex(8))
        self.is_held = False

    async def run(self, job: Job) -> None:
        """Run `job` whenever this replica leads, until cancelled or until the job fails."""
        while True:
            # After an outage every lease has lapsed. The leader gets the first chance to go on.
            is_settled = time.monotonic() - self._store.last_outage > 2 * CHECK_SECONDS
            if is_settled and await self._hold():
                await self._lead(job)
            await asyncio.sleep(CHECK_SECONDS / 2)

    async def _lead(self, job: Job) -> None:
        self.is_held = True
        try:
            await first_of(job(), self._keep())
        finally:
            self.is_held = False
            with suppress(TimeoutError):
                await asyncio.wait_for(
                    self._store.run(_SCRIPT, "release", self._name, self._holder), 1
                )


class StoreInUse(SetupError):
    pass


class Presence(_Lease):
    """Two bots on one store would answer each other's users."""

    def __init__(self, store: Store, platform: str, bot_id: str = "") -> None:
        super().__init__(store, f"serving:{platform}", bot_id)
        self._platform = platform

    async def run(self, job: Job) -> None:
        """A bot that has stopped is outwaited, so that moving to a new one works."""
        for _try in range(2 * (TERM_SECONDS + CHECK_SECONDS)):
            if await self._hold():
                return await first_of(job(), self._insist())
            await asyncio.sleep(0.5)
        raise self._refusal()

    async def _insist(self) -> None:
        await self._keep()
        raise self._refusal()

    def _refusal(self) -> StoreInUse:
        return StoreInUse(
            f"Another {self._platform.title()} bot is running on the same data. Give this one an "
            "ERRAND_DATA_DIR of its own, or, with REDIS_URL, another database."
        )
