"""Brings stored data to the present format, safely against crashes and other replicas.

Each key is rewritten in one transaction with the record that it has been, and only by the
process that holds the lock. Whoever starts next goes on from that record.
"""

import asyncio
import logging
import secrets
import time

from redis.exceptions import RedisError, WatchError

from bot.store.connection import Store
from bot.store.migration import format1
from bot.store.migration.format1_inbox import Command
from bot.store.migration.old_replicas import live_old_replicas
from bot.support.settings import SetupError

FORMAT_VERSION = 2
LOCK_SECONDS = 5
KEYS_AT_ONCE = 200
_FORMAT, _LOCK, _DONE = "errand:format", "errand:migration-lock", "errand:migration"

log = logging.getLogger(__name__)


async def bring_up_to_date(store: Store, patience: float | None = None) -> None:
    """`patience` is how many seconds to wait for an older release to stop."""
    started, said = time.monotonic(), ""
    await store.call("SET", _FORMAT, FORMAT_VERSION, "NX")
    while await _is_behind(store):
        if old := await live_old_replicas(store):
            words = (
                f"Errand 0.1.0 still uses this Redis, from {', '.join(old)}. "
                "The data can be upgraded only once every such process has stopped."
            )
            if patience is not None and time.monotonic() - started > patience:
                raise SetupError(words)
            if said != words:
                log.warning("%s Waiting.", said := words)
            await asyncio.sleep(0.5)
        elif await store.call(
            "SET", _LOCK, token := secrets.token_hex(8), "NX", "EX", LOCK_SECONDS
        ):
            await _try_to_migrate(store, token)
        else:
            await asyncio.sleep(0.2)


async def _is_behind(store: Store) -> bool:
    # MGET, since a GET is how an old replica that is starting gives itself away.
    (version,), is_unfinished = await asyncio.gather(
        store.call("MGET", _FORMAT), store.call("EXISTS", _DONE)
    )
    if int(version) > FORMAT_VERSION:
        raise SetupError(
            f"The data in Redis has format version {version}, which is newer than this "
            f"Errand's {FORMAT_VERSION}. Upgrade Errand, or restore an older backup."
        )
    return int(version) < FORMAT_VERSION or bool(is_unfinished)


async def _try_to_migrate(store: Store, token: str) -> None:
    try:
        if await _is_behind(store):
            # From here on 0.1.0 refuses to start. One may have slipped in just before.
            await _write(store, token, [("SET", _FORMAT, FORMAT_VERSION), ("SADD", _DONE, "")])
            if not await live_old_replicas(store):
                await _convert_all(store, token)
        await _write(store, token, [("DEL", _LOCK)])
    except WatchError:
        log.warning("The upgrade lost its lock, and goes on once it has that again")
    except (RedisError, OSError) as error:
        await store.ride_out(error)


async def _convert_all(store: Store, token: str) -> None:
    log.info("Upgrading the stored data", extra={"format": FORMAT_VERSION})
    cursor = None
    while cursor != 0:
        cursor, found = await store.call(
            "SCAN", cursor or 0, "MATCH", "errand:*", "COUNT", KEYS_AT_ONCE
        )
        keys = [key for key in set(found) if format1.changes(key)]
        are_done = await store.call("SMISMEMBER", _DONE, *keys) if keys else []
        keys = [key for key, is_done in zip(keys, are_done, strict=True) if not is_done]
        converted = await asyncio.gather(*(format1.convert(store, key) for key in keys))
        commands = [command for one in converted for command in one]
        await _write(store, token, [*commands, ("SADD", _DONE, "", *keys)])
    await _write(store, token, [("DEL", _DONE)])


async def _write(store: Store, token: str, commands: list[Command]) -> None:
    async with store.redis.pipeline() as transaction:
        await transaction.watch(_LOCK)
        if await transaction.mget([_LOCK]) != [token]:
            raise WatchError
        transaction.multi()  # type: ignore[no-untyped-call]
        for command in [*commands, ("EXPIRE", _LOCK, LOCK_SECONDS)]:
            transaction.execute_command(*command)
        await transaction.execute()
