"""Shows an answer while it is being written. Every preview may be dropped."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import msgspec

from bot.adapter import MessageGone, PlatformError, Refused, Uncertain
from bot.messages import Button, Part
from bot.reply.markdown import close_open_markup
from bot.reply.reply import Reply
from bot.store.ticket import LeaseLost
from bot.support.i18n import _
from bot.support.text import escape

TYPING_AFTER_SECONDS = 0.4  # A quicker answer needs no sign of life.
TYPING_EVERY_SECONDS = 4.5
STATUS_AFTER_SECONDS = 0.1  # Nobody could read the status of a quicker tool.
LOOK_AGAIN_SECONDS = 0.05  # When new text has changed nothing that shows.
DRAFT_REFRESH_SECONDS = 20  # A draft vanishes after 30.
EDIT_SLOWDOWN_IN_GROUPS = 2.5

log = logging.getLogger(__name__)


class Preview:
    """Runs on timers, so that a turn which is over before anything is due costs nothing."""

    def __init__(self, reply: Reply) -> None:
        self._reply, self._adapter = reply, reply.adapter
        self._loop = asyncio.get_running_loop()
        self._read: Callable[[], str] = str
        self._status: list[str] = []
        self._shown: Part | None = None
        self._is_stale = self._is_over = False
        self._free_at = self._due_at = self._shown_at = 0.0
        self._timer: asyncio.Handle | None = None
        self._task: asyncio.Task[None] | None = None
        self._is_writing = False
        self._wake_in(TYPING_AFTER_SECONDS)

    def show_text(self, read: Callable[[], str]) -> None:
        """`read` gives all the text so far. It is called only when a preview is due."""
        self._read = read
        if not self._is_stale or self._status:
            self._status = []
            self._changed(0)

    def show_tools(self, status: list[str]) -> None:
        for line in status:
            self._adapter.announce_tool(line)
        self._status = status
        self._changed(STATUS_AFTER_SECONDS)

    async def end(self) -> None:
        """A preview in flight is waited for, or it could land after the final answer."""
        self._is_over = True
        if self._timer:
            self._timer.cancel()
        if self._task:
            if not self._is_writing:
                self._task.cancel()
            await asyncio.wait([self._task])

    def _changed(self, delay: float) -> None:
        self._is_stale = True
        if not self._is_writing:
            self._wake_in(delay)

    def _wake_in(self, delay: float) -> None:
        now = time.monotonic()
        due = max(now + delay, self._free_at, self._reply.not_before)
        if self._is_over or (self._timer and self._due_at <= due):
            return
        if self._timer:
            self._timer.cancel()
        self._due_at = due
        self._timer = self._loop.call_later(due - now, self._wake)

    def _wake(self) -> None:
        self._timer = None
        if self._task is None:
            self._task = asyncio.create_task(self._tick())

    async def _tick(self) -> None:
        try:
            await self._update()
        except (Refused, LeaseLost):
            self._is_over = True
        except PlatformError:
            self._is_stale = True
        except Exception:
            log.exception("A preview failed")
            self._is_over = True
        finally:
            self._task, self._is_writing = None, False
        self._wake_in(0 if self._is_stale else TYPING_EVERY_SECONDS)

    async def _update(self) -> None:
        reply, place = self._reply, self._reply.place
        is_draft = self._adapter.has_drafts(place) and not reply.sent.messages
        is_fading = is_draft and time.monotonic() - self._shown_at > DRAFT_REFRESH_SECONDS
        self._is_stale, self._free_at = False, time.monotonic() + LOOK_AGAIN_SECONDS
        status = "\n".join(f"⏳ {escape(line)}" for line in self._status)
        markdown = f"{close_open_markup(self._read())}\n\n{status}".strip()
        if not markdown and not self._shown:
            return await self._type()
        # Of a long answer, the part that is growing. Of one that was withdrawn, a mere sign.
        part = (await reply.render(markdown) or [Part("…")])[-1]
        if part == self._shown and not is_fading:
            return None
        if delay := await reply.pacer.delay_for_preview(place, is_draft=is_draft):
            self._free_at, self._is_stale = time.monotonic() + max(delay, 0.25), True
            return None
        pause = self._adapter.pace.preview_seconds * (
            1 if place.private else EDIT_SLOWDOWN_IN_GROUPS
        )
        self._is_writing, self._shown_at = True, time.monotonic()
        self._free_at = self._shown_at + pause
        if is_draft:
            await reply.attempt(partial(self._adapter.draft, place, part, reply.key))
        else:
            stop = Button(_("Stop"), "/stop")
            await self._write(msgspec.structs.replace(part, buttons=(stop,)))
        self._shown = part
        return None

    async def _write(self, part: Part) -> None:
        reply = self._reply
        if messages := reply.sent.messages:
            try:
                await reply.attempt(partial(self._adapter.edit, reply.place, messages[0], part))
            except MessageGone as error:
                raise Refused from error
            return
        try:
            send = partial(self._adapter.send, reply.place, part, f"{reply.key}:preview")
            messages.append(await reply.attempt(send))
        except Uncertain as error:
            raise Refused from error  # It may be there, so it is not sent again.
        await reply.record()

    async def _type(self) -> None:
        if (
            not self._reply.sent.messages
            and time.monotonic() - self._shown_at > TYPING_EVERY_SECONDS
        ):
            self._shown_at = time.monotonic()
            with suppress(PlatformError):
                async with asyncio.timeout(1):
                    await self._reply.attempt(partial(self._adapter.typing, self._reply.place))
