"""What a tool may know about the turn that calls it, and what it may keep."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Protocol
from zoneinfo import ZoneInfo

if TYPE_CHECKING:  # Child processes import tools too, and need none of these.
    import aiohttp

    from bot.messages import Incoming
    from bot.store.cache import Cache
    from bot.support.settings import Settings


class NeedsApproval(Exception):
    """Pauses the turn. The message is the Markdown question that the asker is to approve."""


class NeedsZone(Exception):
    """A time of day means nothing until the person's time zone is known."""


class Fields(Protocol):
    """What plugins keep about one person. /export and /forget cover it."""

    id: str

    def get(self, name: str) -> str:
        """Empty if there is none. `timezone`, `language`, `unit` and `model` start as the
        person's own choices, which `set` does not change."""

    async def set(self, name: str, value: str) -> None:
        """An empty value removes it."""


class Preferences(Protocol):
    @property
    def unit(self) -> str:
        """`celsius`, `fahrenheit` or empty."""

    @property
    def own_zone(self) -> ZoneInfo | None: ...

    @property
    def zone(self) -> ZoneInfo | None:
        """Their own, or else the operator's default."""

    async def set_unit(self, unit: str) -> None: ...

    async def set_zone(self, zone: ZoneInfo) -> None: ...


class Memory(Protocol):
    @property
    def facts(self) -> dict[str, str]:
        """By id."""

    def is_new(self, fact: str) -> bool:
        """Raises `ToolError` if it could not be saved."""

    async def save(self, fact: str) -> None: ...

    async def drop(self, fact_id: str) -> None: ...


@dataclass(frozen=True)
class Schedule:
    start: datetime
    """Its zone is a `ZoneInfo`."""
    rule: str = ""
    wording: str = ""
    """How the time was asked for. Unlike `start`, it is the same if the request is repeated."""


class Reminders(Protocol):
    def read(self, when: str, zone: ZoneInfo | None) -> Schedule | None:
        """None unless every word is understood. Raises `NeedsZone`."""

    def mentioned_in(self, message: str, zone: ZoneInfo) -> list[Schedule]: ...

    async def set(
        self,
        schedule: Schedule,
        text: str,
        *,
        is_task: bool = False,
        vet: Callable[[str], None] | None = None,
    ) -> str:
        """Returns the confirmation. `vet` is shown the reminder first. Both are Markdown."""


@dataclass(frozen=True)
class ToolContext:
    """Given to any parameter of this type, which the model does not see."""

    settings: Settings
    http: aiohttp.ClientSession
    """Shared, and routed through the operator's proxy."""
    cache: Cache
    incoming: Incoming
    person: Fields
    preferences: Preferences
    memory: Memory
    reminders: Reminders
    direct: bool = False
    """A person ran the tool by a command, and reads the result with no model in between."""
    scheduled: bool = False
    """The turn is a task that has come due."""
    approved: bool = False
    tainted: bool = False
    """The prompt holds words that the asker did not write, such as a page or a document."""
    known_links: frozenset[str] = frozenset()
    """Links in the user's own messages, and the sources of earlier results."""
    typed_links: Callable[[], Iterable[str]] = tuple
    """Of those, the ones that the user typed, and did not merely quote."""
    typed: str = ""
    """The asker's own words in the message that is being answered."""
    is_own_words: Callable[[str], bool] = lambda _words: False
    """Whether they say this there."""

    def may_be_steered(self, words: str) -> bool:
        """Whether a stranger's text, and not the asker, could be behind these words."""
        return self.tainted and not self.is_own_words(words)

    def require_approval(self, question: str) -> None:
        """Call this before acting: once the asker approves, the tool runs again from the top."""
        if not (self.approved or self.direct):
            raise NeedsApproval(question)
