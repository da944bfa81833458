"""/remind and /reminders."""

from datetime import UTC, datetime

from bot.commands.lists import MAX_BUTTONS, after, selection
from bot.commands.registry import command
from bot.engine.command import Request
from bot.features.reminders import phrases
from bot.features.reminders.schedule import describe
from bot.jobs import Answer
from bot.messages import Button
from bot.support.i18n import N_, _
from bot.toolkit.context import NeedsZone


@command("remind", N_("Set a reminder"), N_("reminder"), required=True)
async def remind(request: Request, words: str) -> str:
    context = request.chat.tool_context()
    try:
        schedule, text = phrases.read(words, datetime.now(UTC), context.preferences.zone)
        return await context.reminders.set(schedule, text)
    except NeedsZone:
        await request.features.reminders.keep_until_zone(
            request.person, str(request.conversation), words
        )
        return _(
            "Which time zone are you in? Tell me, as in /timezone Shanghai or "
            "/timezone Europe/Paris, and I will set this reminder."
        )


@command("reminders", N_("List or cancel your reminders"), N_("action"), personal=True)
async def reminders(request: Request, argument: str) -> Answer | str:
    store, incoming = request.features.reminders, request.incoming
    found = await store.of(request.person)
    if not incoming.place.confidential:  # A group hears only of those that were set in it.
        found = [one for one in found if one.origin.place.chat == incoming.place.chat]
    action, chosen = selection(argument, [one.id for one in found])
    for reminder in (one for one in found if one.id in chosen):
        if action == "resume":
            await store.resume(reminder)
        else:
            await store.cancel(reminder.origin.account, reminder.id)
    if chosen:
        request.replace_pressed()
        listed = await reminders(request, "")
        return after(_("Resumed.") if action == "resume" else _("Cancelled."), listed)
    if not found and not incoming.place.confidential:
        return _("You have no reminders here. Ask me in private to see those of other chats.")
    if not found:
        return _("You have no reminders. Set one like this: /remind in 10 minutes tea")
    lines = [f"{n}. {describe(one)}" for n, one in enumerate(found, 1)]
    buttons = [Button(f"✕ {n}", f"/reminders cancel {one.id}") for n, one in enumerate(found, 1)]
    buttons += [
        Button(f"▶ {n}", f"/reminders resume {one.id}")
        for n, one in enumerate(found, 1)
        if one.paused
    ]
    hint = _("To cancel one, press its number or send /reminders cancel 1.")
    return Answer("\n".join([*lines, "", hint]), tuple(buttons[:MAX_BUTTONS]))
