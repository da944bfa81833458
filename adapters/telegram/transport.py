"""Carries python-telegram-bot's requests on the shared aiohttp session, and sorts its errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import aiohttp
import msgspec
from telegram import error as errors
from telegram.request import BaseRequest, RequestData

from bot.adapter import MessageGone, RateLimited, Refused, Uncertain, Unreachable
from bot.support.logs import redact

READ_SECONDS = 20
_JSON = {"Content-Type": "application/json"}


class SessionRequest(BaseRequest):
    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session

    @property
    def read_timeout(self) -> float:
        return READ_SECONDS

    async def initialize(self) -> None:
        """The session is the application's."""

    async def shutdown(self) -> None:
        """The session is the application's."""

    async def do_request(
        self,
        url: str,
        method: str,
        request_data: RequestData | None = None,
        read_timeout: Any = None,
        *_: Any,
        **__: Any,
    ) -> tuple[int, bytes]:
        seconds = read_timeout if isinstance(read_timeout, int | float) else READ_SECONDS
        timeout = aiohttp.ClientTimeout(total=300, sock_connect=10, sock_read=seconds)
        try:
            async with self._session.request(
                method, url, timeout=timeout, **_body(request_data)
            ) as response:
                return response.status, await response.read()
        except aiohttp.ConnectionTimeoutError:
            raise errors.NetworkError("No connection") from None
        except (TimeoutError, aiohttp.ClientPayloadError):
            raise errors.TimedOut from None
        except aiohttp.ClientError as error:
            raise errors.NetworkError(redact(f"{type(error).__name__}: {error}")) from None


def _body(data: RequestData | None) -> dict[str, Any]:
    if data is None:
        return {}
    if not data.contains_files:
        return {"data": msgspec.json.encode(data.parameters), "headers": _JSON}
    form = aiohttp.FormData(data.json_parameters, quote_fields=False)
    for field, (name, content, content_type) in data.multipart_data.items():
        form.add_field(field, content, filename=name, content_type=content_type)
    return {"data": form}


@contextmanager
def as_platform_errors() -> Iterator[None]:
    try:
        yield
    except errors.RetryAfter as error:
        wait = error.retry_after
        raise RateLimited(wait.total_seconds() if isinstance(wait, timedelta) else wait) from None
    except errors.TimedOut:
        raise Uncertain("Telegram did not reply in time") from None
    except (errors.BadRequest, errors.Forbidden, errors.ChatMigrated) as error:
        words = error.message.lower()
        if "not modified" in words:
            return
        if (
            "message to edit not found" in words
            or "can't be edited" in words
            or "message_id_invalid" in words
        ):
            raise MessageGone from None
        raise Refused(error.message) from error
    except errors.TelegramError as error:
        raise Unreachable(redact(error.message)[:200]) from error
