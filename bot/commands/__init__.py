"""What each command does, and the checks that come before any of them."""

from collections.abc import Sequence

from bot.adapter import MenuEntry
from bot.commands import admin, chat, data, direct, guide, linking, memory, preferences, reminders
from bot.commands.registry import COMMANDS
from bot.core.request import Problem, Request
from bot.messages import Answer
from bot.support.i18n import LANGUAGES, _
from bot.support.text import parse_command
from bot.support.units import UNITS

__all__ = ["COMMANDS", "dispatch", "menu"]

# Importing a module registers its commands. This is their order in menus.
_MODULES = [
    m.__name__ for m in (chat, direct, reminders, memory, preferences, linking, data, guide, admin)
]


def menu(models: Sequence[str]) -> dict[str, MenuEntry]:
    choices = {"model": tuple(models), "language": LANGUAGES, "units": UNITS}
    ordered = sorted(COMMANDS.values(), key=lambda c: _MODULES.index(c.handler.__module__))
    return {
        c.name: MenuEntry(
            c.name,
            c.description,
            c.argument,
            c.required,
            c.personal,
            c.admin,
            choices.get(c.name, ()),
        )
        for c in ordered
    }


async def dispatch(request: Request) -> Answer:
    incoming, standing = request.incoming, request.standing
    name, argument = parse_command(incoming.text)
    if incoming.reminder:
        name, argument = "", incoming.text
    command = COMMANDS.get(name or "ask")
    # Access may have been withdrawn while the message waited.
    if not standing.is_allowed and not (command and command.takes_claim):
        request.outcome = "refused"
        raise Problem(_("You no longer have access to this bot."))
    if command is None:
        raise Problem(_("I do not know that command. /help lists them."))
    if command.admin and not standing.is_admin:
        raise Problem(_("Only an admin can do that."))
    if command.confidential and not incoming.place.confidential:
        raise Problem(_("Please send that to me in a private chat."))
    handler = reminders.fire if incoming.reminder else command.handler
    answer = await handler(request, argument)
    return Answer(answer) if isinstance(answer, str) else answer
