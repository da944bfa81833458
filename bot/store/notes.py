"""An adapter's own small store."""

from bot.store.connection import Script, Store

MAX_NOTES = 10_000

_SCRIPT = Script(__file__)


class StoredNotes:
    def __init__(self, store: Store, platform: str) -> None:
        self._store, self._platform = store, platform

    async def get(self, name: str) -> str:
        return await self._store.run(_SCRIPT, "get", self._platform, name) or ""

    async def set(self, name: str, value: str, *, about: str = "") -> None:
        await self._store.run(_SCRIPT, "set", self._platform, name, value, about, MAX_NOTES)

    async def starting_with(self, prefix: str) -> dict[str, str]:
        return dict(await self._store.run(_SCRIPT, "starting_with", self._platform, prefix))

    async def about(self, account: str) -> dict[str, str]:
        return dict(await self._store.run(_SCRIPT, "about", self._platform, account))

    async def erase(self, account: str) -> None:
        await self._store.run(_SCRIPT, "erase", self._platform, account)
