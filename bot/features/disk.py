"""Redis's files hold what was deleted until they are written anew."""

import asyncio
import logging
import secrets

from redis.exceptions import ResponseError

from bot.features.person import Feature, Person
from bot.store.connection import Store
from bot.store.throttle import Throttle

CHECK_SECONDS = 1
REWRITE_EVERY_SECONDS = 30  # At most, as each one copies all the data.
_WANTED = "errand:rewrite-wanted"

log = logging.getLogger(__name__)


class Disk(Feature):
    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._rewrites = Throttle(store, "rewrite", seconds=REWRITE_EVERY_SECONDS)

    async def export(self, person: Person) -> object:
        return None

    async def erase(self, person: Person) -> None:
        await self._store.call("SADD", _WANTED, secrets.token_hex(8))

    async def keep_clean(self) -> None:
        while True:
            if await self._store.call("EXISTS", _WANTED) and await self._rewrites.allows():
                await self.clean()
            await asyncio.sleep(CHECK_SECONDS)

    async def clean(self) -> None:
        """A wish stays until its rewrite has ended, so a crash only delays that."""
        if not (wishes := await self._store.call("SMEMBERS", _WANTED)):
            return
        try:
            state = await self._when_idle()
            if state["aof_enabled"] and not await self._run(
                "BGREWRITEAOF", "aof_last_bgrewrite_status"
            ):
                return
            takes_snapshots = (await self._store.call("CONFIG GET", "save")).get("save")
            if takes_snapshots and not await self._run("BGSAVE", "rdb_last_bgsave_status"):
                return
        except ResponseError as error:
            if "in progress" in str(error):
                return
            log.warning("Redis may keep erased data on its disk", extra={"cause": str(error)[:200]})
        await self._store.call("SREM", _WANTED, *wishes)

    async def _run(self, command: str, status: str) -> bool:
        await self._store.call(command)
        return (await self._when_idle())[status] == "ok"

    async def _when_idle(self) -> dict[str, object]:
        while True:
            state: dict[str, object] = await self._store.call("INFO", "persistence")
            if not any(
                map(
                    state.get,
                    ("aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress"),
                )
            ):
                return state
            await asyncio.sleep(0.1)
