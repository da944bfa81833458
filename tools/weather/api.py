"""Requests to Open-Meteo."""

from collections.abc import Mapping
from typing import TypeVar

import aiohttp
import msgspec

from bot import ToolContext, ToolError
from bot.support.i18n import _

_Value = TypeVar("_Value")


class _Refusal(msgspec.Struct):
    reason: str


async def get(
    context: ToolContext,
    host: str,
    origin: str,
    path: str,
    query: Mapping[str, str | float],
    kind: type[_Value],
) -> _Value:
    """`origin` is the operator's own server, if any; `host` is the public one's first label."""
    key = context.settings.open_meteo_api_key
    origin = origin or f"https://{'customer-' if key else ''}{host}.open-meteo.com"
    params = {**query, **({"apikey": key} if key else {})}
    try:
        async with context.http.get(
            origin + path, params=params, timeout=aiohttp.ClientTimeout(12)
        ) as response:
            body = await response.read()
        if response.status in (400, 429):
            reason = msgspec.json.decode(body, type=_Refusal).reason
            raise ToolError(_("The weather service refused: {reason}", reason=reason))
        response.raise_for_status()
        return msgspec.json.decode(body, type=kind)
    except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError):
        raise ToolError(_("The weather service is not available right now.")) from None
