"""One term of listening to Discord's gateway."""

import asyncio
import logging
from contextlib import suppress
from typing import Any

import aiohttp
import discord
from msgspec.structs import replace

from adapters.discord import events, rest
from adapters.discord.buffer import Buffer
from adapters.discord.missed import Missed
from bot.adapter import Host
from bot.messages import Incoming
from bot.support.i18n import _, language, match_language
from bot.support.net import Connector
from bot.support.text import fold

DEFER_SECONDS = 3
# Discord resets the token of a bot that identifies 1,000 times in a day.
SPARE_IDENTIFIES, SLOW_DOWN_BELOW = 20, 800

log = logging.getLogger(__name__)
_FAILURES = (discord.DiscordException, aiohttp.ClientError, OSError)


class Gateway(discord.Client):
    def __init__(self, host: Host, buffer: Buffer, bot_id: int, *, reads_content: bool) -> None:
        intents = discord.Intents(guilds=True, messages=True, message_content=reads_content)
        super().__init__(
            intents=intents, connector=Connector(), max_messages=None, guild_ready_timeout=0.5
        )
        self._host, self._buffer, self._bot_id = host, buffer, bot_id
        self._missed = Missed(self, host.store, buffer, bot_id)
        self.is_connected = False

    async def before_identify_hook(self, shard_id: int | None, *, initial: bool = False) -> None:
        await super().before_identify_hook(shard_id, initial=initial)
        await self._missed.recall()

    async def wait_for_allowance(self) -> None:
        """Spread what is left of today's IDENTIFY allowance over what is left of the day."""
        found = await rest.request(self, rest.Target("GET", "/gateway/bot", {}))
        limit = found["session_start_limit"]
        if limit["remaining"] < SLOW_DOWN_BELOW:
            seconds = limit["reset_after"] / 1000 / max(limit["remaining"] - SPARE_IDENTIFIES, 1)
            log.warning(
                "Discord has seen many logins today; waiting", extra={"seconds": round(seconds)}
            )
            await asyncio.sleep(seconds)

    async def on_connect(self) -> None:
        self.is_connected = True

    async def on_ready(self) -> None:
        await self._missed.read_all()

    async def on_resumed(self) -> None:
        self.is_connected = True

    async def on_disconnect(self) -> None:
        self.is_connected = False

    async def on_message(self, message: discord.Message) -> None:
        if not (incoming := events.from_message(message, self._bot_id)):
            return self._missed.mark(message.id)
        self._missed.read_first(message.channel.id)
        if not self._buffer.is_full:
            self._buffer.add(incoming)
        elif self._missed.put_off(message):
            log.warning("Redis has been away for long, so messages are left at Discord for now")
            await self._missed.read_rest()
        return None

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        if interaction.type is discord.InteractionType.autocomplete:
            return await self._suggest(interaction)
        incoming = events.from_interaction(interaction, self._host.menu, self._bot_id)
        self._missed.read_first(interaction.channel_id or 0)
        if not self._buffer.is_full:
            return self._buffer.add(self._defer(interaction, incoming))
        language.set(match_language(incoming.locale) or self._host.settings.language)
        with suppress(*_FAILURES):
            words = _(
                "Too many messages are waiting, so I am skipping new ones. Try again in a minute."
            )
            await interaction.response.send_message(words, ephemeral=True)
        return None

    async def _defer(self, interaction: discord.Interaction, incoming: Incoming) -> list[Incoming]:
        """If this fails, the reply finds the token dead and takes another way."""
        with suppress(*_FAILURES):
            async with asyncio.timeout(DEFER_SECONDS):
                deferred = await interaction.response.defer(ephemeral=incoming.place.ephemeral)
            if incoming.new_thread and deferred and deferred.message_id:
                return [events.in_thread_of(deferred.message_id, incoming, self._bot_id)]
        return [replace(incoming, new_thread=False)]

    async def _suggest(self, interaction: discord.Interaction) -> None:
        data: Any = interaction.data
        entry, typed = self._host.menu.get(data["name"]), fold(str(data["options"][0]["value"]))
        names = [name[:100] for name in (entry.choices if entry else ()) if typed in fold(name)][
            :25
        ]
        with suppress(*_FAILURES):
            await interaction.response.autocomplete(
                [discord.app_commands.Choice(name=n, value=n) for n in names]
            )
