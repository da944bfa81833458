"""Telegram, through python-telegram-bot."""

import warnings
import zlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import msgspec
from telegram import Bot, InlineKeyboardButton, InlineKeyboardMarkup
from telegram.constants import ChatAction
from telegram.error import BadRequest, ChatMigrated, InvalidToken

from adapters.telegram.ingress import Ingress
from adapters.telegram.render import render
from adapters.telegram.settings import TelegramSettings
from adapters.telegram.transport import SessionRequest, as_platform_errors
from bot.adapter import Adapter, Host, Pace, Refused, Unreachable
from bot.messages import Attachment, File, Incoming, Part, Place
from bot.support.settings import SetupError

PREVIEW_SECONDS = 5  # The final answer waits for a preview in flight.

# Fetching a preview would send whatever the model put in the link to that site.
_NO_LINK_PREVIEW = {"link_preview_options": {"is_disabled": True}}

warnings.filterwarnings("ignore", message=".*`retry_after` will be of type")
# `Bot.get_chat_member` fails on a member whose rights are newer than the library.
warnings.filterwarnings("ignore", message="Please use 'Bot.getChatMember'")


class Telegram(Adapter):
    name = "telegram"
    settings_type = TelegramSettings
    id_pattern = r"-?\d{1,20}"
    token_help = "open https://t.me/BotFather, send /newbot, and copy the token that it gives."
    token_pattern = r"[^:]*:.*"

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        settings = host.settings.read(TelegramSettings)
        request, origin = SessionRequest(host.http), settings.telegram_api_url.removesuffix("/bot")
        self._bot = Bot(
            settings.telegram_bot_token, f"{origin}/bot", f"{origin}/file/bot", request, request
        )
        self._ingress = Ingress(host, settings, self._bot)
        self._has_drafts = True
        self.bot_id = settings.telegram_bot_token.partition(":")[0]
        self.exclusive = not settings.telegram_webhook_url
        self.pace = Pace(
            settings.telegram_messages_per_second,
            private=((5, 5),),
            shared=((5, 5), (20, 61)),
            drafts=((30, 5), (60, 30)),  # Previews get three fifths of each.
            preview_seconds=0.9,
        )

    async def connect(self) -> None:
        if not self.bot_id.isdecimal():
            raise SetupError("TELEGRAM_BOT_TOKEN: it should look like 123456:ABC-DEF.")
        with as_platform_errors():
            try:
                await self._bot.initialize()
            except InvalidToken:
                raise SetupError(
                    "TELEGRAM_BOT_TOKEN: Telegram refused it. Copy it again from @BotFather."
                ) from None

    async def listen(self) -> None:
        await self._ingress.run()

    def is_listening(self) -> bool:
        return self._ingress.is_alive()

    def render(self, markdown: str) -> list[Part]:
        return render(markdown)

    async def send(self, place: Place, part: Part, key: str) -> str:
        sent = await self._write(self._bot.send_message, place, part, **_destination(place))
        return str(sent.message_id)

    async def edit(self, place: Place, message: str, part: Part) -> None:
        await self._write(self._bot.edit_message_text, place, part, message_id=int(message))

    async def delete(self, place: Place, message: str) -> None:
        await self._in_chat(place, lambda chat: self._bot.delete_message(chat, int(message)))

    async def send_file(self, place: Place, file: File) -> None:
        options: dict[str, Any] = {
            "filename": file.name,
            "api_kwargs": _destination(place),
            "read_timeout": 60,
        }

        async def send(chat: int) -> None:
            if file.is_picture:
                with suppress(BadRequest):  # Too large or too narrow for a photo.
                    await self._bot.send_photo(chat, file.content, **options)
                    return
            await self._bot.send_document(chat, file.content, **options)

        await self._in_chat(place, send)

    def has_drafts(self, place: Place) -> bool:
        return place.private and self._has_drafts

    async def draft(self, place: Place, part: Part, key: str) -> None:
        extras = {"can_stop": True, "entities": msgspec.to_builtins(part.entities) or None}
        with as_platform_errors():
            try:
                await self._bot.send_message_draft(
                    int(place.chat),
                    zlib.crc32(key.encode()) >> 1 or 1,
                    part.text,
                    _topic(place),
                    api_kwargs=extras,
                    read_timeout=PREVIEW_SECONDS,
                )
            except InvalidToken:  # A 404: an older self-hosted server has no drafts.
                self._has_drafts = False
                raise Unreachable from None

    async def typing(self, place: Place) -> None:
        with as_platform_errors():
            await self._bot.send_chat_action(int(place.chat), ChatAction.TYPING, _topic(place))

    async def locate(self, attachment: Attachment) -> str:
        url = None
        with as_platform_errors():
            url = (await self._bot.get_file(attachment.ref)).file_path
        return url or ""

    async def present_roles(self, incoming: Incoming) -> tuple[str, ...] | None:
        if incoming.anonymous:
            return ()
        user = int(incoming.account.partition(":")[2])
        # Where Telegram will not say, the delivery shows whether the bot is still there itself.
        with suppress(Refused):
            member = await self._in_chat(
                incoming.place,
                lambda chat: self._bot.do_api_request(
                    "getChatMember", {"chat_id": chat, "user_id": user}
                ),
            )
            if isinstance(member, dict) and (
                member["status"] in ("left", "kicked") or member.get("is_member") is False
            ):
                return None
        return ()

    def claim_link(self, code: str) -> str:
        return f"https://t.me/{self._bot.username}?start={code}"

    async def diagnose(self) -> list[str]:
        if self._bot.bot.can_read_all_group_messages:
            privacy = "Privacy mode is off, so mentions in groups reach it."
        else:
            privacy = (
                "Privacy mode is on: in groups only commands and replies are sure to reach it. "
                "For mentions, make it a group admin, or use /setprivacy at @BotFather and add "
                "it again."
            )
        return [f"Logged in as @{self._bot.username}.", privacy]

    async def _write(
        self, method: Callable[..., Awaitable[Any]], place: Place, part: Part, **fields: Any
    ) -> Any:
        async def write(chat: int) -> Any:
            extras = fields | _NO_LINK_PREVIEW
            options = {"chat_id": chat, "text": part.text, "reply_markup": _keyboard(part)}
            try:
                entities = msgspec.to_builtins(part.entities) or None
                return await method(**options, api_kwargs=extras | {"entities": entities})
            except BadRequest as error:
                if not part.entities or not any(
                    w in error.message.lower() for w in ("entit", "url")
                ):
                    raise
                return await method(**options, api_kwargs=extras)  # Plain is better than nothing.

        return await self._in_chat(place, write)

    async def _in_chat(self, place: Place, call: Callable[[int], Awaitable[Any]]) -> Any:
        with as_platform_errors():
            try:
                return await call(int(place.chat))
            except ChatMigrated as moved:
                return await call(moved.new_chat_id)


def _topic(place: Place) -> int | None:
    return int(place.thread) if place.thread not in ("", "1") else None  # 1 is General.


def _destination(place: Place) -> dict[str, Any]:
    question = {"message_id": int(place.reply_to or 0), "allow_sending_without_reply": True}
    return {
        "message_thread_id": _topic(place),
        "reply_parameters": question if place.reply_to else None,
    }


def _keyboard(part: Part) -> InlineKeyboardMarkup | None:
    if not part.buttons:
        return None
    buttons = [
        InlineKeyboardButton(button.label, callback_data=button.command) for button in part.buttons
    ]
    across = 5 if all(len(button.label) <= 8 for button in part.buttons) else 1
    return InlineKeyboardMarkup(
        [buttons[at : at + across] for at in range(0, len(buttons), across)]
    )
