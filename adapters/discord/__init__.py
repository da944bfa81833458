"""Discord, through discord.py."""

import asyncio
import hashlib
from contextlib import suppress
from typing import Any

import discord

from adapters.discord import commands, rest
from adapters.discord.buffer import Buffer
from adapters.discord.events import ORIGINAL
from adapters.discord.gateway import Gateway
from adapters.discord.render import render
from adapters.discord.settings import DiscordSettings
from bot.adapter import Adapter, Host, Pace, Refused, Uncertain, Unreachable
from bot.messages import File, Incoming, Part, Place
from bot.support.background import cancel_all, keep_trying
from bot.support.i18n import _
from bot.support.net import Connector
from bot.support.settings import SetupError
from bot.support.text import shorten

MESSAGES_PER_SECOND = 45  # Discord allows 50 requests.
_PERMISSIONS = discord.Permissions(
    view_channel=True,
    send_messages=True,
    send_messages_in_threads=True,
    create_public_threads=True,
    read_message_history=True,
    attach_files=True,
)


class Discord(Adapter):
    name = "discord"
    settings_type = DiscordSettings
    id_pattern = r"(\d{1,20})|<@[!&]?(\d{1,20})>"
    token_help = (
        "open https://discord.com/developers/applications, choose New Application, "
        "then Bot, then Reset Token."
    )
    token_pattern = r"[^:]+"
    has_hidden_replies = True

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._settings = settings = host.settings.read(DiscordSettings)
        rest.point_at(settings.discord_api_url, settings.discord_gateway_url)
        rate = MESSAGES_PER_SECOND if settings.telegram_messages_per_second else 0
        self.pace = Pace(rate, private=((5, 5),), shared=((5, 5),), preview_seconds=1.2)
        self._client: discord.Client | None = None
        self._gateway: Gateway | None = None
        self._buffer = Buffer(host)
        self._tasks: list[asyncio.Task[None]] = []

    @property
    def _rest(self) -> discord.Client:
        """Every replica has this client for writing. Only the leader also has a `Gateway`."""
        if self._client is None:
            raise Unreachable("not logged in yet")
        return self._client

    async def connect(self) -> None:
        client = discord.Client(
            intents=discord.Intents(guilds=True), connector=Connector(), max_ratelimit_timeout=30
        )
        try:
            await self._log_in(client)
        except BaseException:
            await client.close()
            raise
        assert client.user
        self._client, self.bot_id = client, str(client.user.id)
        self._tasks.append(asyncio.create_task(self._buffer.pump()))

    async def listen(self) -> None:
        print(f"To add the bot to a Discord server, open {self._invite()}", flush=True)
        syncing = asyncio.create_task(keep_trying("Discord's command list", self._sync_commands))
        gateway = Gateway(
            self.host, self._buffer, int(self.bot_id), reads_content=self._reads_content()
        )
        self._gateway = gateway
        try:
            await self._log_in(gateway)
            async with rest.as_platform_errors(seconds=None):
                await gateway.wait_for_allowance()
                await gateway.connect()
        except discord.PrivilegedIntentsRequired:
            await self._log_in(self._rest)  # The intent was switched off; learn of that.
            raise Unreachable("the message-content intent was refused") from None
        finally:
            syncing.cancel()
            await gateway.close()

    def is_listening(self) -> bool:
        return bool(self._gateway and self._gateway.is_connected)

    async def close(self) -> None:
        await self._buffer.flush(seconds=1)
        await cancel_all(self._tasks)
        if self._client:
            await self._client.close()

    def render(self, markdown: str) -> list[Part]:
        return render(markdown)

    async def send(self, place: Place, part: Part, key: str) -> str:
        return await self._post(place, rest.payload(part), key)

    async def send_file(self, place: Place, file: File) -> None:
        await self._post(place, {"allowed_mentions": {"parse": []}, "flags": 0}, file=file)

    async def edit(self, place: Place, message: str, part: Part) -> None:
        await rest.request(
            self._rest, await self._message("PATCH", place, message), rest.payload(part)
        )

    async def delete(self, place: Place, message: str) -> None:
        await rest.request(self._rest, await self._message("DELETE", place, message))

    async def typing(self, place: Place) -> None:
        if not place.token:
            await rest.request(self._rest, await self._channel("POST", place, "/typing"))

    async def open_thread(self, incoming: Incoming, title: str) -> Place:
        place = incoming.place
        try:
            await self.edit(place, ORIGINAL, render(f"> {shorten(title, 1000)}")[0])
        except rest.TokenExpired:
            raise Refused(_("the command has expired")) from None
        route = await self._channel(
            "POST", place, "/messages/{message}/threads", message=incoming.message_id
        )
        with suppress(rest.ThreadExists):
            await rest.request(self._rest, route, {"name": title or "Errand"})
        return Place(self.name, incoming.message_id)

    async def present_roles(self, incoming: Incoming) -> tuple[str, ...] | None:
        return await rest.roles_of(self._rest, incoming)

    async def diagnose(self) -> list[str]:
        if self._reads_content():
            intent = "The message-content intent is on, so it follows the threads that it opens."
        else:
            intent = "No privileged intent is on, so in servers it needs a mention or a command."
        return [f"Logged in as {self._rest.user}.", intent, f"Invite link: {self._invite()}"]

    async def _post(
        self, place: Place, body: dict[str, Any], key: str = "", file: File | None = None
    ) -> str:
        if place.token:
            flags = body["flags"] | (rest.EPHEMERAL if place.ephemeral else 0)
            with suppress(rest.TokenExpired):
                sent = await rest.request(
                    self._rest, self._webhook("POST", place), body | {"flags": flags}, file
                )
                return f"followup:{sent['id']}"
        if place.ephemeral:  # It must never become a public message.
            raise Refused(_("the command has expired"))
        if place.reply_to:
            body["message_reference"] = {"message_id": place.reply_to, "fail_if_not_exists": False}
        if key:  # Discord drops a second message with the same nonce.
            body |= {"nonce": hashlib.sha256(key.encode()).hexdigest()[:25], "enforce_nonce": True}
        route = await self._channel("POST", place, "/messages")
        try:
            return str((await rest.request(self._rest, route, body, file))["id"])
        except Uncertain as error:
            raise Unreachable(str(error)) if key else error from None
        except Refused:
            if not body.pop("message_reference", None):
                raise
            # Replying takes a permission that a plain message does not.
            return str((await rest.request(self._rest, route, body, file))["id"])

    async def _message(self, method: str, place: Place, message: str) -> rest.Target:
        if message.isdecimal():
            return await self._channel(method, place, "/messages/{message}", message=message)
        own = ORIGINAL if message == ORIGINAL else "{message}"
        return self._webhook(
            method, place, f"/messages/{own}", message=message.removeprefix("followup:")
        )

    def _webhook(self, method: str, place: Place, path: str = "", **values: str) -> rest.Target:
        path = "/webhooks/{webhook_id}/{webhook_token}" + path
        return rest.Target(
            method, path, {"webhook_id": self._application, "webhook_token": place.token, **values}
        )

    async def _channel(self, method: str, place: Place, path: str, **values: str) -> rest.Target:
        channel = int(place.chat)
        if place.by_user:
            async with rest.as_platform_errors():
                channel = (await self._rest.create_dm(discord.Object(channel))).id
        return rest.Target(
            method, "/channels/{channel_id}" + path, {"channel_id": channel, **values}
        )

    async def _log_in(self, client: discord.Client) -> None:
        try:
            async with rest.as_platform_errors():
                await client.login(self._settings.discord_bot_token)
        except discord.LoginFailure:
            raise SetupError(
                "DISCORD_BOT_TOKEN: Discord refused it. Reset it under Bot in the developer portal."
            ) from None

    async def _sync_commands(self) -> None:
        await commands.sync(self.host, self._rest, self._application)

    @property
    def _application(self) -> int:
        return self._rest.application_id or 0

    def _reads_content(self) -> bool:
        flags = self._rest.application_flags
        return flags.gateway_message_content or flags.gateway_message_content_limited

    def _invite(self) -> str:
        return discord.utils.oauth_url(self._application, permissions=_PERMISSIONS)
