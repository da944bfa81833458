"""The right to do a line's oldest job, and the record of how far that has got."""

import itertools
import secrets
import time
from collections.abc import Callable
from typing import Any

import msgspec

from bot.jobs import Job, Progress
from bot.store.history import Change
from bot.store.inbox import LEASE_SECONDS, SCRIPT, Inbox, Lane, Stub

decode_job = msgspec.json.Decoder(Job).decode
_decode_progress = msgspec.json.Decoder(Progress).decode


class LeaseLost(BaseException):
    """Another worker has the ticket. As with cancellation, no handler of errors may swallow it."""


class Ticket:
    job: Job

    def __init__(self, inbox: Inbox, stub: Stub) -> None:
        self.lane, self.id, self.line = stub
        self.holder = secrets.token_hex(6) if self.id else ""
        self.progress = Progress()
        self.history: list[str] = []
        self.is_held = False
        self.on_stop: Callable[[], None] | None = None
        self.renewed_at = time.monotonic()
        self._inbox = inbox
        self._saves = itertools.count()

    @classmethod
    def unqueued(cls, inbox: Inbox, job: Job, history: list[str]) -> "Ticket":
        """For a job that no other process could do, such as a terminal's."""
        ticket = cls(inbox, Stub(Lane(job.platform, job.needs_model), "", str(job.conversation)))
        ticket.job, ticket.history = job, history
        return ticket

    async def begin(self) -> None:
        if not (found := await self._run("begin", self.lane.key, self.id, self._inbox.consumer)):
            raise LeaseLost
        fields, job, self.history = found
        self.is_held, self.job = True, decode_job(job)
        # Each field of the progress is stored by itself, as JSON.
        stored = zip(fields[::2], fields[1::2], strict=True)
        if known := {n: msgspec.Raw(v) for n, v in stored if n in Progress.__struct_fields__}:
            self.progress = _decode_progress(msgspec.json.encode(known))

    def stop(self) -> None:
        self.progress.stop = True
        if self.on_stop:
            self.on_stop()

    async def queued(self, most: int) -> list[Job]:
        """This job and those behind it."""
        return list(map(decode_job, await self._inbox.queued(self.line, most)))

    async def confirm(self) -> None:
        """Call before acting on the outside world: this process may have been frozen."""
        if self.id and time.monotonic() - self.renewed_at > LEASE_SECONDS / 2:
            asked = time.monotonic()
            if await self._inbox.renew([(self.line, self.holder)]) == ["lost"]:
                raise LeaseLost
            self.renewed_at = asked

    async def save(self, change: Change | None = None, **progress: object) -> None:
        """Set and store some fields of `Progress`, in one write with the change."""
        fields: list[str | bytes] = []
        for name, value in progress.items():
            setattr(self.progress, name, value)
            fields += name, msgspec.json.encode(value)
        encoded = msgspec.json.encode(change) if change else ""
        if not await self._run("save", next(self._saves), encoded, *fields):
            raise LeaseLost

    async def finish(self, *, set_aside: bool = False) -> None:
        self.is_held = False
        if self.id:
            await self._run("finish", self.progress.taken or 1, int(set_aside))

    async def hand_back(self) -> None:
        self.is_held = False
        await self._run("hand_back", self.id, self._inbox.consumer)

    async def park(self, seconds: float, *, is_retry: bool = False) -> None:
        """Wait in Redis, where that holds nothing."""
        self.is_held = False
        await self._run("park", round(seconds * 1000), int(is_retry))

    async def _run(self, function: str, *arguments: str | bytes | int) -> Any:
        return await self._inbox.store.run(SCRIPT, function, self.line, self.holder, *arguments)
