"""Calls Discord through discord.py's HTTP client, which keeps to the rate limits.

Its documented methods need the objects of a gateway session, which only one replica has.
No other module uses the library's undocumented names.
"""

import asyncio
import io
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

import aiohttp
import discord
import msgspec
from discord.gateway import DiscordWebSocket
from discord.http import Route
from yarl import URL

from bot.adapter import MessageGone, RateLimited, Refused, Uncertain, Unreachable
from bot.messages import File, Incoming, Part
from bot.support.i18n import N_, _

CALL_SECONDS = 45
SUPPRESS_EMBEDS, EPHEMERAL = 4, 64

_UNKNOWN_MEMBER, _UNKNOWN_MESSAGE, _THREAD_EXISTS = 10007, 10008, 160004
_DEAD_TOKEN = (10015, 10062, 50027, 40094)
_NO_PERMISSION = N_(
    "I lack a permission there. I need View Channel, Send Messages, Send Messages in Threads, "
    "Read Message History, Attach Files and Create Public Threads"
)
_REASONS = {
    50001: _NO_PERMISSION,
    50013: _NO_PERMISSION,
    160002: _NO_PERMISSION,
    50083: N_("the thread is closed"),
    160005: N_("the thread is closed"),
    200000: N_("the server's AutoMod blocked it"),
}


class TokenExpired(MessageGone):
    """The interaction can no longer be answered."""


class ThreadExists(Refused):
    pass


class NoMember(Refused):
    pass


class Target(NamedTuple):
    """Ids stay apart from the path, since rate limits go by its pattern."""

    method: str
    path: str
    values: dict[str, Any]


def point_at(api_url: str, gateway_url: str) -> None:
    """discord.py has no other way to name a proxy for its REST API or its gateway."""
    Route.BASE, DiscordWebSocket.DEFAULT_GATEWAY = api_url, URL(gateway_url)
    discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False


@asynccontextmanager
async def as_platform_errors(seconds: float | None = CALL_SECONDS) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except discord.RateLimited as error:
        raise RateLimited(error.retry_after) from None
    except discord.HTTPException as error:
        raise _sorted(error) from None
    except (aiohttp.ConnectionTimeoutError, aiohttp.ClientConnectorError) as error:
        raise Unreachable(str(error)) from None
    except TimeoutError:
        raise Uncertain("Discord did not reply in time") from None
    except (
        aiohttp.ClientError,
        OSError,
        discord.ConnectionClosed,
        discord.GatewayNotFound,
    ) as error:
        raise Unreachable(type(error).__name__) from None


def _sorted(error: discord.HTTPException) -> Exception:
    if error.code in _DEAD_TOKEN:
        return TokenExpired()
    if error.code == _UNKNOWN_MESSAGE:
        return MessageGone()
    if error.code == _UNKNOWN_MEMBER:
        return NoMember()
    if error.code == _THREAD_EXISTS:
        return ThreadExists()
    if error.status == 429:  # A block by Cloudflare, which retries would prolong.
        return RateLimited(60)
    if error.status >= 500 or error.status == 401:
        return Unreachable(f"HTTP {error.status}")
    return Refused(
        _(_REASONS[error.code])
        if error.code in _REASONS
        else f"Discord error {error.code or error.status}"
    )


def payload(part: Part) -> dict[str, Any]:
    buttons = [
        {"type": 2, "style": 2, "label": button.label[:80], "custom_id": button.command}
        for button in part.buttons
    ]
    return {
        "content": part.text,
        "components": [
            {"type": 1, "components": buttons[at : at + 5]} for at in range(0, len(buttons), 5)
        ],
        # Edits inherit neither. A link preview would send the model's link to that site.
        "allowed_mentions": {"parse": []},
        "flags": SUPPRESS_EMBEDS,
    }


async def request(
    client: discord.Client, target: Target, body: Any = None, file: File | None = None
) -> Any:
    options: dict[str, Any] = {"json": body} if body else {}
    if file:
        upload = discord.File(io.BytesIO(file.content), file.name)
        described = {**(body or {}), "attachments": [{"id": 0, "filename": file.name}]}
        form = [
            {"name": "payload_json", "value": msgspec.json.encode(described).decode()},
            {"name": "files[0]", "value": upload.fp, "filename": file.name},
        ]
        options = {"files": [upload], "form": form}
    async with as_platform_errors():
        return await client.http.request(
            Route(target.method, target.path, **target.values), **options
        )


async def roles_of(client: discord.Client, incoming: Incoming) -> tuple[str, ...] | None:
    """The sender's roles in the message's server, or None if they are no member."""
    ids = {
        "guild_id": incoming.groups[0].partition(":")[2],
        "user": incoming.account.partition(":")[2],
    }
    try:
        member = await request(client, Target("GET", "/guilds/{guild_id}/members/{user}", ids))
    except NoMember:
        return None
    except Refused:  # The bot is not in that server, so it can confirm no role.
        return ()
    return tuple(f"discord:{role}" for role in (ids["guild_id"], *member.get("roles", ())))
