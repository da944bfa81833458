"""Commands are declared once. Menus, slash commands and /help are all derived from this list."""

from collections.abc import Callable
from typing import Any

from bot.engine.command import Command, Handler

COMMANDS: dict[str, Command] = {}


def command(
    name: str, description: str = "", argument: str = "", **traits: Any
) -> Callable[[Handler], Handler]:
    """`traits` are further fields of `Command`."""

    def register(handler: Handler) -> Handler:
        COMMANDS[name] = Command(name, handler, description, argument, **traits)
        return handler

    return register
