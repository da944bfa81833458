"""Pictures that follow-up questions may still need, under a total cap."""

import hashlib
from collections.abc import Sequence

from bot.store.connection import Script, Store

KEEP_SECONDS = 7 * 86400

_SCRIPT = Script(__file__)


class Media:
    def __init__(self, store: Store, max_bytes: int) -> None:
        self._store, self._max_bytes = store, max_bytes

    async def put(self, person: str, data_url: str) -> str:
        name = f"{person}/{hashlib.sha256(data_url.encode()).hexdigest()[:20]}"
        await self._store.run(_SCRIPT, "put", name, data_url, KEEP_SECONDS, self._max_bytes)
        return name

    async def get(self, names: Sequence[str]) -> dict[str, str]:
        """Those that are still there."""
        if not names:
            return {}
        found = await self._store.call("MGET", *(f"errand:media:{name}" for name in names))
        return {name: data for name, data in zip(names, found, strict=True) if data}

    async def erase(self, person: str) -> None:
        await self._store.run(_SCRIPT, "erase", f"{person}/")
