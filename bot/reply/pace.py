"""Keeps all replicas' writes together within a platform's limits."""

import asyncio

import msgspec

from bot.adapter import Adapter
from bot.messages import Place
from bot.store.connection import Script, Store

_SCRIPT = Script(__file__)


def _lane(place: Place) -> str:
    """Replies to an interaction have limits of their own, apart from their chat's."""
    return place.token[-16:] or place.chat


class Pacer:
    def __init__(self, store: Store, adapter: Adapter) -> None:
        self._store, self._platform, self._pace = store, adapter.name, adapter.pace

    async def wait_for_final(self, place: Place) -> None:
        granted = False
        while not granted:
            granted, seconds = await self._ask(place, is_draft=False, is_final=True)
            if seconds:
                await asyncio.sleep(seconds)

    async def delay_for_preview(self, place: Place, *, is_draft: bool) -> float:
        """Zero if a preview may go now; else how long to leave it."""
        return (await self._ask(place, is_draft=is_draft, is_final=False))[1]

    async def hold(self, place: Place, seconds: float) -> None:
        """The platform has said to wait, so every turn in that chat does."""
        key = f"errand:hold:{self._platform}:{_lane(place)}"
        await self._store.call("SET", key, 1, "PX", int(seconds * 1000) + 1)

    async def _ask(self, place: Place, *, is_draft: bool, is_final: bool) -> tuple[bool, float]:
        pace = self._pace
        if not pace.per_second:
            return True, 0
        windows = pace.drafts if is_draft else pace.private if place.private else pace.shared
        granted, milliseconds = await self._store.run(
            _SCRIPT,
            "ask",
            self._platform,
            _lane(place),
            f"{_lane(place)}:drafts" if is_draft else _lane(place),
            1000 / pace.per_second,
            msgspec.json.encode(windows),
            int(is_final),
        )
        return bool(granted), milliseconds / 1000
