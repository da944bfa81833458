"""What a chat platform supplies, and what it is given. See docs/architecture.md."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

import aiohttp

from bot.messages import Attachment, File, Incoming, Part, Place
from bot.support.background import Mishap
from bot.support.i18n import _
from bot.support.settings import PlatformSettings, Settings


class PlatformError(Mishap):
    """An adapter turns its library's failures into the kinds below."""


class Unreachable(PlatformError):
    """Nothing was done, and a later try may work."""


class RateLimited(PlatformError):
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class Uncertain(PlatformError):
    """The request went out and no reply came, so a second try might show twice."""


class MessageGone(PlatformError):
    """The message to edit is no longer there."""


class Refused(PlatformError):
    """No later try will work. The message says why, in words for the user."""


@dataclass(frozen=True)
class Pace:
    """A platform's limits on writing. Each window is (messages, seconds)."""

    per_second: float = 0
    private: tuple[tuple[int, float], ...] = ()
    shared: tuple[tuple[int, float], ...] = ()
    drafts: tuple[tuple[int, float], ...] = ()
    preview_seconds: float = 1


@dataclass(frozen=True)
class MenuEntry:
    """A command, as a platform's menu needs it. The description is not yet translated."""

    name: str
    description: str
    argument: str
    required: bool
    personal: bool
    admin: bool
    choices: tuple[str, ...]


class Notes(Protocol):
    """An adapter's own small store, shared by all replicas. Past 10,000 names, the oldest go."""

    async def get(self, name: str) -> str:
        """Empty if there is none."""

    async def set(self, name: str, value: str, *, about: str = "") -> None:
        """`about` is an account, whose /export and /forget then cover the note."""

    async def starting_with(self, prefix: str) -> dict[str, str]:
        """By the rest of their names, the last written first."""


class Host(Protocol):
    @property
    def settings(self) -> Settings: ...

    @property
    def store(self) -> Notes: ...

    @property
    def http(self) -> aiohttp.ClientSession: ...

    @property
    def menu(self) -> Mapping[str, MenuEntry]: ...

    async def accept(self, events: Sequence[Incoming]) -> None:
        """Returns once the events are stored or refused. It waits for as long as Redis is away."""


class Adapter(ABC):
    name: ClassVar[str]
    settings_type: ClassVar[type[PlatformSettings]] = PlatformSettings
    """What it reads with `host.settings.read`."""
    id_pattern: ClassVar[str] = r"([\w.-]{1,64})"
    """How people write an id here. The last group that matches is the id itself."""
    token_help: ClassVar[str] = ""
    """Where to get a token, for the questions of a first run."""
    token_pattern: ClassVar[str] = ""
    """Tells this platform's tokens from the others'."""
    is_local: ClassVar[bool] = False
    """Its user is whoever started this process: an admin, who cannot be reached later."""
    has_hidden_replies: ClassVar[bool] = False
    """Whether a `Place` here can be `ephemeral`."""
    pace = Pace()
    exclusive = True
    """Whether only one replica at a time may listen."""
    bot_id = ""

    def __init__(self, host: Host) -> None:
        self.host = host

    @classmethod
    def read_id(cls, typed: str) -> str:
        """Empty if it is no id here."""
        match = re.fullmatch(cls.id_pattern, typed, re.ASCII)
        return match[match.lastindex or 0] if match else ""

    @abstractmethod
    async def listen(self) -> None:
        """Hand events to `host.accept` until cancelled. It is started again if it fails."""

    @abstractmethod
    def render(self, markdown: str) -> list[Part]:
        """Messages that fit the platform and hold all the text. May run in a thread."""

    @abstractmethod
    async def send(self, place: Place, part: Part, key: str) -> str:
        """Returns the message's id. `key` is the same if the send is repeated."""

    @abstractmethod
    async def edit(self, place: Place, message: str, part: Part) -> None: ...

    @abstractmethod
    async def delete(self, place: Place, message: str) -> None: ...

    @abstractmethod
    async def send_file(self, place: Place, file: File) -> None: ...

    # The rest is optional.

    async def connect(self) -> None:
        """Log in. Raise `SetupError` for a bad token; any other failure is tried again."""

    async def close(self) -> None:
        """Store what has been received, and let go of connections."""

    def is_listening(self) -> bool:
        return True

    def has_drafts(self, place: Place) -> bool:
        """Whether previews go to `draft`, rather than into a message that is then edited."""
        return False

    async def draft(self, place: Place, part: Part, key: str) -> None:
        """Show text that the next message replaces."""

    async def typing(self, place: Place) -> None:
        """Show for a few seconds that an answer is coming."""

    def announce_tool(self, status: str) -> None:
        """Hear of every tool call. Previews show only those that last."""

    async def locate(self, attachment: Attachment) -> str:
        """The URL to download it from. It is shown to nobody, so it may hold a token."""
        return attachment.ref

    async def open_thread(self, incoming: Incoming, title: str) -> Place:
        raise Refused(_("there are no threads here"))

    async def present_roles(self, incoming: Incoming) -> tuple[str, ...] | None:
        """For a message that was sent in a group long ago. None if its sender has left there."""
        return incoming.roles

    def claim_link(self, code: str) -> str:
        return ""

    async def diagnose(self) -> list[str]:
        """Facts about the set-up, for `errand doctor`. Called after `connect`."""
        return []
