"""Stored reminders."""

import logging
from collections.abc import Callable
from time import time

import msgspec
from msgspec.structs import replace

from bot.features.person import Feature, Person
from bot.messages import Incoming
from bot.platforms import installed
from bot.store.connection import Script

MAX_REMINDERS = 100  # For each account.
MAX_TEXT_CHARS = 1_000
ZONE_WANTED_SECONDS = 900

_SCRIPT = Script(__file__)
log = logging.getLogger(__name__)


class Reminder(msgspec.Struct, frozen=True, omit_defaults=True):
    id: str
    person: str
    origin: Incoming
    """Who set it and where, with no text."""
    text: str
    due: float
    zone: str
    start: str = ""
    """The local time that `rule` counts from."""
    rule: str = ""
    """An RFC 5545 RRULE, if it recurs."""
    is_task: bool = False
    """The model carries the text out."""
    paused: bool = False
    is_last: bool = False
    """It is in the inbox for the last time, and is kept only in case it cannot be delivered."""
    resumed: int = 0
    """How often. Each time makes a new event, so that it is not dropped as a repeat."""
    hidden: bool = False
    """It was set in a shared chat and fires in private, in a history of its own."""


_decode = msgspec.json.Decoder(Reminder).decode


class Reminders(Feature):
    async def add(self, reminder: Reminder) -> bool:
        """False if the account has too many. Adding the same id again changes nothing."""
        return await self._swap(reminder.origin.account, reminder.id, "", reminder)

    async def of(self, person: Person) -> list[Reminder]:
        """An account's own, and those that its linked account set for the two of them."""
        found = await self._all(person.account)
        if person.link:
            found += [
                one for one in await self._all(person.link.partner) if one.person == person.id
            ]
        return sorted(found, key=lambda one: (one.due, one.id))

    async def claim_due(self, platform: str, most: int, seconds: float) -> list[Reminder]:
        """Those that are not advanced within `seconds` come again."""
        return _readable(
            await self._store.run(_SCRIPT, "claim_due", platform, time(), most, seconds)
        )

    async def count(self) -> int:
        return sum([await self._store.call("ZCARD", f"errand:due:{name}") for name in installed()])

    async def advance(self, fired: Reminder, due: float | None) -> None:
        """It has been put in the inbox. `due` is its next time, if it has one."""
        later = replace(fired, is_last=True) if due is None else replace(fired, due=due)
        await self._change(
            fired.origin.account, fired.id, lambda now: later if now == fired else now
        )

    async def pause(self, account: str, reminder_id: str) -> None:
        await self._change(
            account, reminder_id, lambda now: replace(now, paused=True, is_last=False)
        )

    async def resume(self, reminder: Reminder) -> None:
        await self._change(
            reminder.origin.account,
            reminder.id,
            lambda now: replace(now, paused=False, resumed=now.resumed + 1) if now.paused else now,
        )

    async def cancel(self, account: str, reminder_id: str) -> None:
        await self._change(account, reminder_id, lambda _now: None)

    async def keep_until_zone(self, person: Person, conversation: str, words: str) -> None:
        """A /remind that waits to hear the person's time zone."""
        kept = msgspec.json.encode((conversation, words))
        await self._store.call("SET", _zone_wanted(person.id), kept, "EX", ZONE_WANTED_SECONDS)

    async def take_kept(self, person: Person, conversation: str) -> str:
        kept = await self._store.call("GET", _zone_wanted(person.id))
        where, words = msgspec.json.decode(kept, type=tuple[str, str]) if kept else ("", "")
        if where != conversation:
            return ""
        await self._store.call("DEL", _zone_wanted(person.id))
        return words

    async def export(self, person: Person) -> object:
        return await self.of(person)

    async def erase(self, person: Person) -> None:
        for reminder in await self.of(person):
            await self.cancel(reminder.origin.account, reminder.id)
        own = f"errand:reminders:{person.account}"  # Also any that cannot be read.
        await self._store.call("DEL", own, *map(_zone_wanted, person.owners))

    async def _all(self, account: str) -> list[Reminder]:
        return _readable(await self._store.call("HVALS", f"errand:reminders:{account}"))

    async def _change(
        self, account: str, reminder_id: str, change: Callable[[Reminder], Reminder | None]
    ) -> None:
        while stored := await self._store.call("HGET", f"errand:reminders:{account}", reminder_id):
            if await self._swap(account, reminder_id, stored, change(_decode(stored))):
                return

    async def _swap(self, account: str, reminder_id: str, old: str, new: Reminder | None) -> bool:
        due = "" if new is None or new.paused or new.is_last else new.due
        written = msgspec.json.encode(new) if new else ""
        return bool(
            await self._store.run(
                _SCRIPT, "swap", account, reminder_id, old, written, due, MAX_REMINDERS
            )
        )


def _readable(records: list[str]) -> list[Reminder]:
    found = []
    for record in records:
        try:
            found.append(_decode(record))
        except msgspec.DecodeError:
            log.warning("A stored reminder is damaged")
    return found


def _zone_wanted(person: str) -> str:
    return f"errand:zone-wanted:{person}"
