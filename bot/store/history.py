"""Stored conversations. A new turn is written by its ticket, together with the answer."""

import logging
from collections.abc import Sequence

import msgspec

from bot.jobs import ConversationId, Work
from bot.store.connection import Script, Store
from bot.turns import Turn, decode_turn

APPROVAL_SECONDS = 3600

_SCRIPT = Script(__file__)
log = logging.getLogger(__name__)


class Change(msgspec.Struct):
    """What a job does to its conversation, at once with its progress or not at all."""

    conversation: str
    person: str
    retention: int
    clear: bool = False
    turn: str = ""
    replaces: str = ""
    """How the last turn's JSON starts, if `turn` is to take its place."""
    approval: str | None = None
    approval_seconds: int = 0

    def add_turn(self, turn: Turn, in_place_of: str = "") -> None:
        self.turn = msgspec.json.encode(turn).decode()
        self.replaces = in_place_of and msgspec.json.encode({"id": in_place_of}).decode()[:-1]

    def pause(self, work: Work) -> None:
        self.approval, self.approval_seconds = msgspec.json.encode(work).decode(), APPROVAL_SECONDS

    def drop_paused(self) -> None:
        self.approval = ""


class Histories:
    def __init__(self, store: Store, retention_seconds: int) -> None:
        self._store, self._retention = store, retention_seconds

    def change(self, person: str, conversation: ConversationId) -> Change:
        return Change(str(conversation), person, self._retention)

    async def read(self, conversation: ConversationId | str) -> list[str]:
        """Each turn's JSON, oldest first."""
        turns: list[str] = await self._store.call("LRANGE", f"errand:history:{conversation}", 0, -1)
        return turns

    async def paused(self, conversation: ConversationId) -> Work | None:
        """It is kept under its conversation, which is why only its asker finds it."""
        kept = await self._store.call("GET", f"errand:approval:{conversation}")
        return msgspec.json.decode(kept, type=Work) if kept else None

    async def replace_oldest(
        self, conversation: ConversationId, old: Sequence[str], new: Sequence[Turn]
    ) -> None:
        """Does nothing if `old` is no longer how the conversation starts, as after /new."""
        encode = msgspec.json.encode
        written = [encode(turn).decode() for turn in new]
        await self._store.run(_SCRIPT, "compact", str(conversation), encode(old), encode(written))

    async def names(self, person: str) -> list[str]:
        return list(await self._store.call("ZRANGE", f"errand:places:{person}", 0, -1))

    async def of(self, person: str) -> dict[str, list[Turn]]:
        names = await self.names(person)
        return {name: turns for name in names if (turns := decode_turns(await self.read(name)))}

    async def erase(self, person: str) -> None:
        await self._store.run(_SCRIPT, "erase_histories", person)


def decode_turns(stored: Sequence[str]) -> list[Turn]:
    """A damaged turn stays in its place, as one that the model is not shown."""
    turns = []
    for text in stored:
        try:
            turns.append(decode_turn(text))
        except msgspec.DecodeError:
            log.warning("A stored turn is damaged")
            turns.append(Turn("damaged", "", failed=True))
    return turns
