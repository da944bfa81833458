"""Reading and rewriting stored conversations. New turns are written with their ticket."""

from collections.abc import Sequence

import msgspec

from bot.store.connection import Store
from bot.store.inbox import SCRIPT
from bot.turns import Turn


async def read(store: Store, conversation: str) -> list[str]:
    """Each turn's JSON, oldest first."""
    turns: list[str] = await store.call("LRANGE", f"errand:history:{conversation}", 0, -1)
    return turns


async def replace_oldest(
    store: Store, conversation: str, old: Sequence[str], new: Sequence[Turn]
) -> bool:
    """Does nothing if `old` is no longer how the conversation starts, as after /new."""
    encode = msgspec.json.encode
    written = [encode(turn).decode() for turn in new]
    return bool(await store.run(SCRIPT, "compact", conversation, encode(old), encode(written)))


def opening_of(turn_id: str) -> str:
    """How that turn's JSON starts."""
    return msgspec.json.encode({"id": turn_id}).decode().removesuffix("}")


async def conversations_of(store: Store, person: str) -> list[str]:
    found: list[str] = await store.call("ZRANGE", f"errand:places:{person}", 0, -1)
    return found


async def erase(store: Store, conversation: str, *, with_queue: bool) -> None:
    if with_queue:  # First, so that a turn under way can no longer write.
        await store.run(SCRIPT, "erase", conversation)
    await store.call("DEL", f"errand:history:{conversation}", f"errand:approval:{conversation}")
