"""One ticket from start to finish: work the answer out, record it, deliver it."""

import dataclasses
import logging
import time
from contextlib import AbstractAsyncContextManager, nullcontext, suppress

from msgspec.structs import replace

from bot.adapter import PlatformError, Refused, Unreachable
from bot.agent.agent import Agent
from bot.agent.occasion import Occasion
from bot.engine.command import Commands
from bot.engine.dispatch import dispatch
from bot.engine.notices import Notices
from bot.engine.refusals import WENT_WRONG
from bot.features.people import People, Standing
from bot.jobs import Answer, Job, Outcome
from bot.messages import Incoming
from bot.reply.courier import Courier
from bot.reply.preview import Preview
from bot.reply.reply import Reply
from bot.store.ticket import Ticket
from bot.support import metrics
from bot.support.fairness import beneficiary
from bot.support.i18n import _, language
from bot.support.text import one_line

GIVE_UP_SECONDS = 3 * 86400  # On a platform that stays unreachable.
_PAUSING = (Outcome.UNDELIVERED, Outcome.REFUSED, Outcome.SET_ASIDE)
_FAILED = (Outcome.OVER_BUDGET, Outcome.MODEL_FAILED, Outcome.TIMED_OUT, Outcome.FAILED)

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Handler:
    agent: Agent
    people: People
    commands: Commands
    courier: Courier
    notices: Notices

    async def handle(
        self, ticket: Ticket, slot: AbstractAsyncContextManager[object] | None = None
    ) -> None:
        """Raises `Unreachable` or `Postponed`, and the answer is then kept with the ticket.

        `slot` is held only while the answer is worked out.
        """
        started, reply = time.monotonic(), self.courier.reply_to(ticket)
        if notice := ticket.job.notice:  # It may be about a record that cannot be looked up.
            return await self._conclude(ticket, reply, notice, started)
        standing = await self._look_up(ticket)
        if answer := ticket.progress.answer:
            return await self._conclude(ticket, reply, answer, started)
        await self._open_thread(ticket, reply, standing)
        occasion = Occasion(self.agent, ticket, standing, reply, Preview(reply))
        answer = await self._work_out(occasion, slot or nullcontext())
        try:
            return await self._conclude(ticket, reply, answer, started)
        finally:
            if occasion.afterwards:
                occasion.afterwards()

    async def set_aside(self, ticket: Ticket, words: str) -> None:
        """For a job that cannot be done. Its sender is told through a job of its own."""
        try:
            job, sent = ticket.job, ticket.progress.sent
            with suppress(Exception):  # Their record may be what is damaged.
                language.set((await self.people.standing(job.incoming)).language)
            if not job.notice:  # A notice of a notice could go on for ever.
                to = replace(job.awaiting(sent), place=ticket.progress.thread or job.incoming.place)
                await self.notices.reply(to, _(words))
            await self._close_trigger(job, Outcome.SET_ASIDE)
        except Exception:
            log.exception("The sender of a message that was set aside could not be told")
        metrics.turns.labels(ticket.lane.platform, Outcome.SET_ASIDE).inc()
        await ticket.finish(set_aside=True)

    async def _look_up(self, ticket: Ticket) -> Standing:
        incoming = ticket.job.incoming
        if ticket.job.trigger and incoming.groups and not ticket.progress.answer:
            standing = await self._standing_now(incoming)
        else:
            standing = await self.people.standing(incoming)
        language.set(standing.language)
        beneficiary.set(standing.person.id)
        return standing

    async def _standing_now(self, origin: Incoming) -> Standing:
        """A reminder has the rights that its owner has today, not those of when it was set."""
        try:
            roles = await self.agent.platforms[origin.place.platform].present_roles(origin)
        except PlatformError as error:
            raise Unreachable from error
        groups = () if roles is None else origin.groups
        standing = await self.people.standing(replace(origin, groups=groups, roles=roles or ()))
        has_left = roles is None and not origin.place.private
        return dataclasses.replace(standing, rank="stranger") if has_left else standing

    async def _work_out(
        self, occasion: Occasion, slot: AbstractAsyncContextManager[object]
    ) -> Answer:
        ticket = occasion.ticket
        try:
            async with slot:
                await ticket.confirm()
                answer = await dispatch(occasion, self.commands, self.notices)
        except Exception:
            log.exception("A turn failed")
            answer = Answer(_(WENT_WRONG), outcome=Outcome.FAILED)
        finally:
            await occasion.preview.end()
        if ticket.progress.note:
            answer = replace(answer, text=f"{answer.text}\n\n{ticket.progress.note}")
        if ticket.job.is_silent:
            answer = Answer("")
        # A pressed button's message may have become the reply's, and a resumed job must know.
        await occasion.reply.record(occasion.change, answer=answer)
        return answer

    async def _open_thread(self, ticket: Ticket, reply: Reply, standing: Standing) -> None:
        """Only now that access is settled, so that strangers cannot have threads made."""
        incoming, progress = ticket.job.incoming, ticket.progress
        if not incoming.new_thread or not standing.is_allowed or progress.note or progress.thread:
            return
        title = one_line(self.commands.find(incoming.text)[1], 90)
        try:
            reply.place = await reply.adapter.open_thread(incoming, title)
        except Refused as refusal:
            await ticket.save(note=_("I could not open a thread: {reason}.", reason=refusal))
        except PlatformError as error:
            raise Unreachable from error
        else:
            reply.sent.messages.clear()
            await reply.record(thread=reply.place)

    async def _conclude(self, ticket: Ticket, reply: Reply, answer: Answer, started: float) -> None:
        outcome = await self._deliver(ticket, reply, answer)
        await self._close_trigger(ticket.job, outcome)
        await ticket.finish()
        await self.agent.features.conversations.files.drop(answer.files)
        if not (ticket.job.notice or ticket.job.is_silent):
            seconds = time.monotonic() - started
            metrics.turns.labels(ticket.job.platform, outcome).inc()
            metrics.turn_seconds.observe(seconds)
            log.info("Turn done", extra={"outcome": outcome, "ms": round(seconds * 1000)})

    async def _deliver(self, ticket: Ticket, reply: Reply, answer: Answer) -> Outcome:
        incoming = ticket.job.incoming
        try:
            await reply.deliver(answer)
        except Unreachable:
            if ticket.id and time.time() - incoming.sent_at < GIVE_UP_SECONDS:
                raise
            log.error("An answer was given up on, as its platform stays out of reach")
        except Refused as refusal:
            log.warning("The platform refused a reply", extra={"cause": str(refusal)})
            if not (incoming.place.private or incoming.anonymous or ticket.job.notice):
                why = _(
                    "I could not answer you there: {reason}. Here is my answer.", reason=refusal
                )
                with suppress(Refused):
                    instead = Answer(f"{why}\n\n{answer.text}", files=answer.files)
                    await self.courier.send_privately(incoming.account, instead)
        else:
            return answer.outcome
        return Outcome.UNDELIVERED

    async def _close_trigger(self, job: Job, outcome: Outcome) -> None:
        reminders, trigger = self.agent.features.reminders, job.trigger
        if not trigger:
            return
        # One that will not come again is kept if it failed, so that it can be resumed.
        if outcome in _PAUSING or (trigger.is_last and outcome in _FAILED):
            await reminders.pause(job.incoming.account, trigger.reminder)
        elif trigger.is_last:
            await reminders.cancel(job.incoming.account, trigger.reminder)
