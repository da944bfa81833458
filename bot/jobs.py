"""What waits in the inbox, how far it has got, and what comes of it."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from bot.messages import Button, Incoming, Place, Source
from bot.turns import Turn


class ConversationId(Struct, frozen=True, omit_defaults=True):
    base: str
    """One user in one place, as an adapter names that."""
    linked_to: str = ""
    """The person for whom a linked second account speaks. Its own history waits under `base`."""
    hidden: bool = False
    """Held in a shared chat, out of the others' sight."""

    def __str__(self) -> str:
        return self.base + (self.linked_to and f"+{self.linked_to}") + "!private" * self.hidden

    @property
    def public(self) -> "ConversationId":
        return replace(self, hidden=False)


class Trigger(Struct, frozen=True, omit_defaults=True):
    """The reminder that has come due."""

    reminder: str
    is_task: bool = False
    is_last: bool = False


class Outcome(StrEnum):
    ANSWERED = "answered"
    PAUSED = "paused"
    STOPPED = "stopped"
    TIMED_OUT = "timed_out"
    REFUSED = "refused"
    OVER_BUDGET = "over_budget"
    MODEL_FAILED = "model_failed"
    FAILED = "failed"
    SET_ASIDE = "set_aside"
    UNDELIVERED = "undelivered"


class StoredFile(Struct, frozen=True):
    name: str
    blob: str


class Answer(Struct, frozen=True, omit_defaults=True):
    """A finished reply in Markdown, before any platform has rendered it."""

    text: str
    buttons: tuple[Button, ...] = ()
    files: tuple[StoredFile, ...] = ()
    outcome: Outcome = Outcome.ANSWERED


class Problem(Exception):
    """Ends a job. The message, in Markdown, is its answer."""

    def __init__(self, words: str, outcome: Outcome = Outcome.ANSWERED) -> None:
        super().__init__(words)
        self.answer = Answer(words, outcome=outcome)


class Job(Struct, frozen=True, omit_defaults=True):
    """One message in the inbox. Its script reads the first three fields by their place."""

    platform: str
    needs_model: bool
    is_urgent: bool
    """It clears or erases, so no limit turns it away and no erase cuts it short."""
    incoming: Incoming
    conversation: ConversationId
    trigger: Trigger | None = None
    notice: Answer | None = None
    """The bot's own words, which are only to be delivered."""
    is_silent: bool = False

    def awaiting(self, sent: "Sent | None") -> Incoming:
        """Its message, with any preview as the placeholder, but nothing that is final."""
        if not sent:
            return self.incoming
        return replace(self.incoming, placeholder="" if sent.done else "".join(sent.messages[:1]))


class Work(Struct, omit_defaults=True):
    """A turn under way, with all that is needed to carry it on in another process."""

    turn: Turn
    replaces: str = ""
    """The id of a stored turn that this one takes the place of."""
    notices: list[str] = []
    sources: list[Source] = []
    files: list[StoredFile] = []
    approval: str = ""
    approved_round: int = 0


Booking = Literal["", "chat", "all"]


class Sent(Struct):
    """What the platform already shows, so that a resumed job continues and does not repeat."""

    messages: list[str]
    done: int = 0
    """How many parts and files are final."""
    doubtful: bool = False
    booking: Booking = ""
    """Whose pace the next write has already waited for: its chat's, or the platform's too."""


class Progress(Struct):
    """How far the oldest job of a line has got."""

    taken: int = 0
    """How many messages have been joined into it."""
    thread: Place | None = None
    note: str = ""
    """Goes under the answer."""
    work: Work | None = None
    answer: Answer | None = None
    sent: Sent | None = None
    stop: bool = False
    crashes: int = 0
    benched: bool = False
    """A suspect that waits its turn, and so cannot be behind the next crash."""
    tries: int = 0
    """How often its platform could not be reached."""
