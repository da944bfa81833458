"""A new gateway session replays nothing, so what was missed is read from channels' histories."""

import asyncio
import logging
from datetime import timedelta

import discord
from msgspec.structs import replace

from adapters.discord import events, rest
from adapters.discord.buffer import Buffer
from bot.adapter import Notes, PlatformError
from bot.messages import Incoming

MAX_MISSED = 1_000  # In one channel.
MAX_DMS, MAX_CHANNELS = 1_000, 200
MAX_AGE = timedelta(days=1)  # In a server. Errand remembers an event for a little longer.
MARK_EVERY_SECONDS = 10

log = logging.getLogger(__name__)


class Missed:
    def __init__(self, client: discord.Client, notes: Notes, buffer: Buffer, bot_id: int) -> None:
        self._client, self._notes, self._buffer, self._bot_id = client, notes, buffer, bot_id
        self._dms: dict[int, int] = {}
        self._channels: dict[int, int] = {}
        """For each, the id after which messages have not been seen."""
        self._heard = self._marked = 0
        self._is_caught_up = False
        self._reading = asyncio.Lock()

    async def recall(self) -> None:
        """Before a new session."""
        self._is_caught_up = False
        self._heard = int(await self._notes.get("heard") or 0)
        for unread, prefix, most in (
            (self._dms, "dm:", MAX_DMS),
            (self._channels, "channel:", MAX_CHANNELS),
        ):
            for channel, last in list((await self._notes.starting_with(prefix)).items())[:most]:
                unread.setdefault(int(channel), int(last))

    async def read_all(self) -> None:
        """Once the session knows its servers, which say where something has been written since."""
        places = (one for guild in self._client.guilds for one in (*guild.channels, *guild.threads))
        latest = [(getattr(one, "last_message_id", None) or 0, one.id) for one in places]
        for last, channel in sorted(latest, reverse=True)[:MAX_CHANNELS]:
            if self._heard and last > self._heard:
                self._channels.setdefault(channel, self._heard)
        await self.read_rest()
        self._is_caught_up = True
        self.mark(discord.utils.time_snowflake(discord.utils.utcnow()))

    async def read_rest(self) -> None:
        async with self._reading:
            while (self._dms or self._channels) and not self._client.is_closed():
                await self._buffer.until_empty()
                if unread := self._dms or self._channels:
                    self.read_first(next(iter(unread)))

    def read_first(self, channel: int) -> None:
        """What was missed in a channel comes before what arrives there now."""
        if self._buffer.is_full:
            return
        if (after := self._dms.pop(channel, None)) is not None:
            chat = self._client.get_partial_messageable(channel, type=discord.ChannelType.private)
            self._buffer.add(self._read(chat, after))
        elif (after := self._channels.pop(channel, None)) is not None:
            oldest = discord.utils.time_snowflake(discord.utils.utcnow() - MAX_AGE)
            if isinstance(place := self._client.get_channel(channel), discord.abc.Messageable):
                self._buffer.add(self._read(place, max(after, self._heard, oldest)))

    def put_off(self, message: discord.Message) -> bool:
        """For one that found no room in the buffer. True if nothing else was put off yet."""
        was_empty = not (self._dms or self._channels)
        (self._channels if message.guild else self._dms).setdefault(
            message.channel.id, message.id - 1
        )
        return was_empty

    def mark(self, event: int) -> None:
        """Record how far all channels are heard, so that a restart need not read their chatter."""
        step = MARK_EVERY_SECONDS * 1000 << 22
        is_all_stored = self._buffer.is_empty and not (self._dms or self._channels)
        if self._is_caught_up and is_all_stored and event > self._marked + step:
            self._marked = event
            self._buffer.add(self._write_mark(event - step))  # Events do not come quite in order.

    async def _write_mark(self, event: int) -> list[Incoming]:
        await self._notes.set("heard", str(event))
        return []

    async def _read(self, chat: discord.abc.Messageable, after: int) -> list[Incoming]:
        try:
            async with rest.as_platform_errors(seconds=30):
                found = [
                    one async for one in chat.history(limit=MAX_MISSED, after=discord.Object(after))
                ]
            found.sort(key=lambda message: message.id)
            meant = filter(None, (events.from_message(one, self._bot_id) for one in found))
            return [await self._with_roles(one) for one in meant]
        except PlatformError as error:
            log.warning("Missed messages could not be read", extra={"cause": type(error).__name__})
            return []

    async def _with_roles(self, incoming: Incoming) -> Incoming:
        """Only the gateway's messages come with them."""
        if not incoming.groups:
            return incoming
        return replace(incoming, roles=await rest.roles_of(self._client, incoming) or ())
