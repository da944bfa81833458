"""What is asked of a model, and the rules that make it acceptable to any server."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import msgspec

from bot.model.errors import Failure, ModelError
from bot.support.i18n import _
from bot.turns import Call, Step, Turn

SHRUNK_RESULT_CHARS = 300

# The form that most open models were trained on.
_TOOLS_IN_WORDS = """You have these tools:
<tools>
{}
</tools>
To call one, write this and stop. Its result then comes in <tool_response> tags.
<tool_call>
{{"name": "the tool's name", "arguments": {{"an argument's name": "its value"}}}}
</tool_call>"""


class Offered(Protocol):
    """A tool, as far as a model knows it."""

    @property
    def name(self) -> str: ...

    @property
    def schema(self) -> dict[str, Any]:
        """Its `name`, `description` and `parameters`."""

    @property
    def size(self) -> int: ...


@dataclass(frozen=True)
class Prompt:
    system: str
    turns: Sequence[Turn]
    """The last one is being answered."""
    tools: Sequence[Offered] = ()
    may_call: bool = True
    pictures: Mapping[str, str] = field(default_factory=dict)

    @property
    def fixed_size(self) -> int:
        return len(self.system.encode()) + sum(tool.size for tool in self.tools)

    @property
    def size(self) -> int:
        return self.fixed_size + sum(turn.size for turn in self.turns)


def fit(prompt: Prompt, max_bytes: int) -> Prompt:
    """Drop the oldest whole turns. If the last is too large by itself, cut its tool results."""
    *past, present = prompt.turns
    room = max_bytes - prompt.fixed_size
    longest = max((len(call.result or "") for call in present.calls), default=0)
    while present.size > room:
        if longest <= SHRUNK_RESULT_CHARS:
            raise _too_long(prompt, max_bytes)
        longest = longest * 2 // 3
        present = with_short_results(present, longest)
    room -= present.size
    summary = [past.pop(0)] if past and past[0].summary and past[0].size < room / 2 else []
    room -= sum(turn.size for turn in summary)
    start = len(past)
    while start and (room := room - past[start - 1].size) >= 0:
        start -= 1
    return replace(prompt, turns=[*summary, *past[start:], present])


def _too_long(prompt: Prompt, max_bytes: int) -> ModelError:
    error = ModelError(Failure.TOO_LONG)
    if prompt.fixed_size > max_bytes * 3 // 4:
        error.advice = _(
            "The tools and instructions fill its context. Raise ERRAND_CONTEXT_TOKENS."
        )
    return error


def with_short_results(turn: Turn, limit: int = SHRUNK_RESULT_CHARS) -> Turn:
    def shortened(call: Call) -> Call:
        if call.result is None or len(call.result) <= limit:
            return call
        return msgspec.structs.replace(call, result=call.result[: limit - 12] + "… [cut here]")

    steps = [msgspec.structs.replace(s, calls=list(map(shortened, s.calls))) for s in turn.steps]
    return msgspec.structs.replace(turn, steps=steps)


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    pictures: list[str]


def instructions(prompt: Prompt, quirks: frozenset[str]) -> str:
    """The system prompt, with the tools in it if the server takes them in no other way."""
    if not prompt.tools or "tools" not in quirks:
        return prompt.system
    schemas = "\n".join(json.dumps(tool.schema, ensure_ascii=False) for tool in prompt.tools)
    return f"{prompt.system}\n\n{_TOOLS_IN_WORDS.format(schemas)}"


def transcript(prompt: Prompt, origin: str, quirks: frozenset[str]) -> Iterator[Question | Step]:
    """The conversation for `origin`: with only its own replay data, and ids that it takes."""
    taken: set[str] = set()
    names = {getattr(tool, "real_name", tool.name): tool.name for tool in prompt.tools}
    hides_foreign_calls = bool(quirks & {"foreign_calls", "missing_reasoning"})
    for number, turn in enumerate(prompt.turns):
        yield _question(prompt, turn, quirks, with_system="system" in quirks and number == 0)
        told: list[str] = []
        for step in turn.steps:
            is_own = step.origin == origin
            as_text = "tools" in quirks or (step.as_text and is_own)
            if step.calls and hides_foreign_calls and not (is_own or as_text):
                told += (f"[{c.name}({c.arguments}) returned: {c.result}]" for c in step.calls)
                continue
            if told:
                yield from _as_told(told)
            calls = [_sendable(call, names, is_own, taken) for call in step.calls]
            sent = Step(step.text, calls, replay=step.replay if is_own else {})
            if calls and turn.steer and not as_text:
                calls[-1].result = f"{calls[-1].result}\n\n{turn.steer}"
            if calls and as_text:
                is_last = turn is prompt.turns[-1] and step is turn.steps[-1]
                yield from _as_written(
                    sent, turn.steer, must_answer=is_last and not prompt.may_call
                )
            else:
                yield sent
        if told:
            yield from _as_told(told)


def _as_written(step: Step, steer: str, *, must_answer: bool) -> Iterator[Question | Step]:
    """Calls in the text, as a chat template that leaves calls to the model also drops them."""
    calls, results = [step.text], []
    for call in step.calls:
        calls.append(
            f'<tool_call>\n{{"name": "{call.name}", "arguments": {call.arguments}}}\n</tool_call>'
        )
        # A page must not be able to end its own frame, and go on as the user.
        result = re.sub(r"(?i)<(?=\s*/?\s*tool_response)", "&lt;", call.result or "")
        results.append(f"<tool_response>\n{result}\n</tool_response>")
    yield Step("\n".join(filter(None, calls)), replay=step.replay)
    endings = "Answer now, with no more calls." * must_answer, steer
    yield Question("\n\n".join(filter(None, ["\n".join(results), *endings])), [])


def _as_told(told: list[str]) -> Iterator[Question | Step]:
    """Another model's calls, for a server that wants its own reasoning with each call."""
    yield Step("I will look that up.")
    yield Question("\n".join(told), [])
    told.clear()


def _question(prompt: Prompt, turn: Turn, quirks: frozenset[str], *, with_system: bool) -> Question:
    shown = [prompt.pictures[name] for name in turn.pictures if name in prompt.pictures]
    if "pictures" in quirks:
        shown = []
    text = turn.question
    if len(shown) < len(turn.pictures):
        text += "\n[A picture was attached, which you can no longer see.]"
    return Question(f"{instructions(prompt, quirks)}\n\n{text}" if with_system else text, shown)


def _sendable(call: Call, names: Mapping[str, str], is_own: bool, taken: set[str]) -> Call:
    call_id = call.id
    if not is_own or not call_id or call_id in taken:
        # Nine letters and digits: the strictest form that any server asks for.
        call_id = hashlib.sha256(f"{len(taken)} {call.id}".encode()).hexdigest()[:9]
    taken.add(call_id)
    name = names.get(call.name) or re.sub(r"[^A-Za-z0-9_-]", "_", call.name) or "unnamed"
    return Call(call_id, name, call.arguments, call.result, replay=call.replay if is_own else {})
