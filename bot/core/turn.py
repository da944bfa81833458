"""One ticket from start to finish: work the answer out, record it, deliver it."""

from __future__ import annotations

import logging
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec

from bot.adapter import PlatformError, Refused, Unreachable
from bot.commands import dispatch
from bot.core.request import Problem, Request
from bot.core.sequels import with_sequels
from bot.messages import Answer, Place
from bot.reply.preview import Preview
from bot.store.ticket import Ticket
from bot.support import metrics
from bot.support.fairness import beneficiary
from bot.support.i18n import _, language
from bot.support.text import escape, one_line
from bot.toolkit.tool import ToolError

if TYPE_CHECKING:
    from bot.app import App

GIVE_UP_SECONDS = 3 * 86400  # On a platform that stays unreachable.

log = logging.getLogger(__name__)


async def serve(app: App, ticket: Ticket, *, set_aside: bool = False) -> None:
    """Raises `Unreachable` if the platform is down. The answer is then kept with the ticket."""
    started = time.monotonic()
    incoming = await with_sequels(ticket)
    standing = await app.people.standing(incoming)
    language.set(standing.language)
    beneficiary.set(standing.person.id)
    reply = app.reply(incoming.place, incoming.event, incoming.placeholder, ticket)
    request = Request(app, incoming, standing, ticket, reply, Preview(reply))
    try:
        if set_aside:
            request.outcome = "set_aside"
            answer = Answer(_("Your message kept crashing me, so I have set it aside. Sorry."))
        else:
            await _open_thread(request)
            answer = await _answer(request)
    finally:
        await request.preview.end()
    await _deliver(request, answer)
    if incoming.reminder and request.outcome in ("undelivered", "refused"):
        await app.features.reminders.pause(incoming.account, incoming.reminder)
    elif incoming.is_last_reminder:
        await app.features.reminders.cancel(incoming.account, incoming.reminder)
    if ticket.id:
        await ticket.finish(set_aside_for=standing.person.id if set_aside else "")
    if request.afterwards:
        request.afterwards()
    seconds = time.monotonic() - started
    metrics.turns.labels(incoming.place.platform, request.outcome).inc()
    metrics.turn_seconds.observe(seconds)
    log.info("Turn done", extra={"outcome": request.outcome, "ms": round(seconds * 1000)})


async def _answer(request: Request) -> Answer:
    if recorded := request.ticket.progress.get("answer"):
        return msgspec.json.decode(recorded, type=Answer)
    try:
        await request.ticket.confirm()
        answer = await dispatch(request)
    except Problem as problem:
        answer = Answer(str(problem))
    except ToolError as error:
        answer = Answer(escape(str(error)))
    except Exception:
        log.exception("A turn failed")
        request.outcome = "failed"
        answer = Answer(_("Something went wrong on my side. Please try again."))
    if note := request.ticket.progress.get("note"):
        answer = msgspec.structs.replace(answer, text=f"{answer.text}\n\n{note}")
    await request.preview.end()
    # A pressed button's message may have become the reply's, and a resumed turn must know.
    await request.reply.record(request.change, answer=msgspec.json.encode(answer).decode())
    return answer


async def _open_thread(request: Request) -> None:
    """Only now that access is settled, so that strangers cannot have threads made."""
    incoming, ticket, reply = request.incoming, request.ticket, request.reply
    if not incoming.new_thread or not request.standing.is_allowed or "note" in ticket.progress:
        return
    if "thread" not in ticket.progress:
        title = one_line(incoming.text.removeprefix("/ask"), 90)
        try:
            place = await reply.adapter.open_thread(incoming, title)
        except Refused as refusal:
            await ticket.save(note=_("I could not open a thread: {reason}.", reason=refusal))
            return
        except PlatformError as error:
            raise Unreachable from error
        reply.sent.messages.clear()
        await reply.record(thread=msgspec.json.encode(place).decode())
    reply.place = msgspec.json.decode(ticket.progress["thread"], type=Place)


async def _deliver(request: Request, answer: Answer) -> None:
    incoming = request.incoming
    try:
        await request.reply.deliver(answer)
    except Unreachable:
        if request.ticket.id and time.time() - incoming.sent_at < GIVE_UP_SECONDS:
            raise
        request.outcome = "undelivered"
    except Refused as refusal:
        request.outcome = "undelivered"
        log.warning("The platform refused a reply", extra={"cause": str(refusal)})
        if not incoming.place.private and not incoming.anonymous:
            why = _("I could not answer you there: {reason}. Here is my answer.", reason=refusal)
            with suppress(PlatformError):
                await request.app.deliver_privately(
                    incoming.account, Answer(f"{why}\n\n{answer.text}", files=answer.files)
                )
