"""Counters that limit how often something happens, over all replicas."""

from bot.store.connection import Script, Store

_SCRIPT = Script(__file__)


class Throttle:
    def __init__(self, store: Store, name: str, *, most: int = 1, seconds: int) -> None:
        self._store, self._name, self._most, self._seconds = store, name, most, seconds

    async def allows(self, subject: str = "") -> bool:
        """Whether this is among the subject's first `most` times in `seconds`."""
        name = f"{self._name}:{subject}"
        return bool(await self._store.run(_SCRIPT, "throttle", name, self._most, self._seconds))

    async def reset(self, subject: str) -> bool:
        """Whether it had counted any."""
        return bool(await self._store.run(_SCRIPT, "reset", f"{self._name}:{subject}"))
