"""Builds one step from the pieces that a server streams, however it cuts and labels them."""

import json
from dataclasses import dataclass, field
from typing import Any

import msgspec

from bot.model.errors import Failure, ModelError
from bot.model.prompt import Prompt
from bot.model.reasoning import joined
from bot.model.text.calls import Reader
from bot.model.text.matching import resolve
from bot.support.text import well_formed
from bot.turns import Call, Step

MAX_ANSWER_CHARS = 200_000
MAX_STREAM_CHARS = 2_000_000  # With reasoning and arguments.
MAX_CALLS = 32
BROKEN_ARGUMENTS = "Error: not run, as its arguments were cut off or not plain JSON. Call it again."
TOO_MANY_CALLS = (
    "Error: a round takes {most} calls. This one and the {after} after it were not run. "
    "Make them again."
)


@dataclass
class _Fragments:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    replay: dict[str, Any] = field(default_factory=dict)
    may_be_echo: bool = False

    def is_whole(self) -> bool:
        ends_well = bool(self.arguments) and self.arguments[-1].rstrip().endswith("}")
        return ends_well and _parse("".join(self.arguments)) is not None


class Assembly:
    """A wire reads its events into this."""

    def __init__(self, prompt: Prompt) -> None:
        self.finish_reason = ""
        self.usage: tuple[int, int] | None = None
        """Prompt and completion tokens."""
        self.replay: dict[str, Any] = {}
        self.chars = 0
        self._reader = Reader(prompt)
        self._tools = self._reader.tools
        self._text: list[str] = []
        self._text_chars = 0
        self._reasoning: dict[str, list[str]] = {}
        self._calls: list[_Fragments] = []
        self._at_index: dict[object, _Fragments] = {}

    @property
    def is_overlong(self) -> bool:
        return self._text_chars > MAX_ANSWER_CHARS or self.chars > MAX_STREAM_CHARS

    def add_text(self, text: str) -> None:
        self._text.append(text)
        self._text_chars += len(text)
        self.chars += len(text)

    def add_reasoning(self, name: str, text: str) -> None:
        self._reasoning.setdefault(name, []).append(text)
        self.chars += len(text)

    def add_call(
        self, index: object, call_id: str, name: str, arguments: object, replay: dict[str, Any]
    ) -> None:
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else json.dumps(arguments)
        call = self._call_for(index, call_id, name)
        call.id = call.id or call_id
        if name != call.name:  # Some servers repeat the name; some cut it in pieces.
            call.name += name
        if arguments:
            call.arguments.append(arguments)
        call.replay |= replay
        self.chars += len(arguments) + 1

    def add_signature(self, replay: dict[str, Any]) -> None:
        """Data sent in a delta of its own belongs to the call before it, if there is one."""
        (self._calls[-1].replay if self._calls else self.replay).update(replay)

    def text_so_far(self) -> str:
        return self._reader.preview("".join(self._text))

    def step(self, origin: str) -> Step:
        if not self.finish_reason:
            raise ModelError(Failure.BUSY, "The stream ended before the answer did.")
        reading = self._reader.read("".join(self._text))
        cut_off = self.finish_reason in ("length", "content_filter")
        native = [
            (call, _arguments(call, cut_off))
            for call in self._calls
            if call.arguments or (call.name and not call.may_be_echo)
        ]
        # A server that reads calls itself may also leave them in the text.
        made = native or [(_Fragments(name=call.name), call.arguments) for call in reading.calls]
        if not made and reading.is_garbled:
            raise ModelError(Failure.MARKUP)
        if not made and not reading.text and self.finish_reason == "content_filter":
            raise ModelError(Failure.FILTERED)
        calls = [self._finished(*call) for call in made[: MAX_CALLS + 1]]
        if surplus := len(made[MAX_CALLS:]):
            calls[-1].result = TOO_MANY_CALLS.format(most=MAX_CALLS, after=surplus - 1)
        step = Step(reading.text, calls, origin, self._replay(), cut_off, overlong=self.is_overlong)
        step.as_text = bool(calls and not native)
        return step

    def _finished(self, call: _Fragments, arguments: dict[str, Any] | None) -> Call:
        name = resolve(call.name, self._tools, arguments) or well_formed(call.name).strip()[:64]
        finished = Call(well_formed(call.id), name, "{}", replay=_storable(call.replay))
        if arguments is None:
            finished.result = BROKEN_ARGUMENTS
        else:
            finished.arguments = well_formed(json.dumps(arguments, ensure_ascii=False))
        return finished

    def _replay(self) -> dict[str, Any]:
        replay = self.replay | {name: "".join(parts) for name, parts in self._reasoning.items()}
        if "reasoning_details" in replay:
            replay["reasoning_details"] = joined(self.replay["reasoning_details"])
            replay.pop("reasoning", None)  # The same words again.
        return _storable(replay)

    def _call_for(self, index: object, call_id: str, name: str) -> _Fragments:
        by_id = (call for call in reversed(self._calls) if call_id and call.id == call_id)
        if index is None:
            known = next(by_id, self._calls[-1] if self._calls else None)
        elif (known := self._at_index.get(index)) and call_id != known.id:
            known = next((call for call in by_id if call.id != known.id and not name), known)
        elif not known and not name and self._calls:  # Some number every fragment anew.
            known = next(by_id, None if call_id else self._calls[-1])
        if known and not (name and known.name):
            return known
        has_new_id = bool(known and call_id and known.id and call_id != known.id)
        is_other_tool = bool(known and name != known.name and known.name in self._tools)
        if known and not (has_new_id or is_other_tool or known.is_whole()):
            return known
        may_be_echo = bool(known and not has_new_id and name == known.name)
        self._calls.append(call := _Fragments(may_be_echo=may_be_echo))
        self._at_index[index] = call
        return call


def _arguments(call: _Fragments, cut_off: bool) -> dict[str, Any] | None:
    text = "".join(call.arguments).strip()
    return _parse(text) if text or cut_off else {}


def _parse(text: str) -> dict[str, Any] | None:
    try:
        value = json.loads(text, strict=False, parse_constant=str)
        if isinstance(value, str):  # Encoded twice.
            value = json.loads(value, strict=False, parse_constant=str)
    except (ValueError, RecursionError):
        return None
    return {} if value is None else value if isinstance(value, dict) else None


def _storable(replay: dict[str, Any]) -> dict[str, Any]:
    if not replay:
        return {}
    return msgspec.json.decode(well_formed(json.dumps(replay, ensure_ascii=False)), type=dict)
