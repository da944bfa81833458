"""Reminders and memories."""

from datetime import UTC, datetime

from bot.commands.registry import command
from bot.core.conversation import Conversation
from bot.core.request import Problem, Request
from bot.messages import Answer, Button
from bot.reminders import phrases
from bot.reminders.schedule import NeedsZone, describe, known_zone, set_reminder
from bot.store import memory
from bot.support.i18n import N_, _
from bot.support.text import escape, fold, one_line
from bot.toolkit.tool import ToolError

MAX_BUTTONS = 25  # Discord's limit. The rest are reached by number.
_ALL = ("all", "clear", "全部")


@command("remind", N_("Set a reminder"), N_("reminder"), required=True)
async def remind(request: Request, words: str) -> str:
    context = request.tool_context(direct=True)
    try:
        schedule, text = phrases.read(words, datetime.now(UTC), known_zone(context))
        return await set_reminder(context, schedule, text, is_prompt=False)
    except NeedsZone:
        key = f"errand:awaiting-zone:{request.incoming.conversation}"
        await request.app.store.call("SET", key, words, "EX", 900)
        return _(
            "Which time zone are you in? Tell me, as in /timezone Shanghai or "
            "/timezone Europe/Paris, and I will set this reminder."
        )
    except ToolError as error:
        raise Problem(escape(str(error))) from None


async def fire(request: Request, text: str) -> Answer | str:
    """A reminder's event has the command `/ask` before its text if it is a prompt."""
    kind, _space, words = text.partition(" ")
    if kind == "/ask":
        return await Conversation(request).answer(words)
    return f"⏰ {escape(words)}"


@command("reminders", N_("List or cancel your reminders"), N_("action"), personal=True)
async def reminders(request: Request, argument: str) -> Answer | str:
    store, incoming = request.app.reminders, request.incoming
    found = await store.of(request.person, incoming.account)
    if not incoming.place.confidential:  # A group hears only of those that were set in it.
        found = [one for one in found if one.origin.place.chat == incoming.place.chat]
    action, chosen = _selection(argument, [one.id for one in found])
    for reminder in (one for one in found if one.id in chosen):
        if action == "resume":
            await store.resume(reminder)
        else:
            await store.cancel(reminder.origin.account, reminder.id)
    if chosen:
        request.reply.take_over(incoming.pressed)
        listed = await reminders(request, "")
        return _after(_("Resumed.") if action == "resume" else _("Cancelled."), listed)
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


@command(
    "memory",
    N_("Show or delete what I remember about you"),
    N_("action"),
    personal=True,
    confidential=True,
)
async def show_memory(request: Request, argument: str) -> Answer | str:
    facts = memory.facts(request.person)
    _action, chosen = _selection(argument, list(facts))
    for fact_id in chosen:
        await memory.drop(request.person, fact_id)
    if chosen:
        request.reply.take_over(request.incoming.pressed)
        return _after(_("Deleted."), await show_memory(request, ""))
    if not facts:
        return _("I remember nothing about you yet. Tell me what to keep in mind.")
    lines = [f"{n}. {escape(one_line(fact, 300))}" for n, fact in enumerate(facts.values(), 1)]
    buttons = [Button(f"✕ {n}", f"/memory delete {fact_id}") for n, fact_id in enumerate(facts, 1)]
    hint = _("To delete one, press its number or send /memory delete 1. /memory clear deletes all.")
    return Answer("\n".join([*lines, "", hint]), tuple(buttons[:MAX_BUTTONS]))


def _selection(argument: str, ids: list[str]) -> tuple[str, list[str]]:
    """Reads "cancel 2", "delete all" or a button's "cancel ID"."""
    words = fold(argument).replace(",", " ").split()
    if not words or words == ["list"]:
        return "", []
    numbered = {str(number): item for number, item in enumerate(ids, 1)}
    chosen = (
        ids
        if words[-1] in _ALL
        else [numbered.get(w, w) for w in words if w in numbered or w in ids]
    )
    is_action = words[0] in (
        "cancel",
        "delete",
        "remove",
        "forget",
        "drop",
        "resume",
        "clear",
        "取消",
        "删除",
    )
    if not (chosen and is_action):
        raise Problem(_("I found no such entry. Send the command alone to see the list."))
    return words[0], chosen


def _after(done: str, listed: Answer | str) -> Answer:
    listed = Answer(listed) if isinstance(listed, str) else listed
    return Answer(f"{done}\n\n{listed.text}", listed.buttons)
