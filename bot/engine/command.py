"""What a command is, and what it is given."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from bot.adapter import Adapter, MenuEntry
from bot.agent.chat import Chat
from bot.engine.notices import Notices
from bot.features.catalogue import Features
from bot.features.people import Standing
from bot.features.person import Person
from bot.jobs import Answer, ConversationId
from bot.messages import Incoming
from bot.support.settings import Settings
from bot.support.text import parse_command


@dataclass(frozen=True)
class Request:
    incoming: Incoming
    conversation: ConversationId
    standing: Standing
    chat: Chat
    adapter: Adapter
    features: Features
    notices: Notices
    settings: Settings
    menu: Mapping[str, MenuEntry]
    replace_pressed: Callable[[], None]
    """Write the answer in place of the message whose button was pressed, if one was."""

    @property
    def person(self) -> Person:
        return self.standing.person


Handler = Callable[[Request, str], Awaitable[Answer | str]]


@dataclass(frozen=True)
class Command:
    name: str
    handler: Handler
    description: str = ""
    """With none, it stays out of menus."""
    argument: str = ""
    required: bool = False
    personal: bool = False
    """Only the asker sees the reply, where the platform can do that."""
    confidential: bool = False
    """Refused where others would see the reply."""
    admin: bool = False
    takes_claim: bool = False
    """Strangers may send it with a claim code."""
    outlasts_access: bool = False
    """Someone who has lost access may still send it, while the bot keeps data about them."""
    needs_model: bool = False
    """It waits for one of the turns that may run at once. No other command does."""
    urgent: bool = False
    """It keeps its place in its conversation, and no rate or full queue turns it away."""
    interrupts: Callable[[Incoming, str], bool] | None = None
    """Whether it ends the turn under way as soon as it arrives."""
    only_interrupts: bool = False
    """It is never queued."""
    in_hidden_too: bool = False
    """It also runs, unseen, in the conversation that only the asker sees there."""


@dataclass(frozen=True)
class Commands:
    by_name: Mapping[str, Command]
    for_plain_text: Command
    menu: Mapping[str, MenuEntry]

    def find(self, text: str) -> tuple[Command | None, str]:
        """The command and its argument."""
        name, argument = parse_command(text)
        return self.by_name.get(name) if name else self.for_plain_text, argument
