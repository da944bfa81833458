"""What changes from format 1. Both forms are spelled out, so that no later code can move them."""

import logging
from collections.abc import Awaitable, Callable

from bot.store.connection import Argument, Store

Command = tuple[Argument, ...]

log = logging.getLogger(__name__)


def changes(key: str) -> bool:
    return key.split(":")[1] in _CONVERTERS


async def convert(store: Store, key: str) -> list[Command]:
    """The commands that rewrite one key."""
    try:
        return await _CONVERTERS[key.split(":")[1]](store, key)
    except (ValueError, LookupError, TypeError):
        log.exception("A damaged record was left as it is")
        return []


def _note(platform: str, name: str, value: Argument, age: Argument = 0) -> list[Command]:
    return [
        ("HSET", f"errand:notes:{platform}", name, value),
        ("ZADD", f"errand:note-ages:{platform}", age, name),
    ]


async def _former_ids(store: Store, key: str) -> list[Command]:
    found = await store.call("HGETALL", key)
    notes = (_note("telegram", f"former:{new}", old) for new, old in found.items())
    return [*(command for note in notes for command in note), ("DEL", key)]


async def _dms(store: Store, key: str) -> list[Command]:
    found = await store.call("ZRANGE", key, 0, -1, "WITHSCORES")
    commands: list[Command] = []
    for channel, stamp in zip(found[::2], map(int, map(float, found[1::2])), strict=True):
        # The score was the time part of the last event's id.
        commands += _note("discord", f"dm:{channel}", (stamp + 1 << 22) - 1, stamp / 1000)
    return [*commands, ("DEL", key)]


async def _drop(_store: Store, key: str) -> list[Command]:
    return [("DEL", key)]


_CONVERTERS: dict[str, Callable[[Store, str], Awaitable[list[Command]]]] = {
    "telegram-former-ids": _former_ids,
    "discord-dms": _dms,
    "discord-commands": _drop,
}
