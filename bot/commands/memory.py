"""/memory."""

from bot.commands.lists import MAX_BUTTONS, after, selection
from bot.commands.registry import command
from bot.engine.command import Request
from bot.features.memory import Memory
from bot.jobs import Answer
from bot.messages import Button
from bot.support.i18n import N_, _
from bot.support.text import escape, one_line


@command(
    "memory",
    N_("Show or delete what I remember about you"),
    N_("action"),
    personal=True,
    confidential=True,
)
async def show_memory(request: Request, argument: str) -> Answer | str:
    memory = Memory(request.person)
    facts = memory.facts
    _action, chosen = selection(argument, list(facts))
    for fact_id in chosen:
        await memory.drop(fact_id)
    if chosen:
        request.replace_pressed()
        return after(_("Deleted."), await show_memory(request, ""))
    if not facts:
        return _("I remember nothing about you yet. Tell me what to keep in mind.")
    lines = [f"{n}. {escape(one_line(fact, 300))}" for n, fact in enumerate(facts.values(), 1)]
    buttons = [Button(f"✕ {n}", f"/memory delete {fact_id}") for n, fact_id in enumerate(facts, 1)]
    hint = _("To delete one, press its number or send /memory delete 1. /memory clear deletes all.")
    return Answer("\n".join([*lines, "", hint]), tuple(buttons[:MAX_BUTTONS]))
