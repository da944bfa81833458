"""What each command does."""

from collections.abc import Sequence

from bot.adapter import MenuEntry
from bot.commands import admin, chat, data, direct, guide, linking, memory, preferences, reminders
from bot.commands.registry import COMMANDS
from bot.engine.command import Commands
from bot.support.i18n import LANGUAGES
from bot.support.units import UNITS

__all__ = ["COMMANDS", "gather"]

# Importing a module registers its commands. This is their order in menus.
_MODULES = [
    m.__name__ for m in (chat, direct, reminders, memory, preferences, linking, data, guide, admin)
]


def gather(models: Sequence[str]) -> Commands:
    choices = {"model": tuple(models), "language": LANGUAGES, "units": UNITS}
    ordered = sorted(COMMANDS.values(), key=lambda c: _MODULES.index(c.handler.__module__))
    menu = {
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

    return Commands(COMMANDS, COMMANDS["ask"], menu)
