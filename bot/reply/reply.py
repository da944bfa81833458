"""Delivers a finished answer: in parts, at the platform's pace, through failures, once."""

import asyncio
import logging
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
from bot.jobs import Answer, Sent, StoredFile
from bot.messages import File, Part, Place
from bot.reply.pace import Pacer
from bot.reply.split import cut
from bot.store.blobs import Files
from bot.store.history import Change
from bot.store.ticket import Ticket
from bot.support import metrics
from bot.support.fairness import FairPool
from bot.support.i18n import _
from bot.support.logs import hide_keys

FILE_FROM_CHARS = 20_000  # A longer answer also comes as a file.
MAX_MESSAGES = 30  # Past these, the rest of an answer is in the file alone.
THREAD_FROM_CHARS = 4_000  # Longer Markdown is rendered off the event loop.
PLAIN_UNITS = 1_900  # Fits any platform.
PARK_FROM_SECONDS = 2  # A longer wait is spent in Redis, not in a worker.

log = logging.getLogger(__name__)
_Value = TypeVar("_Value")
_renderers = FairPool(2, each=1)  # More threads would only take the interpreter from the loop.


class Postponed(Exception):
    """The next write must wait. What has been sent and booked is recorded."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class Reply:
    def __init__(
        self,
        adapter: Adapter,
        pacer: Pacer,
        files: Files,
        place: Place,
        key: str,
        ticket: Ticket | None = None,
    ) -> None:
        self.adapter, self.pacer, self.place, self.key = adapter, pacer, place, key
        self._files, self._ticket = files, ticket
        self.not_before = 0.0
        self.sent = (ticket and ticket.progress.sent) or Sent([])

    def take_over(self, message: str) -> None:
        """Write the reply in place of this message of the bot's."""
        if message and not self.sent.messages:
            self.sent.messages.append(message)

    async def render(self, markdown: str) -> list[Part]:
        markdown = hide_keys(markdown)
        try:
            if len(markdown) < THREAD_FROM_CHARS:
                return self.adapter.render(markdown)
            async with _renderers.slot():
                return await asyncio.to_thread(self.adapter.render, markdown)
        except Exception:
            log.exception("An answer could not be rendered, and goes as plain text")
            return list(map(Part, cut(markdown, PLAIN_UNITS)))

    async def deliver(self, answer: Answer) -> None:
        """Raises `Unreachable`, `Postponed` or `Refused`. Another call goes on from there."""
        parts, files = await self._lay_out(answer)
        writes = [partial(self._put, index, part) for index, part in enumerate(parts)]
        writes += [partial(self._send_file, file) for file in files]
        while len(messages := self.sent.messages) > len(parts):
            with suppress(Refused, MessageGone, Uncertain):
                await self._insist(partial(self.adapter.delete, self.place, messages[-1]))
            messages.pop()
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

    async def record(self, change: Change | None = None, **progress: object) -> None:
        """Save what has been sent, in one write with whatever else is given."""
        if self._ticket:
            await self._ticket.save(change, sent=self.sent, **progress)

    async def attempt(self, write: Callable[[], Awaitable[_Value]]) -> _Value:
        """One try at a write that the pacer has let through."""
        if self._ticket:
            await self._ticket.confirm()
        try:
            return await write()
        except PlatformError as error:
            metrics.platform_errors.labels(self.adapter.name, type(error).__name__).inc()
            if isinstance(error, RateLimited):
                self.not_before = time.monotonic() + error.seconds
                await self.pacer.hold(self.place, error.seconds)
            raise

    async def _lay_out(self, answer: Answer) -> tuple[list[Part], list[File | StoredFile]]:
        parts = await self.render(answer.text)
        files: list[File | StoredFile] = list(answer.files)
        if not parts and answer.text.strip():  # Markdown that renders as nothing, such as "#".
            parts = [Part(answer.text.strip()[:500])]
        most = self.place.max_messages or MAX_MESSAGES
        if len(answer.text) > FILE_FROM_CHARS or len(parts) + len(files) > most:
            files = [File("answer.md", hide_keys(answer.text).encode()), *files]
            if len(files) >= most:
                words = _("An answer takes {most} files, so I left out the rest.", most=most - 1)
                parts, files = [Part(words)], files[: most - 1]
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

    async def _send_file(self, file: File | StoredFile) -> None:
        if isinstance(file, File):
            await self.adapter.send_file(self.place, file)
        elif (content := await self._files.get(file.blob)) is not None:
            await self.adapter.send_file(self.place, File(file.name, content))
        else:
            words = _("The file {name} is no longer there. Please ask again.", name=file.name)
            await self.adapter.send(self.place, Part(words), f"{self.key}:{file.blob}")

    async def _insist(self, write: Callable[[], Awaitable[None]]) -> None:
        while True:
            await self._wait(self.not_before - time.monotonic())
            while self.sent.booking != "all":
                self.sent.booking, seconds = await self.pacer.book(self.place, self.sent.booking)
                await self._wait(seconds)
            self.sent.booking = ""
            with suppress(RateLimited):
                return await self.attempt(write)

    async def _wait(self, seconds: float) -> None:
        if seconds > PARK_FROM_SECONDS and self._ticket:
            await self.record()
            raise Postponed(seconds)
        if seconds > 0:
            await asyncio.sleep(seconds)
