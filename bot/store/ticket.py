"""The right to answer a conversation's oldest message, and the record of how far that has got."""

import itertools
import secrets
import time
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct

from bot.messages import Incoming
from bot.store import history
from bot.store.inbox import LEASE_SECONDS, SCRIPT, Inbox

_decode_incoming = msgspec.json.Decoder(Incoming).decode


class LeaseLost(BaseException):
    """Another worker has the ticket. As with cancellation, no handler of errors may swallow it."""


class HistoryChange(Struct):
    person: str
    retention: int
    turn: str = ""
    replaces: str = ""
    """How the last turn's JSON starts, if `turn` is to take its place."""
    clear: tuple[str, ...] = ()


class Change(Struct, omit_defaults=True):
    """What is written at once with a ticket's progress, or not at all."""

    history: HistoryChange | None = None
    approval: str | None = None
    """A paused turn to keep, or "" to drop the one that is kept."""
    approval_seconds: int = 0


class Ticket:
    incoming: Incoming

    def __init__(self, inbox: Inbox, ticket_id: str, conversation: str) -> None:
        self.id, self.conversation = ticket_id, conversation
        self.holder = secrets.token_hex(6) if ticket_id else ""
        self.progress: dict[str, str] = {}
        self.history: list[str] = []
        self.is_held = False
        self.stopped = False
        self.on_stop: Callable[[], None] | None = None
        self.renewed_at = time.monotonic()
        self._inbox, self._store = inbox, inbox.store
        self._saves = itertools.count()

    @classmethod
    async def unqueued(cls, inbox: Inbox, incoming: Incoming) -> "Ticket":
        """For a message that no other process could answer, such as a terminal's."""
        ticket = cls(inbox, "", incoming.conversation)
        ticket.incoming = incoming
        ticket.history = await history.read(inbox.store, incoming.conversation)
        return ticket

    async def begin(self) -> None:
        if not (found := await self._run("begin", self.id, self._inbox.consumer)):
            raise LeaseLost
        fields, message, self.history = found
        self.progress = dict(zip(fields[::2], fields[1::2], strict=True))
        self.stopped = "stop" in self.progress
        self.incoming = _decode_incoming(message)
        self.is_held = True

    def count(self, name: str) -> int:
        return int(self.progress.get(name, 0))

    def stop(self) -> None:
        self.stopped = True
        if self.on_stop:
            self.on_stop()

    async def queued(self, most: int) -> list[Incoming]:
        """This message and those behind it."""
        found = await self._store.call("LRANGE", f"errand:queue:{self.conversation}", 0, most - 1)
        return list(map(_decode_incoming, found))

    async def confirm(self) -> None:
        """Call before acting on the outside world: this process may have been frozen."""
        if self.id and time.monotonic() - self.renewed_at > LEASE_SECONDS / 2:
            asked = time.monotonic()
            if await self._inbox.renew([(self.conversation, self.holder, self.id)]) == ["lost"]:
                raise LeaseLost
            self.renewed_at = asked

    async def save(self, change: Change | None = None, **progress: str) -> None:
        self.progress |= progress
        fields = itertools.chain.from_iterable(progress.items())
        encoded = msgspec.json.encode(change or Change())
        if not await self._run("save", str(next(self._saves)), encoded, *fields):
            raise LeaseLost

    async def finish(self, *, set_aside_for: str = "") -> None:
        self.is_held = False
        await self._run("finish", self.id, str(self.count("taken") or 1), set_aside_for)

    async def hand_back(self) -> None:
        self.is_held = False
        await self._run("hand_back", self.id, self._inbox.consumer)

    async def _run(self, function: str, *arguments: str | bytes) -> Any:
        return await self._store.run(SCRIPT, function, self.conversation, self.holder, *arguments)
