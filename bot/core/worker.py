"""Takes tickets from the inbox, keeps their leases alive, and hands them back on the way out."""

from __future__ import annotations

import asyncio
import logging
import time
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from bot.adapter import Unreachable
from bot.core.turn import serve
from bot.store.inbox import LEASE_SECONDS
from bot.store.ticket import LeaseLost, Ticket
from bot.support.logs import turn_id

if TYPE_CHECKING:
    from bot.app import App

BEAT_SECONDS = 1.5
TAKE_AT_ONCE = 8  # Small, so that a burst spreads over the replicas and over loop passes.
DRAIN_SECONDS = 4
LAST_WORDS_SECONDS = 1.5
# A turn that was under way in this many crashes is a suspect. Suspects run one at a time,
# and only a crash while it has that turn is held against one.
SUSPECT_AFTER_CRASHES = 2
SET_ASIDE_AFTER_STRIKES = 3

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, app: App) -> None:
        self._app, self._inbox = app, app.inbox
        self._running: dict[str, tuple[Ticket, asyncio.Task[None]]] = {}
        self._has_room, self._beat_now = asyncio.Event(), asyncio.Event()
        self._one_suspect = asyncio.Lock()
        self._is_draining = False
        self._has_stopped_taking = asyncio.Event()

    async def take_tickets(self) -> None:
        while not self._is_draining:
            if (room := self._room()) > 0:
                self._start(await self._inbox.take(min(room, TAKE_AT_ONCE)))
            else:
                self._has_room.clear()
                await self._has_room.wait()
        self._has_stopped_taking.set()

    async def keep_leases(self) -> None:
        while True:
            self._beat_now.clear()
            await self._renew()
            # After an outage every lease looks lapsed, so their holders get time to renew.
            is_settled = time.monotonic() - self._app.store.last_outage > LEASE_SECONDS / 2
            if is_settled and not self._is_draining:
                self._start(await self._inbox.take_abandoned(self._room()))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._beat_now.wait(), BEAT_SECONDS)

    async def hear_interrupts(self) -> None:
        def heard(conversation: str) -> None:
            if any(ticket.conversation == conversation for ticket, _ in self._running.values()):
                self._beat_now.set()

        await self._inbox.watch_interrupts(heard)

    async def drain(self) -> None:
        """Let turns finish for a few seconds, then hand the rest back for any replica to resume."""
        self._is_draining = True
        self._has_room.set()
        # A read that is still open would take back what is handed back.
        for step, seconds in (
            (self._has_stopped_taking.wait, BEAT_SECONDS),
            (self._until_idle, DRAIN_SECONDS),
        ):
            with suppress(TimeoutError):
                await asyncio.wait_for(step(), seconds)
        left = list(self._running.values())
        for ticket, task in left:
            if "answer" not in ticket.progress:  # Cutting a send short could repeat a message.
                task.cancel()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._until_idle(), LAST_WORDS_SECONDS)
        for _ticket, task in left:
            task.cancel()
        with suppress(TimeoutError):  # If Redis is away, the leases lapse instead.
            async with asyncio.timeout(LAST_WORDS_SECONDS):
                await asyncio.gather(*(ticket.hand_back() for ticket, _ in left))

    async def _until_idle(self) -> None:
        if self._running:
            await asyncio.wait([task for _, task in self._running.values()])

    def _room(self) -> int:
        return self._app.settings.max_turns - len(self._running)

    def _start(self, tickets: list[tuple[str, str]]) -> None:
        for ticket_id, conversation in tickets:
            if ticket_id not in self._running:
                ticket = Ticket(self._inbox, ticket_id, conversation)
                task = asyncio.create_task(self._handle(ticket))
                task.add_done_callback(partial(self._forget, ticket_id))
                self._running[ticket_id] = ticket, task

    def _forget(self, ticket_id: str, _task: object) -> None:
        del self._running[ticket_id]
        self._has_room.set()

    async def _renew(self) -> None:
        if not (held := [entry for entry in self._running.values() if entry[0].is_held]):
            return
        asked = time.monotonic()
        states = await self._inbox.renew([(t.conversation, t.holder, t.id) for t, _ in held])
        for (ticket, task), state in zip(held, states, strict=True):
            if state == "lost" and ticket.is_held:
                task.cancel()
                continue
            ticket.renewed_at = asked
            if state == "stop":
                ticket.stop()

    async def _handle(self, ticket: Ticket) -> None:
        turn_id.set(ticket.id)
        with suppress(LeaseLost):
            try:
                await ticket.begin()
                await self._serve(ticket)
            except Unreachable:
                await ticket.hand_back()  # To the back of the line, which frees this worker.
            except Exception:
                log.exception("A message could not be handled")
                await ticket.finish(set_aside_for=ticket.conversation.partition("@")[0])

    async def _serve(self, ticket: Ticket) -> None:
        strikes = ticket.count("strikes")
        if ticket.count("crashes") < SUSPECT_AFTER_CRASHES:
            await serve(self._app, ticket)
        elif strikes >= SET_ASIDE_AFTER_STRIKES:
            log.error("A message was set aside after crashing its worker again and again")
            await serve(self._app, ticket, set_aside=True)
        else:
            await asyncio.sleep(strikes / 2)  # Those with a clean record go first.
            async with self._one_suspect:
                await ticket.save(alone="1")
                await serve(self._app, ticket)
