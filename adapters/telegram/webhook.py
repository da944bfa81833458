"""Receives updates by webhook. Any replica may take any update."""

import asyncio
import hashlib
import hmac
import socket
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from aiohttp import web

from adapters.telegram.settings import TelegramSettings
from bot.support.settings import SetupError

STORE_SECONDS = 10


def secret(settings: TelegramSettings) -> str:
    """Without a setting, one that every replica works out alike and nobody else can."""
    derived = hmac.new(settings.telegram_bot_token.encode(), b"webhook", hashlib.sha256)
    return settings.telegram_webhook_secret or derived.hexdigest()


async def serve(
    settings: TelegramSettings,
    register: Callable[[], Awaitable[None]],
    take: Callable[[list[dict[str, Any]]], Awaitable[None]],
) -> None:
    expected = secret(settings).encode()

    async def receive(request: web.Request) -> web.Response:
        given = request.headers.get("X-Telegram-Bot-Api-Secret-Token", "")
        if not hmac.compare_digest(given.encode(errors="replace"), expected):
            raise web.HTTPForbidden
        try:
            async with asyncio.timeout(STORE_SECONDS):
                await take([msgspec.json.decode(await request.read(), type=dict)])
        except msgspec.DecodeError:
            raise web.HTTPBadRequest from None
        except TimeoutError:  # It is not stored, so Telegram must send it again.
            raise web.HTTPServiceUnavailable from None
        return web.Response()

    site = web.Application()
    site.add_routes([web.post("/{path:.*}", receive)])
    runner = web.AppRunner(site, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        port, can_share = settings.telegram_webhook_port, hasattr(socket, "SO_REUSEPORT")
        try:
            await web.TCPSite(runner, port=port, reuse_port=can_share).start()
        except OSError as error:
            raise SetupError(f"TELEGRAM_WEBHOOK_PORT: {error}") from None
        await register()
        await asyncio.Event().wait()
    finally:
        await runner.cleanup()
