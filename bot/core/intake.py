"""Checks access, size and rate, and puts what passes in the inbox."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

from bot.commands import COMMANDS
from bot.features.people import Standing
from bot.messages import EPHEMERAL, Answer, Button, Incoming
from bot.store.inbox import Entry, Verdict
from bot.store.throttle import Throttle
from bot.support import metrics
from bot.support.i18n import _, language
from bot.support.text import escape, one_line, parse_command, well_formed

if TYPE_CHECKING:
    from bot.app import App

MAX_TEXT_CHARS = 100_000
CLAIMS_PER_MINUTE = 5
STRANGER_REPLIES_PER_MINUTE = 60  # Over all strangers, who must not use up the outgoing pace.
REQUESTS_PER_HOUR = 20  # How many strangers the admins hear of.


async def accept(app: App, events: Sequence[Incoming]) -> None:
    standings = await asyncio.gather(*map(app.people.standing, events))
    senders = list(zip(events, standings, strict=True))
    verdicts = await app.inbox.put([_entry(app, *sender) for sender in senders])
    for (incoming, standing), verdict in zip(senders, verdicts, strict=True):
        if verdict not in ("queued", "repeat"):
            app.background.start(_respond(app, incoming, standing, verdict))


def _entry(app: App, incoming: Incoming, standing: Standing) -> Entry:
    name, argument = parse_command(incoming.text)
    command = COMMANDS.get(name)
    conversation = _conversation(incoming, standing)
    interrupts = (conversation, conversation + EPHEMERAL) if command and command.interrupts else ()
    if incoming.place.ephemeral and command and not command.personal:
        conversation += EPHEMERAL
    entry = Entry(incoming.event, conversation, standing.person.id)
    # Counted by when it was sent, so that a backlog after downtime is no flood.
    entry.rate_key = f"{standing.person.id}:{int(incoming.sent_at // 60)}"
    if not standing.is_allowed:
        if not (command and command.takes_claim and argument):
            return entry
        entry.rate = CLAIMS_PER_MINUTE
    else:
        entry.interrupts = interrupts
        is_free = standing.is_admin or incoming.reminder
        entry.rate = 0 if is_free else app.settings.messages_per_minute
    if name != "stop" and len(incoming.text) <= MAX_TEXT_CHARS:
        text = {name: well_formed(getattr(incoming, name)) for name in ("text", "quote", "name")}
        queued = msgspec.structs.replace(
            incoming, conversation=conversation, home=incoming.conversation, **text
        )
        entry.body = msgspec.json.encode(queued).decode()
    return entry


def _conversation(incoming: Incoming, standing: Standing) -> str:
    """A linked second account leaves all its own conversations aside until it is unlinked."""
    link, place = standing.person.link, incoming.place
    if link is None or link.person == incoming.account:
        return incoming.conversation
    is_main_chat = place.private and not place.thread
    return link.conversation if is_main_chat else f"{incoming.conversation}+{link.person}"


async def _respond(app: App, incoming: Incoming, standing: Standing, verdict: Verdict) -> None:
    """Answer an event that was not queued. With nothing to say, clear its placeholder."""
    language.set(standing.language)
    if incoming.reminder:
        await app.features.reminders.pause(incoming.account, incoming.reminder)
        return
    if standing.is_allowed and parse_command(incoming.text)[0] == "stop":
        words = _after_stop(incoming, verdict)
    else:
        metrics.refusals.labels(verdict if standing.is_allowed else standing.rank).inc()
        is_due = await Throttle(app.store, f"refused:{incoming.account}", seconds=60).allows()
        words = await _refusal(app, incoming, standing, verdict) if is_due else ""
    if words or incoming.placeholder:
        await app.reply(incoming.place, incoming.event, incoming.placeholder).deliver(Answer(words))


def _after_stop(incoming: Incoming, verdict: Verdict) -> str:
    if verdict == "stopped":  # The turn itself says so, in its own message.
        return _("Stopped.") if incoming.placeholder else ""
    return "" if incoming.pressed else _("There is nothing to stop.")


async def _refusal(app: App, incoming: Incoming, standing: Standing, verdict: Verdict) -> str:
    if verdict == "too_fast":
        return _("That is too many messages at once, so I skipped some. Try again in a minute.")
    if verdict == "full":
        return _("Too many messages are waiting, so I skipped this one. Try again in a minute.")
    if standing.is_allowed:
        return _("That is over the limit of {most} characters.", most=MAX_TEXT_CHARS)
    if not await Throttle(
        app.store, "strangers", most=STRANGER_REPLIES_PER_MINUTE, seconds=60
    ).allows():
        return ""
    if standing.rank == "stranger" and not incoming.anonymous:
        app.background.start(_ask_admins(app, incoming))
    return _(
        "This bot is private. Your id is `{id}`; an admin can let you in.", id=incoming.account
    )


async def _ask_admins(app: App, incoming: Incoming) -> None:
    account = incoming.account
    is_first_today = await app.features.access.requests.allows(account)
    if (
        is_first_today
        and await Throttle(app.store, "requests", most=REQUESTS_PER_HOUR, seconds=3600).allows()
    ):
        await app.tell_admins(
            lambda: Answer(
                _(
                    "{name} (`{id}`) asks to use the bot.",
                    name=escape(one_line(incoming.name, 64)),
                    id=account,
                ),
                (Button(_("Allow"), f"/allow {account}"), Button(_("Deny"), f"/deny {account}")),
            )
        )
