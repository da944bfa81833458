"""What asks to be let into the inbox, and the limits on that."""

from typing import Literal

import msgspec

from bot.jobs import Job

MAX_WAITING_MESSAGES = 200  # In one conversation.
MAX_WAITING_CONVERSATIONS = 100_000
OVERTAKE_SECONDS = 1  # Messages that come together keep their order.
EVENT_MEMORY_SECONDS = 26 * 3600  # Platforms offer an event again for up to a day.

Verdict = Literal["queued", "repeat", "stopped", "dropped", "too_fast", "full", "failed"]


class Entry(msgspec.Struct):
    event: str
    line: str = ""
    person: str = ""
    job: str = ""
    """With none, the event is only marked as received."""
    platform: str = ""
    is_urgent: bool = False
    shared_chat: str = ""
    interrupts: tuple[str, ...] = ()
    overtakes: bool = False
    """It does not wait behind a question that is taking its time."""
    comes_again: bool = False
    """If it is refused, it is not marked as received."""
    most_busy: int = 0
    """How many lines its person may have at work."""
    rate: int = 0
    """How many entries with this `rate_key` may be queued."""
    rate_key: str = ""

    @classmethod
    def of(cls, job: Job, person: str = "") -> "Entry":
        encoded, place = msgspec.json.encode(job).decode(), job.incoming.place
        chat = "" if place.private else f"{place.platform}:{place.chat}"
        return cls(
            job.incoming.event,
            str(job.conversation),
            person,
            encoded,
            job.platform,
            job.is_urgent,
            chat,
        )


def limits() -> bytes:
    return msgspec.json.encode(
        {
            "memory": EVENT_MEMORY_SECONDS,
            "rate_memory": 600,
            "queue": MAX_WAITING_MESSAGES,
            "lines": MAX_WAITING_CONVERSATIONS,
            "overtake_ms": OVERTAKE_SECONDS * 1000,
        }
    )
