"""What a tool may know about the turn that calls it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import aiohttp

    from bot.messages import Incoming
    from bot.store.cache import Cache
    from bot.store.people import Person
    from bot.support.settings import Settings


class NeedsApproval(Exception):
    """Pauses the turn. The message is the Markdown question that the asker is to approve."""


@dataclass(frozen=True)
class ToolContext:
    """Given to any parameter of this type, which the model does not see."""

    settings: Settings
    http: aiohttp.ClientSession
    """Shared, and routed through the operator's proxy."""
    cache: Cache
    person: Person
    incoming: Incoming
    direct: bool = False
    """A person ran the tool by a command, and reads the result with no model in between."""
    approved: bool = False
    tainted: bool = False
    """The model has read text that strangers wrote, such as a web page or a document."""
    known_links: frozenset[str] = frozenset()
    """Links in the user's own messages, and the sources of earlier results."""

    def require_approval(self, question: str) -> None:
        """Call this before acting: once the asker approves, the tool runs again from the top."""
        if not (self.approved or self.direct):
            raise NeedsApproval(question)
