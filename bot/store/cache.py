"""A cache for tools, in which identical requests in flight share one fetch."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import msgspec

from bot.store.connection import Script, Store
from bot.support.fairness import beneficiary

MAX_ENTRIES = 5_000
MAX_ENTRY_BYTES = 64_000

_SCRIPT = Script(__file__)
_Value = TypeVar("_Value")


class Cache:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.is_bypassed = False
        self._fetching: dict[str, asyncio.Task[Any]] = {}

    async def get(
        self,
        key: tuple[object, ...],
        kind: type[_Value],
        fetch: Callable[[], Awaitable[_Value]],
        *,
        seconds: int,
        keep: Callable[[_Value], bool] = lambda _: True,
    ) -> _Value:
        """The cached value, or what `fetch` gives. Failures, and what `keep` refuses, are not kept.

        `kind` is any type that msgspec can decode.
        """
        name = hashlib.sha256(msgspec.json.encode(key)).hexdigest()[:32]

        async def read_or_fetch() -> _Value:
            cached = await self._store.call("GET", f"errand:cache:{name}")
            if cached is not None and not self.is_bypassed:
                try:
                    return msgspec.json.decode(cached, type=kind)
                except msgspec.DecodeError:
                    pass  # Another release wrote it in another shape.
            value = await fetch()
            if keep(value) and len(encoded := msgspec.json.encode(value)) <= MAX_ENTRY_BYTES:
                await self._store.run(
                    _SCRIPT, "put", name, encoded, seconds, MAX_ENTRIES, beneficiary.get()
                )
            return value

        if name not in self._fetching:
            task = self._fetching[name] = asyncio.create_task(read_or_fetch())
            task.add_done_callback(lambda _: self._settle(name))
        # One asker who stops must not cancel the fetch for the others.
        value: _Value = await asyncio.shield(self._fetching[name])
        return value

    async def erase(self, person: str) -> None:
        await self._store.run(_SCRIPT, "erase", person)

    def _settle(self, name: str) -> None:
        task = self._fetching.pop(name)
        if not task.cancelled():
            task.exception()  # Marks a failure as seen, in case every asker has left.
