"""Keeps all replicas' writes together within a platform's limits."""

import msgspec

from bot.adapter import Adapter
from bot.jobs import Booking
from bot.messages import Place
from bot.store.connection import Script, Store

_SCRIPT = Script(__file__)


class Pacer:
    def __init__(self, store: Store, adapter: Adapter) -> None:
        self._store, self._platform, self._pace = store, adapter.name, adapter.pace

    async def book(self, place: Place, booked: Booking) -> tuple[Booking, float]:
        """Book the next step toward a final write. Returns it, and the seconds until it comes."""
        if not self._pace.per_second:
            return "all", 0
        booking, milliseconds = await self._store.run(_SCRIPT, "book", self._lane(place), booked)
        return booking, milliseconds / 1000

    async def delay_for_preview(self, place: Place, *, is_draft: bool) -> float:
        """Zero if a preview may go now; else how long to leave it."""
        if not self._pace.per_second:
            return 0
        return int(await self._store.run(_SCRIPT, "preview", self._lane(place, is_draft))) / 1000

    async def hold(self, place: Place, seconds: float) -> None:
        """The platform has said to wait, so every turn in that chat does."""
        if self._pace.per_second:
            await self._store.run(_SCRIPT, "hold", self._lane(place), int(seconds * 1000) + 1)

    def _lane(self, place: Place, is_draft: bool = False) -> bytes:
        # Replies to an interaction have limits of their own, apart from all others.
        pace, chat = self._pace, place.token[-16:] or place.chat
        return msgspec.json.encode(
            {
                "platform": self._platform,
                "chat": chat,
                "log": f"{chat}:drafts" if is_draft else chat,
                "gap": 0 if place.token else 1000 / pace.per_second,
                "windows": pace.drafts
                if is_draft
                else pace.private
                if place.private
                else pace.shared,
            }
        )
