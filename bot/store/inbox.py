"""The durable queue: a list for each conversation, and one ticket in a stream while it has work."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Literal

import msgspec
from redis.exceptions import RedisError, ResponseError

from bot.store.connection import Script, Store

LEASE_SECONDS = 7
MAX_WAITING_MESSAGES = 200  # In one conversation.
MAX_WAITING_CONVERSATIONS = 100_000
MAX_AT_WORK = 20  # One person's conversations, unless they are free of the message rate.
# Telegram offers an update for a day.
EVENT_MEMORY_SECONDS = 26 * 3600

SCRIPT = Script(__file__)
_TICKETS, _GROUP = "errand:tickets", "workers"

Verdict = Literal["queued", "repeat", "stopped", "dropped", "too_fast", "full"]


class Entry(msgspec.Struct):
    event: str
    conversation: str
    person: str
    body: str = ""
    """The message to queue. With none, the event is only marked as received."""
    interrupts: tuple[str, ...] = ()
    rate: int = 0
    """How many entries with this `rate_key` may be queued."""
    rate_key: str = ""


class Inbox:
    def __init__(self, store: Store, retention_seconds: int) -> None:
        self.store = store
        self.consumer = secrets.token_hex(6)
        self._limits = msgspec.json.encode(
            {
                "memory": EVENT_MEMORY_SECONDS,
                "rate_memory": 600,
                "queue": MAX_WAITING_MESSAGES,
                "tickets": MAX_WAITING_CONVERSATIONS,
                "at_work": MAX_AT_WORK,
                "retention": retention_seconds,
            }
        )

    async def put(self, entries: Sequence[Entry]) -> list[Verdict]:
        verdicts: list[Verdict] = await self.store.run(
            SCRIPT, "put", msgspec.json.encode(entries), self._limits
        )
        return verdicts

    async def take(self, most: int) -> list[tuple[str, str]]:
        """New tickets, as (id, conversation). Waits half a second for one."""
        streams = await self._in_group(
            lambda: self.store.redis.xreadgroup(
                _GROUP, self.consumer, {_TICKETS: ">"}, count=most, block=500
            )
        )
        return _tickets(streams[0][1]) if streams else []

    async def take_abandoned(self, most: int) -> list[tuple[str, str]]:
        """Tickets whose holder has not renewed them for a whole lease."""
        found: list[tuple[str, str]] = []
        cursor = "0-0"

        def claim() -> Awaitable[Any]:
            return self.store.redis.xautoclaim(
                _TICKETS, _GROUP, self.consumer, LEASE_SECONDS * 1000, cursor, most - len(found)
            )

        while len(found) < most and (page := await self._in_group(claim)):
            cursor = page[0]
            found += _tickets(page[1])
            if cursor == "0-0":
                break
        return found

    async def renew(self, held: Sequence[tuple[str, str, str]]) -> list[str]:
        """For each (conversation, holder, ticket): "held", "stop" or "lost"."""
        states: list[str] = await self.store.run(
            SCRIPT, "renew", self.consumer, msgspec.json.encode(held)
        )
        return states

    async def watch_interrupts(self, heard: Callable[[str], None]) -> None:
        """A shortcut only: `renew` tells the same a moment later."""
        while True:
            try:
                async with self.store.redis.pubsub(ignore_subscribe_messages=True) as channel:
                    await channel.subscribe("errand:interrupts")
                    while True:
                        if message := await channel.get_message(timeout=60):
                            heard(message["data"])
            except (RedisError, OSError):
                await asyncio.sleep(1)

    async def depth(self) -> int:
        return int(await self.store.call("XLEN", _TICKETS))

    async def tidy(self) -> None:
        """Forget the workers of processes that are long gone."""
        await self._in_group(lambda: self.store.run(SCRIPT, "drop_idle_consumers", 3_600_000))

    async def _in_group(self, command: Callable[[], Awaitable[Any]]) -> Any:
        """None after a failure, which the caller's own loop will try again."""
        try:
            return await command()
        except (RedisError, OSError) as error:
            # The group is missing on the first run, and after Redis has been emptied.
            if any(sign in str(error) for sign in ("NOGROUP", "UNBLOCKED", "no such key")):
                await self._create_group()
            else:
                await self.store.ride_out(error)
        return None

    async def _create_group(self) -> None:
        try:
            await self.store.call("XGROUP CREATE", _TICKETS, _GROUP, 0, "MKSTREAM")
        except ResponseError as error:
            if "BUSYGROUP" not in str(error):
                raise


def _tickets(entries: list[Any]) -> list[tuple[str, str]]:
    return [(ticket, fields["conversation"]) for ticket, fields in entries if fields]
