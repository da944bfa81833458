"""The connection to Redis: commands are pipelined, and wait through an outage."""

import asyncio
import hashlib
import logging
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Redis, Sentinel
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from bot.support.settings import SetupError

FORMAT_VERSION = 1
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
    """A Lua file that fills a table `api` with functions, to be called by name."""

    def __init__(self, path: Path) -> None:
        body = path.read_text(encoding="utf-8")
        self.source = f"local api = {{}} {body}\nreturn api[ARGV[1]](unpack(ARGV, 2))"
        self.sha = hashlib.sha1(self.source.encode(), usedforsecurity=False).hexdigest()


class Store:
    """A command whose reply is lost is sent again, so each must be safe to repeat."""

    def __init__(self, url: str, revive: Callable[[], Awaitable[None]] | None = None) -> None:
        self.redis = _client(url)
        self.last_outage = float("-inf")
        self._revive = revive
        self._waiting: list[tuple[tuple[Argument, ...], asyncio.Future[Any]]] = []
        self._connection: Any = None
        self._flusher: asyncio.Task[None] | None = None

    async def open(self) -> None:
        try:
            await self.redis.ping()
        except exceptions.AuthenticationError:
            raise SetupError("REDIS_URL: Redis refused the user name or password.") from None
        except exceptions.RedisError as error:
            if not is_outage(error):
                raise SetupError(f"REDIS_URL: {error}") from None
        version = await self.call("GET", "errand:format")
        if version is None:
            await self.call("SET", "errand:format", FORMAT_VERSION, "NX")
        elif int(version) > FORMAT_VERSION:
            raise SetupError(
                f"The data in Redis has format version {version}, which is newer than this "
                f"Errand's {FORMAT_VERSION}. Upgrade Errand, or restore an older backup."
            )

    async def close(self) -> None:
        if self._flusher:
            self._flusher.cancel()
        await self.redis.aclose(close_connection_pool=True)

    async def call(self, *command: Argument) -> Any:
        """Commands that are issued together share one round trip and one fsync."""
        while True:
            reply = asyncio.get_running_loop().create_future()
            self._waiting.append((command, reply))
            if self._flusher is None:
                self._flusher = asyncio.create_task(self._flush())
            try:
                return await reply
            except (exceptions.RedisError, OSError) as error:
                await self.ride_out(error)

    async def run(self, script: Script, function: str, *arguments: Argument) -> Any:
        while True:
            try:
                return await self.call("EVALSHA", script.sha, 0, function, *arguments)
            except exceptions.NoScriptError:
                await self.call("SCRIPT LOAD", script.source)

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

    async def _flush(self) -> None:
        while self._waiting:
            batch = [entry for entry in self._waiting if not entry[1].done()]
            self._waiting = []
            try:
                outcomes = await self._exchange([command for command, _reply in batch])
            except Exception as error:
                outcomes = [error] * len(batch)
            for (_command, reply), outcome in zip(batch, outcomes, strict=True):
                if not reply.done():
                    settle = (
                        reply.set_exception if isinstance(outcome, Exception) else reply.set_result
                    )
                    settle(outcome)
        self._flusher = None

    async def _exchange(self, commands: list[tuple[Argument, ...]]) -> list[Any]:
        """A pipeline on a connection that is kept: going through the pool doubles its cost."""
        pool: Any = self.redis.connection_pool
        connection = self._connection = self._connection or await pool.get_connection()
        outcomes: list[Any] = []
        try:
            await connection.send_packed_command(connection.pack_commands(commands))
            for command in commands:
                try:
                    outcomes.append(await self.redis.parse_response(connection, str(command[0])))
                except exceptions.ResponseError as error:
                    outcomes.append(error)
        finally:
            # After a failover, a new connection finds the new master.
            if len(outcomes) < len(commands) or any(
                isinstance(o, exceptions.ReadOnlyError) for o in outcomes
            ):
                self._connection = None
                await connection.disconnect(nowait=True)
                await pool.release(connection)
        return outcomes


def _client(url: str) -> Redis:
    try:
        if url.startswith("redis+sentinel://"):
            return _through_sentinels(url)
        return Redis(connection_pool=BlockingConnectionPool.from_url(url, **_OPTIONS))
    except ValueError:
        raise SetupError("REDIS_URL: must look like redis://:password@host:6379/0") from None


def _through_sentinels(url: str) -> Redis:
    """`redis+sentinel://:password@host:26379,host:26379/service/0`"""
    parts = urlsplit(url)
    hosts = [urlsplit(f"//{host}") for host in parts.netloc.rpartition("@")[2].split(",")]
    service, _, database = parts.path.strip("/").partition("/")
    sentinel = Sentinel([(host.hostname or "", host.port or 26379) for host in hosts], **_OPTIONS)
    client: Redis = sentinel.master_for(
        service,
        db=int(database or 0),
        username=unquote(parts.username or "") or None,
        password=unquote(parts.password or "") or None,
    )
    return client
