"""Commands are declared once. Menus, slash commands and /help are all derived from this list."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from bot.core.request import Request
from bot.messages import Answer

Handler = Callable[[Request, str], Awaitable[Answer | str]]


@dataclass(frozen=True)
class Command:
    name: str
    description: str
    """With none, it stays out of menus."""
    handler: Handler
    argument: str = ""
    required: bool = False
    personal: bool = False
    """Only the asker sees the reply, where the platform can do that."""
    confidential: bool = False
    """Refused where others would see the reply."""
    admin: bool = False
    interrupts: bool = False
    """Ends the turn under way as soon as it arrives."""
    takes_claim: bool = False
    """Strangers may send it with a claim code."""


COMMANDS: dict[str, Command] = {}


def command(
    name: str, description: str = "", argument: str = "", **flags: bool
) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        COMMANDS[name] = Command(name, description, handler, argument, **flags)
        return handler

    return register
