"""Delivers a finished answer: in parts, at the platform's pace, through failures, once."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

import msgspec

from bot.adapter import (
    Adapter,
    MessageGone,
    PlatformError,
    RateLimited,
    Refused,
    Uncertain,
    Unreachable,
)
from bot.messages import Answer, File, Part, Place
from bot.reply.pace import Pacer
from bot.store.ticket import Change, Ticket
from bot.support import metrics
from bot.support.i18n import _
from bot.support.logs import redact

FILE_FROM_CHARS = 20_000  # A longer answer also comes as a file.
MAX_MESSAGES = 30  # Past these, the rest of an answer is in the file alone.
THREAD_FROM_CHARS = 4_000  # Longer Markdown is rendered off the event loop.
PATIENCE_SECONDS = 10

_Value = TypeVar("_Value")


class Sent(msgspec.Struct):
    """What the platform already shows, so that a resumed turn continues and does not repeat."""

    messages: list[str]
    done: int = 0
    """How many parts and files are final."""
    doubtful: bool = False


class Reply:
    def __init__(
        self,
        adapter: Adapter,
        pacer: Pacer,
        place: Place,
        key: str,
        *,
        placeholder: str = "",
        ticket: Ticket | None = None,
    ) -> None:
        self.adapter, self.pacer, self.place, self.key = adapter, pacer, place, key
        self.ticket = ticket
        self.sent = Sent([placeholder] if placeholder else [])
        self.not_before = 0.0
        if ticket and (recorded := ticket.progress.get("sent")):
            self.sent = msgspec.json.decode(recorded, type=Sent)

    def take_over(self, message: str) -> None:
        """Write the reply in place of this message of the bot's."""
        if message and not self.sent.messages:
            self.sent.messages.append(message)

    async def render(self, markdown: str) -> list[Part]:
        markdown = redact(markdown)
        if len(markdown) < THREAD_FROM_CHARS:
            return self.adapter.render(markdown)
        return await asyncio.to_thread(self.adapter.render, markdown)

    async def deliver(self, answer: Answer) -> None:
        """Raises `Unreachable` or `Refused`. Another call goes on from where this one stopped."""
        parts, files = await self._lay_out(answer)
        writes = [partial(self._put, index, part) for index, part in enumerate(parts)]
        writes += [partial(self.adapter.send_file, self.place, file) for file in files]
        for surplus in self.sent.messages[len(parts) :]:
            with suppress(Refused, MessageGone, Uncertain):
                await self._insist(partial(self.adapter.delete, self.place, surplus))
        for write in writes[self.sent.done :]:
            try:
                await self._insist(write)
            except Uncertain:
                self.sent.doubtful = True
            self.sent.done += 1
            # Finishing the ticket records the last one.
            if self.sent.done < len(writes) or self.sent.doubtful:
                await self.record()
        if self.sent.doubtful:
            await self._insist(self._admit_doubt)

    async def record(self, change: Change | None = None, **progress: str) -> None:
        """Save what has been sent, in one write with whatever else is given."""
        if self.ticket:
            await self.ticket.save(change, sent=msgspec.json.encode(self.sent).decode(), **progress)

    async def attempt(self, write: Callable[[], Awaitable[_Value]]) -> _Value:
        """One try at a write that the pacer has let through."""
        if self.ticket:
            await self.ticket.confirm()
        try:
            return await write()
        except PlatformError as error:
            metrics.platform_errors.labels(self.adapter.name, type(error).__name__).inc()
            if isinstance(error, RateLimited):
                self.not_before = time.monotonic() + error.seconds
                await self.pacer.hold(self.place, error.seconds)
            raise

    async def _lay_out(self, answer: Answer) -> tuple[list[Part], list[File]]:
        parts, files = await self.render(answer.text), list(answer.files)
        if not parts and answer.text.strip():  # Markdown that renders as nothing, such as "#".
            parts = [Part(answer.text.strip()[:500])]
        most = self.place.max_messages or MAX_MESSAGES
        if len(answer.text) > FILE_FROM_CHARS or len(parts) + len(files) > most:
            files = [File("answer.md", redact(answer.text).encode()), *files][: most - 1]
            parts = parts[: most - len(files)]
        if parts and answer.buttons:
            parts[-1] = msgspec.structs.replace(parts[-1], buttons=answer.buttons)
        return parts, files

    async def _put(self, index: int, part: Part) -> None:
        messages = self.sent.messages
        if index < len(messages):
            try:
                return await self.adapter.edit(self.place, messages[index], part)
            except Uncertain as error:
                raise Unreachable from error  # An edit is safe to repeat.
            except MessageGone:
                pass
        place = self.place if index == 0 else msgspec.structs.replace(self.place, reply_to="")
        await self.adapter.send(place, part, f"{self.key}:{index}")
        return None

    async def _admit_doubt(self) -> None:
        words = _("The connection broke while I was sending. If my answer is missing, send /retry.")
        try:
            await self.adapter.send(self.place, Part(words), f"{self.key}:doubt")
        except Uncertain as error:
            raise Unreachable from error

    async def _insist(self, write: Callable[[], Awaitable[None]]) -> None:
        pause, waited = 0.25, 0.0
        while True:
            if (wait := self.not_before - time.monotonic()) > 0:
                await asyncio.sleep(wait)
            await self.pacer.wait_for_final(self.place)
            try:
                return await self.attempt(write)
            except RateLimited:
                continue
            except Unreachable:
                if waited > PATIENCE_SECONDS:
                    raise
                await asyncio.sleep(pause)
                pause, waited = min(pause * 2, 2), waited + pause
