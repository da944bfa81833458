"""The connection to Redis: commands are pipelined, and wait through an outage."""

import asyncio
import hashlib
import logging
import time
from collections.abc import Awaitable, Callable
from contextvars import Context
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.client import NEVER_DECODE

from bot.store.sentinels import SCHEME, Sentinels
from bot.support.settings import SetupError

SOCKET_SECONDS = 5
RETRY_SECONDS = 0.25

_CANNOT_WRITE = ("OOM", "READONLY", "MISCONF", "NOREPLICAS", "MASTERDOWN", "BUSY ")
_OPTIONS: dict[str, Any] = {
    "decode_responses": True,
    "protocol": 2,
    "socket_timeout": SOCKET_SECONDS,
    "socket_connect_timeout": SOCKET_SECONDS,
    "retry": Retry(NoBackoff(), 0),
}

log = logging.getLogger(__name__)
Argument = str | bytes | int | float


def is_outage(error: BaseException) -> bool:
    """Whether the same command may succeed later."""
    passing = (
        exceptions.ConnectionError,
        exceptions.TimeoutError,
        exceptions.OutOfMemoryError,
        exceptions.ReadOnlyError,
        exceptions.MasterDownError,
        OSError,
    )
    return isinstance(error, passing) or str(error).startswith(_CANNOT_WRITE)


class Script:
    """Lua files that fill a table `api` with functions, to be called by name."""

    def __init__(self, *modules: str) -> None:
        """Each is the path of a module, whose Lua file has the same name."""
        body = "\n".join(Path(one).with_suffix(".lua").read_text("utf-8") for one in modules)
        self.source = f"local api = {{}} {body}\nreturn api[ARGV[1]](unpack(ARGV, 2))"
        self.sha = hashlib.sha1(self.source.encode(), usedforsecurity=False).hexdigest()


@dataclass(slots=True)
class _Request:
    command: tuple[Argument, ...]
    reply: asyncio.Future[Any]
    script: Script | None = None
    as_bytes: bool = False


class Store:
    """A command whose reply is lost is sent again, so each must be safe to repeat."""

    def __init__(self, url: str, revive: Callable[[], Awaitable[None]] | None = None) -> None:
        try:
            self._sentinels = Sentinels(url, _OPTIONS) if url.startswith(SCHEME) else None
            self.redis: Redis = (
                self._sentinels.master()
                if self._sentinels
                else Redis(connection_pool=BlockingConnectionPool.from_url(url, **_OPTIONS))
            )
        except ValueError:
            raise SetupError("REDIS_URL: must look like redis://:password@host:6379/0") from None
        self.last_outage = float("-inf")
        self._revive = revive
        self._waiting: list[_Request] = []
        self._connection: Any = None
        self._flusher: asyncio.Task[None] | None = None

    async def open(self) -> None:
        """Waits until Redis answers."""
        while True:
            try:
                await self.redis.ping()
            except exceptions.AuthenticationError:
                raise SetupError("REDIS_URL: Redis refused the user name or password.") from None
            except exceptions.RedisError as error:
                if not is_outage(error):
                    raise SetupError(f"REDIS_URL: {error}") from None
                await self.ride_out(error)
            else:
                return

    async def close(self) -> None:
        if flusher := self._flusher:  # It may hold a last bill.
            await asyncio.wait([flusher], timeout=1)
            flusher.cancel()
        await self.redis.aclose(close_connection_pool=True)

    def call(self, *command: Argument, as_bytes: bool = False) -> asyncio.Future[Any]:
        """Commands go in the order of these calls, whether or not anyone waits for the reply.

        Those that are issued together share one round trip and one fsync.
        """
        return self._issue(command, None, as_bytes)

    def run(self, script: Script, function: str, *arguments: Argument) -> asyncio.Future[Any]:
        return self._issue(("EVALSHA", script.sha, 0, function, *arguments), script, False)

    async def ride_out(self, error: Exception) -> None:
        """Pause before another try if `error` is an outage. Raise it if not."""
        if not is_outage(error):
            raise error
        now = time.monotonic()
        if now - self.last_outage > 2 * SOCKET_SECONDS:
            log.warning("Redis is not available; waiting for it", extra={"cause": str(error)[:200]})
        self.last_outage = now
        if self._revive:
            await self._revive()
        await asyncio.sleep(RETRY_SECONDS)

    async def is_writable(self) -> bool:
        try:
            async with asyncio.timeout(2):
                return bool(await self.redis.set("errand:health", 1, ex=60))
        except (exceptions.RedisError, OSError):
            return False

    def _issue(
        self, command: tuple[Argument, ...], script: Script | None, as_bytes: bool
    ) -> asyncio.Future[Any]:
        reply = asyncio.get_running_loop().create_future()
        self._waiting.append(_Request(command, reply, script, as_bytes))
        if self._flusher is None:
            self._flusher = asyncio.create_task(self._flush(), context=Context())
        return reply

    async def _flush(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            try:
                outcomes = await self._exchange(batch)
            except Exception as error:
                outcomes = [(request, error) for request in batch]
            if outage := self._settle(outcomes):
                await self.ride_out(outage)
        self._flusher = None

    def _settle(self, outcomes: list[tuple[_Request, Any]]) -> Exception | None:
        """What must be sent again goes to the front of the line. Returns the outage, if any."""
        again, missing, outage = [], set(), None
        for request, outcome in outcomes:
            if request.reply.done():
                continue
            if not isinstance(outcome, Exception):
                request.reply.set_result(outcome)
            elif isinstance(outcome, exceptions.NoScriptError) and request.script:
                again.append(request)
                missing.add(request.script.source)
            elif is_outage(outcome):
                again.append(request)
                outage = outcome
            else:
                request.reply.set_exception(outcome)
        future = asyncio.get_running_loop().create_future
        self._waiting[:0] = [_Request(("SCRIPT LOAD", one), future()) for one in missing] + again
        return outage

    async def _exchange(self, batch: list[_Request]) -> list[tuple[_Request, Any]]:
        """A pipeline on a connection that is kept: going through the pool doubles its cost."""
        pool: Any = self.redis.connection_pool
        connection = self._connection = self._connection or await pool.get_connection()
        is_sound = False
        try:
            outcomes = [
                (one, await self._read(connection, one)) for one in await _send(connection, batch)
            ]
            if self._sentinels:
                await self._sentinels.confirm(connection)
            is_sound = not any(isinstance(o, exceptions.ReadOnlyError) for _request, o in outcomes)
            return outcomes
        finally:
            if not is_sound:  # After a failover, new connections find the new master.
                self._connection = None
                await connection.disconnect(nowait=True)
                await pool.release(connection)
                if self._sentinels:
                    await pool.disconnect()

    async def _read(self, connection: Any, request: _Request) -> Any:
        options = {NEVER_DECODE: True} if request.as_bytes else {}
        try:
            return await self.redis.parse_response(connection, str(request.command[0]), **options)
        except exceptions.ResponseError as error:
            return error


async def _send(connection: Any, batch: list[_Request]) -> list[_Request]:
    """Returns those that went. One that cannot be encoded fails alone."""
    packed, sent = [], []
    for request in batch:
        if not request.reply.done():
            try:
                packed += connection.pack_command(*request.command)
                sent.append(request)
            except (exceptions.DataError, UnicodeError) as error:
                request.reply.set_exception(error)
    await connection.send_packed_command([b"".join(packed)])
    return sent
