"""Gets updates from Telegram, and confirms them only once they are stored."""

import asyncio
import time
import warnings
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any

from telegram import Bot, BotCommand
from telegram.error import BadRequest, Conflict, TelegramError

from adapters.telegram import webhook
from adapters.telegram.settings import TelegramSettings
from adapters.telegram.transport import as_platform_errors
from adapters.telegram.updates import KINDS, UpdateReader
from bot.adapter import Host
from bot.support.i18n import LANGUAGES, translate
from bot.support.settings import SetupError

POLL_SECONDS = 10
BREATH_SECONDS = 0.004  # The turns that a poll brought get started before the next poll is made.
STALLED_SECONDS = 18  # A poll that has not ended by then is replaced.

# `Bot.get_updates` fails as a whole if one update is odd, so they are fetched raw.
warnings.filterwarnings("ignore", message="Please use 'Bot.getUpdates'")


class Ingress:
    def __init__(self, host: Host, settings: TelegramSettings, bot: Bot) -> None:
        self._host, self._settings, self._bot = host, settings, bot
        self._reader = UpdateReader(host, bot)
        self._courtesies: set[asyncio.Task[None]] = set()
        self._heard_at = time.monotonic()
        self._is_hooked = self._has_menu = False

    def is_alive(self) -> bool:
        return self._is_hooked or time.monotonic() - self._heard_at < STALLED_SECONDS + POLL_SECONDS

    async def run(self) -> None:
        if not self._has_menu:
            self._has_menu, self._heard_at = True, time.monotonic()
            self._in_passing(self._set_menu())
        try:
            if self._settings.telegram_webhook_url:
                await webhook.serve(self._settings, self._register, self._take)
            else:
                await self._poll()
        finally:
            self._is_hooked = False

    async def _poll(self) -> None:
        offset = None
        while True:
            updates = await self._fetch(offset)
            self._heard_at = time.monotonic()
            await self._take(updates)
            # The next poll confirms these. After a silent week ids start anew, so none is kept.
            offset = updates[-1]["update_id"] + 1 if updates else None
            await asyncio.sleep(BREATH_SECONDS)

    async def _fetch(self, offset: int | None) -> list[dict[str, Any]]:
        query = {"offset": offset, "timeout": POLL_SECONDS, "allowed_updates": KINDS}
        updates: list[dict[str, Any]] = []
        with as_platform_errors():
            try:
                updates = await self._bot.do_api_request(
                    "getUpdates", query, read_timeout=STALLED_SECONDS
                )
            except Conflict as conflict:
                if "webhook" not in conflict.message.lower():
                    raise
                await self._bot.delete_webhook()
        return updates

    async def _register(self) -> None:
        settings = self._settings
        with as_platform_errors():
            try:
                await self._bot.set_webhook(
                    settings.telegram_webhook_url,
                    allowed_updates=KINDS,
                    secret_token=webhook.secret(settings),
                )
            except BadRequest as error:
                raise SetupError(f"TELEGRAM_WEBHOOK_URL: Telegram says: {error.message}") from None
        self._is_hooked = True

    async def _take(self, updates: list[dict[str, Any]]) -> None:
        for press in filter(None, (update.get("callback_query") for update in updates)):
            self._in_passing(self._bot.answer_callback_query(press.get("id", "")))
        await self._host.accept(await self._reader.read(updates))

    async def _set_menu(self) -> None:
        entries = [
            entry for entry in self._host.menu.values() if entry.description and not entry.admin
        ]
        for code in (None, *LANGUAGES):
            shown = code or self._host.settings.language
            menu = [
                BotCommand(entry.name, translate(entry.description, shown)) for entry in entries
            ]
            await self._bot.set_my_commands(menu, language_code=code and code[:2])

    def _in_passing(self, call: Awaitable[object]) -> None:
        """For a call that nothing depends on."""

        async def attempt() -> None:
            with suppress(TelegramError):
                await call

        self._courtesies.add(task := asyncio.create_task(attempt()))
        task.add_done_callback(self._courtesies.discard)
