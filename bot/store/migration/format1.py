"""What changes from format 1. Both forms are spelled out, so that no later code can move them."""

import json
import logging
import time
from collections.abc import Awaitable, Callable
from functools import cache
from zoneinfo import available_timezones

from msgspec.json import encode
from redis.exceptions import ResponseError

from bot.store.connection import Argument, Store
from bot.store.migration.format1_inbox import HIDDEN, Command, convert_line, person_in, update_calls
from bot.support.i18n import LANGUAGES

_DISCORD_EPOCH_MS = 1_420_070_400_000

log = logging.getLogger(__name__)
_zone_names = cache(available_timezones)


def changes(key: str) -> bool:
    kind, *rest = key.split(":")[1:]
    return kind in _CONVERTERS and not (kind in ("due", "tickets") and rest)


async def convert(store: Store, key: str) -> list[Command]:
    """The commands that rewrite one key."""
    try:
        return await _CONVERTERS[key.split(":")[1]](store, key)
    except (ValueError, LookupError, TypeError, ResponseError):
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


async def _person(store: Store, key: str) -> list[Command]:
    """Preferences and plugins' fields had one set of names, and now have a section each."""
    fields = await store.call("HGETALL", key)
    moved = (
        ("HSET", key, _section_of(name, value) + name, value) for name, value in fields.items()
    )
    return [("DEL", key), *moved]


def _section_of(name: str, value: str) -> str:
    if name.startswith(("fact:", "persona:")):
        return ""
    is_preference = {
        "language": value in LANGUAGES,
        "unit": value in ("celsius", "fahrenheit"),
        "timezone": name == "timezone" and value in _zone_names(),
        "model": True,
    }
    return "preference:" if is_preference.get(name) else "field:"


async def _reminders(store: Store, key: str) -> list[Command]:
    commands: list[Command] = []
    for name, stored in (await store.call("HGETALL", key)).items():
        reminder = json.loads(stored)
        reminder["is_task"] = reminder.pop("is_prompt", False)
        origin = reminder["origin"]
        reminder["hidden"] = origin["conversation"].endswith(HIDDEN)
        origin["conversation"] = origin["conversation"].removesuffix(HIDDEN)
        commands.append(("HSET", key, name, encode(reminder)))
    return commands


async def _awaiting_zone(store: Store, key: str) -> list[Command]:
    if not (words := await store.call("GET", key)):
        return []
    conversation = key.split(":", 2)[2]
    kept = encode((conversation, words))
    return [
        ("DEL", key),
        ("SET", f"errand:zone-wanted:{person_in(conversation)}", kept, "EX", 900),
    ]


async def _due(store: Store, key: str) -> list[Command]:
    found = await store.call("ZRANGE", key, 0, -1, "WITHSCORES")
    pairs = zip(found[::2], found[1::2], strict=True)
    return [
        ("DEL", key),
        *(("ZADD", f"{key}:{one.partition(':')[0]}", due, one) for one, due in pairs),
    ]


async def _history(store: Store, key: str) -> list[Command]:
    """Who wrote what a summary holds, or spoke in a voice note, was not recorded."""
    commands: list[Command] = []
    for at, stored in enumerate(await store.call("LRANGE", key, 0, -1)):
        if not (turn := json.loads(stored)).get("typed"):
            commands.append(("LSET", key, at, encode(turn | {"untrusted": True})))
    return commands


async def _approval(store: Store, key: str) -> list[Command]:
    if not (kept := await store.call("GET", key)):
        return []
    update_calls(work := json.loads(kept))
    work["turn"]["untrusted"] = work["turn"].get("untrusted") or not work["turn"].get("typed")
    return [("SET", key, encode(work), "XX", "KEEPTTL")]


async def _discord_commands(_store: Store, key: str) -> list[Command]:
    """They are written again. Mentions are caught up from an hour or two before the upgrade."""
    since = int(time.time() // 3600 - 1) * 3_600_000 - _DISCORD_EPOCH_MS
    return [("DEL", key), *_note("discord", "heard", since << 22, time.time() // 3600 * 3600)]


async def _drop(_store: Store, key: str) -> list[Command]:
    return [("DEL", key)]


_CONVERTERS: dict[str, Callable[[Store, str], Awaitable[list[Command]]]] = {
    "telegram-former-ids": _former_ids,
    "discord-dms": _dms,
    "person": _person,
    "queue": convert_line,
    "history": _history,
    "approval": _approval,
    "due": _due,
    "tickets": _drop,
    "reminders": _reminders,
    "awaiting-zone": _awaiting_zone,
    "discord-commands": _discord_commands,
    "cache": _drop,  # Whose words each entry quotes was not recorded.
    "cached": _drop,
}
