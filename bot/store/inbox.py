"""The durable queue: a list of jobs for each line, and one ticket in a stream while it has work."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import msgspec
from redis.exceptions import RedisError, ResponseError

from bot.jobs import Job, Sent
from bot.messages import Incoming
from bot.store import admission, history, leases
from bot.store.admission import Entry, Verdict
from bot.store.connection import Script, Store

LEASE_SECONDS = 7
WAKE_AT_ONCE = 100

SCRIPT = Script(history.__file__, leases.__file__, __file__, admission.__file__)
_GROUP = "workers"


class Lane(NamedTuple):
    """A replica reads only the lanes that it has the platform, and room, for."""

    platform: str
    needs_model: bool

    @property
    def key(self) -> str:
        return f"errand:tickets:{self.platform}:{'model' if self.needs_model else 'quick'}"


class Stub(NamedTuple):
    """A ticket as it is read from its lane."""

    lane: Lane
    id: str
    line: str


class Inbox:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.consumer = secrets.token_hex(6)
        self._limits = admission.limits()

    async def put(self, entries: Sequence[Entry]) -> list[Verdict]:
        verdicts: list[Verdict] = await self.store.run(
            SCRIPT, "put", msgspec.json.encode(entries), self._limits
        )
        return verdicts

    async def take(self, lane: Lane, most: int) -> list[Stub]:
        """New tickets. Waits half a second for one."""
        reading = self.store.redis.xreadgroup(
            _GROUP, self.consumer, {lane.key: ">"}, most, block=500
        )
        streams = await self._in_group(lane, reading)
        return _stubs(lane, streams[0][1]) if streams else []

    async def take_abandoned(self, lane: Lane, most: int) -> list[Stub]:
        """Tickets whose holder has not renewed them for a whole lease."""
        found: list[Stub] = []
        claim, cursor = ("XAUTOCLAIM", lane.key, _GROUP, self.consumer, LEASE_SECONDS * 1000), ""
        while len(found) < most and cursor != "0-0":
            claiming = self.store.call(*claim, cursor or "0-0", "COUNT", most - len(found))
            cursor, entries, *_deleted = await self._in_group(lane, claiming) or ("0-0", [])
            found += _stubs(lane, entries)
        return found

    async def renew(self, held: Sequence[tuple[str, str]]) -> list[Literal["held", "stop", "lost"]]:
        """Takes pairs of line and holder."""
        return list(await self.store.run(SCRIPT, "renew", self.consumer, msgspec.json.encode(held)))

    async def wake(self, platform: str, most_retries: int) -> None:
        """Give new tickets to the parked lines whose time has come."""
        await self.store.run(SCRIPT, "wake", platform, WAKE_AT_ONCE, most_retries)

    async def queued(self, line: str, most: int) -> list[str]:
        return list(await self.store.call("LRANGE", f"errand:queue:{line}", 0, most - 1))

    async def watch_stops(self, heard: Callable[[str], None]) -> None:
        """A shortcut only: `renew` tells the same a moment later."""
        while True:
            try:
                async with self.store.redis.pubsub(ignore_subscribe_messages=True) as channel:
                    await channel.subscribe("errand:stops")
                    while True:
                        if message := await channel.get_message(timeout=60):
                            heard(message["data"])
            except (RedisError, OSError):
                await asyncio.sleep(1)

    async def depth(self) -> int:
        return int(await self.store.call("SCARD", "errand:busy"))

    async def set_aside(self, person: str) -> list[str]:
        return list(await self.store.call("LRANGE", f"errand:set-aside:{person}", 0, -1))

    async def unfinished(self, person: str) -> list[Incoming]:
        """The messages that `erase` would drop, each with what is shown in its answer's place."""
        found: list[Incoming] = []
        for sent, jobs in await self.store.run(SCRIPT, "unfinished", person):
            with suppress(msgspec.DecodeError):
                first, *rest = (msgspec.json.decode(job, type=Job) for job in jobs)
                found += (
                    first.awaiting(sent and msgspec.json.decode(sent, type=Sent)),
                    *(j.incoming for j in rest),
                )
        return found

    async def erase(self, person: str) -> None:
        await self.store.run(SCRIPT, "erase", person)

    async def tidy(self, lane: Lane) -> None:
        """Forget the workers of processes that are long gone."""
        await self._in_group(
            lane, self.store.run(SCRIPT, "drop_idle_consumers", lane.key, 3_600_000)
        )

    async def _in_group(self, lane: Lane, command: Awaitable[Any]) -> Any:
        """None after a failure, which the caller's own loop will try again."""
        try:
            return await command
        except (RedisError, OSError) as error:
            # The group is missing on the first run, and after Redis has been emptied.
            if any(sign in str(error) for sign in ("NOGROUP", "UNBLOCKED", "no such key")):
                await self._create_group(lane)
            else:
                await self.store.ride_out(error)
        return None

    async def _create_group(self, lane: Lane) -> None:
        try:
            await self.store.call("XGROUP CREATE", lane.key, _GROUP, 0, "MKSTREAM")
        except ResponseError as error:
            if "BUSYGROUP" not in str(error):
                raise


def _stubs(lane: Lane, entries: list[Any]) -> list[Stub]:
    return [Stub(lane, ticket, fields["line"]) for ticket, fields in entries if fields]
