"""The stored form of a conversation, the same for every model server."""

from typing import Any

import msgspec
from msgspec import Struct

PICTURE_BYTES = 4_000  # What a scaled-down picture costs, as if it were text.
MESSAGE_BYTES = 30  # What a message's role and framing cost.


class Call(Struct, omit_defaults=True):
    id: str
    name: str
    arguments: str
    """Always the JSON text of an object."""
    result: str | None = None
    started: bool = False
    """It has side effects and has been let run, so it must not run again."""
    replay: dict[str, Any] = {}


class Step(Struct, omit_defaults=True):
    """One reply of the model's."""

    text: str = ""
    calls: list[Call] = []
    origin: str = ""
    """The server and model that wrote it. Only they are sent `replay`."""
    replay: dict[str, Any] = {}
    cut_off: bool = False
    prompt_bytes: int = 0
    prompt_tokens: int = 0
    overlong: bool = False
    """It was cut off at Errand's own limit, and not the model's."""
    as_text: bool = False
    """Its calls were written in its text, so its server may not show it calls in any other form."""


class Turn(Struct, omit_defaults=True):
    """A question and all that answered it. A stored turn always ends in a step with text."""

    id: str
    question: str
    """As the model reads it, with the time, any quotation and any documents."""
    typed: str = ""
    """The user's own words."""
    message_id: str = ""
    links: list[str] = []
    """Those that the user gave, or that a tool named as its sources."""
    pictures: list[str] = []
    untrusted: bool = False
    """It holds words that the asker did not write, or is a summary of such."""
    steps: list[Step] = []
    failed: bool = False
    """Kept for /retry, but not shown to the model: what failed once would fail every time."""
    summary: bool = False
    spoken: str = ""
    """The user's own words in a voice note."""
    steer: str = ""
    """Follows each round of results, to name the answer's language."""

    @property
    def calls(self) -> list[Call]:
        return [call for step in self.steps for call in step.calls]

    @property
    def size(self) -> int:
        """About how many bytes it adds to a request."""
        parts: list[object] = [self.question]
        for step in self.steps:
            parts.append((step.text, step.replay))
            parts.extend((call.name, call.arguments, call.result) for call in step.calls)
        framing = MESSAGE_BYTES * len(parts) + PICTURE_BYTES * len(self.pictures)
        return len(msgspec.json.encode(parts)) + framing

    def closed(self, words: str) -> "Turn":
        """A copy that any server accepts, of a turn that ended early."""
        turn = decode_turn(msgspec.json.encode(self))
        for call in turn.calls:
            if call.result is None:
                call.result = UNKNOWN_OUTCOME if call.started else "Not run."
        turn.steps.append(Step(words))
        return turn


UNKNOWN_OUTCOME = "This call was interrupted. Whether it took effect is unknown; tell the user."

decode_turn = msgspec.json.Decoder(Turn).decode
