"""Finds 0.1.0 processes, which read the format only at start and announce themselves nowhere."""

from redis.exceptions import ResponseError

from bot.store.connection import Store

# A later release sends none of these until the data is up to date.
_AT_WORK = ("evalsha", "xreadgroup", "xautoclaim")
STARTING_SECONDS = 5  # From its GET of the format to its first work.


async def live_old_replicas(store: Store) -> list[str]:
    """Their hosts. One that is frozen counts, as it may wake."""
    try:
        clients = await store.call("CLIENT LIST")
    except ResponseError:  # Some managed servers hide their clients. Every replica subscribes.
        ((_channel, listeners),) = await store.call("PUBSUB NUMSUB", "errand:interrupts")
        return ["an unknown host"] if listeners else []
    database = int(store.redis.connection_pool.connection_kwargs.get("db", 0))
    return sorted(
        {
            client["addr"].rpartition(":")[0]
            for client in clients
            if int(client["db"]) == database
            and (
                client["cmd"] in _AT_WORK
                or (client["cmd"] == "get" and int(client["age"]) < STARTING_SECONDS)
            )
        }
    )
