"""Takes tickets from the inbox, keeps their leases alive, and hands them back on the way out."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial

from bot.adapter import Unreachable
from bot.engine.handler import Handler
from bot.engine.refusals import WENT_WRONG
from bot.engine.retries import Retries
from bot.engine.split_messages import join_parts, may_be_split
from bot.engine.suspects import Suspects
from bot.reply.reply import Postponed
from bot.store.inbox import LEASE_SECONDS, Inbox, Lane, Stub
from bot.store.ticket import LeaseLost, Ticket
from bot.support.background import cancel_all, keep_trying
from bot.support.i18n import N_
from bot.support.logs import turn_id

BEAT_SECONDS = 1.5
WAKE_SECONDS = 0.25
TAKE_AT_ONCE = 8  # Small, so that a burst spreads over the replicas and over loop passes.
SPARE_TICKETS = 300  # In each lane, beside the turns that the model works on.
DRAIN_SECONDS = 4
LAST_WORDS_SECONDS = 1.5

_KEPT_CRASHING = N_("Your message kept crashing me, so I have set it aside. Sorry.")
log = logging.getLogger(__name__)


class Worker:
    def __init__(self, inbox: Inbox, handler: Handler, max_turns: int) -> None:
        self._inbox, self._handler, self._max_turns = inbox, handler, max_turns
        self._running: dict[Ticket, asyncio.Task[None]] = {}
        self._held: Counter[Lane] = Counter()
        self._stubs: set[Stub] = set()
        self._slots = asyncio.Semaphore(max_turns)
        self._wanting_slots: set[Ticket] = set()
        self._retries: dict[str, Retries] = {}
        self._suspects = Suspects()
        self._takers: list[asyncio.Task[None]] = []
        self._has_room, self._beat_now = asyncio.Event(), asyncio.Event()
        self._is_draining = False

    @property
    def lanes(self) -> list[Lane]:
        return [Lane(name, needs_model) for name in self._retries for needs_model in (False, True)]

    def open(self, platform: str) -> None:
        """Start on a platform's jobs. Those of the others wait in Redis."""
        if platform not in self._retries:
            self._retries[platform] = Retries()
            jobs = [
                partial(self._wake, platform),
                *(partial(self._take, lane) for lane in self.lanes[-2:]),
            ]
            self._takers += (asyncio.create_task(keep_trying("The worker", job)) for job in jobs)
            self._beat_now.set()

    async def keep_leases(self) -> None:
        while True:
            self._beat_now.clear()
            await self._renew()
            # After an outage every lease looks lapsed, so their holders get time to renew.
            is_settled = time.monotonic() - self._inbox.store.last_outage > LEASE_SECONDS / 2
            for lane in self.lanes if is_settled and not self._is_draining else ():
                self._start(await self._inbox.take_abandoned(lane, self._room(lane)))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._beat_now.wait(), BEAT_SECONDS)

    async def hear_stops(self) -> None:
        def heard(line: str) -> None:
            if any(ticket.line == line for ticket in self._running):
                self._beat_now.set()

        await self._inbox.watch_stops(heard)

    async def drain(self) -> None:
        """Let turns finish for a few seconds, then hand the rest back for any replica to resume."""
        self._is_draining = True
        self._has_room.set()
        if self._takers:  # A read that is still open would take back what is handed back.
            await asyncio.wait(self._takers, timeout=BEAT_SECONDS)
        await cancel_all(self._takers)
        await self._until_idle(DRAIN_SECONDS)
        left = dict(self._running)
        for ticket, task in left.items():
            if not ticket.progress.answer:  # Cutting a send short could repeat a message.
                task.cancel()
        await self._until_idle(LAST_WORDS_SECONDS)
        for task in left.values():
            task.cancel()
        with suppress(TimeoutError):  # If Redis is away, the leases lapse instead.
            async with asyncio.timeout(LAST_WORDS_SECONDS):
                await asyncio.gather(*(ticket.hand_back() for ticket in left))

    async def _until_idle(self, seconds: float) -> None:
        if self._running:
            await asyncio.wait(self._running.values(), timeout=seconds)

    async def _take(self, lane: Lane) -> None:
        while not self._is_draining:
            if (room := self._room(lane)) > 0:
                self._start(await self._inbox.take(lane, min(room, TAKE_AT_ONCE)))
            else:
                self._has_room.clear()
                await self._has_room.wait()

    async def _wake(self, platform: str) -> None:
        while not self._is_draining:
            await self._inbox.wake(platform, self._retries[platform].allowance())
            await asyncio.sleep(WAKE_SECONDS)

    def _room(self, lane: Lane) -> int:
        room = self._max_turns + SPARE_TICKETS - self._held[lane]
        return min(room, self._max_turns - len(self._wanting_slots)) if lane.needs_model else room

    def _start(self, stubs: list[Stub]) -> None:
        for stub in stubs:
            if stub not in self._stubs:
                ticket = Ticket(self._inbox, stub)
                self._running[ticket] = task = asyncio.create_task(self._handle(ticket))
                task.add_done_callback(partial(self._forget, ticket, stub))
                self._stubs.add(stub)
                self._held[stub.lane] += 1
                if stub.lane.needs_model:
                    self._wanting_slots.add(ticket)

    def _forget(self, ticket: Ticket, stub: Stub, _task: object) -> None:
        del self._running[ticket]
        self._stubs.remove(stub)
        self._held[stub.lane] -= 1
        self._rest(ticket)

    def _rest(self, ticket: Ticket) -> None:
        """It is done with the model, or waits for something else, so another may be taken."""
        self._wanting_slots.discard(ticket)
        self._has_room.set()

    @asynccontextmanager
    async def _slot(self, ticket: Ticket) -> AsyncIterator[None]:
        self._wanting_slots.add(ticket)
        try:
            async with self._slots:
                yield
        finally:
            self._rest(ticket)

    async def _renew(self) -> None:
        if not (held := [entry for entry in self._running.items() if entry[0].is_held]):
            return
        asked = time.monotonic()
        states = await self._inbox.renew([(ticket.line, ticket.holder) for ticket, _ in held])
        for (ticket, task), state in zip(held, states, strict=True):
            if state == "lost" and ticket.is_held:
                task.cancel()
                continue
            ticket.renewed_at = asked
            if state == "stop":
                ticket.stop()

    async def _handle(self, ticket: Ticket) -> None:
        turn_id.set(ticket.id)
        retries = self._retries[ticket.lane.platform]
        with suppress(LeaseLost):
            try:
                await ticket.begin()
                await self._serve(ticket)
                retries.succeeded()
            except Postponed as wait:
                await ticket.park(wait.seconds)
            except Unreachable:
                await ticket.park(retries.failed(ticket.progress.tries), is_retry=True)
            except Exception:
                log.exception("A message could not be handled")
                await self._handler.set_aside(ticket, WENT_WRONG)

    async def _serve(self, ticket: Ticket) -> None:
        if self._suspects.is_guilty(ticket):
            log.error("A message was set aside after crashing its worker again and again")
            return await self._handler.set_aside(ticket, _KEPT_CRASHING)
        is_split, is_suspect = may_be_split(ticket), self._suspects.includes(ticket)
        if is_split or is_suspect or ticket.progress.answer:
            self._rest(ticket)
        async with AsyncExitStack() as stack:
            if is_split:
                await join_parts(ticket)
            if is_suspect:
                await stack.enter_async_context(self._suspects.trial(ticket))
            return await self._handler.handle(
                ticket, self._slot(ticket) if ticket.lane.needs_model else None
            )
