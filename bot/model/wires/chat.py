"""Chat Completions."""

from collections.abc import Callable, Iterable
from typing import Any

from bot.model.assembly import Assembly
from bot.model.errors import from_body
from bot.model.prompt import Prompt, Question, instructions, transcript
from bot.model.reasoning import joined
from bot.turns import Step

PATH = "/chat/completions"

Json = dict[str, Any]


def write(prompt: Prompt, origin: str, quirks: frozenset[str]) -> Json:
    body: Json = {"stream_options": {"include_usage": True}}
    if prompt.tools and "tools" not in quirks:
        body["tools"] = [{"type": "function", "function": tool.schema} for tool in prompt.tools]
        if not prompt.may_call:
            body["tool_choice"] = "none"
    return body | {"messages": messages(prompt, origin, quirks, _step_messages)}


def messages(
    prompt: Prompt,
    origin: str,
    quirks: frozenset[str],
    step_messages: Callable[[Step, frozenset[str]], Iterable[Json]],
) -> list[Json]:
    found = [{"role": "system", "content": instructions(prompt, quirks)}] * ("system" not in quirks)
    for entry in transcript(prompt, origin, quirks):
        found += [_user(entry)] if isinstance(entry, Question) else step_messages(entry, quirks)
    return found


def _user(question: Question) -> Json:
    if not question.pictures:
        return {"role": "user", "content": question.text}
    pictures = [{"type": "image_url", "image_url": {"url": url}} for url in question.pictures]
    return {"role": "user", "content": [{"type": "text", "text": question.text}, *pictures]}


def _step_messages(step: Step, quirks: frozenset[str]) -> Iterable[Json]:
    message: Json = {"role": "assistant", "content": step.text or None}
    if step.calls:
        message["tool_calls"] = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
            | _accepted(c.replay, quirks)
            for c in step.calls
        ]
    message |= _accepted(step.replay, quirks)
    if details := message.get("reasoning_details"):  # Older histories hold the fragments.
        message["reasoning_details"] = joined(details)
    if "missing_reasoning" in quirks and not message.get("reasoning_content"):
        message["reasoning_content"] = " "  # The least that DeepSeek and Moonshot take.
    yield message
    for call in step.calls:
        yield {"role": "tool", "tool_call_id": call.id, "content": call.result}


def _accepted(replay: Json, quirks: frozenset[str]) -> Json:
    return {name: value for name, value in replay.items() if name not in quirks}


def read(event: Json, into: Assembly) -> None:
    if usage := event.get("usage"):
        _read_usage(usage, into)
    for choice in (event.get("choices") or ())[:1]:
        if choice.get("error") or choice.get("finish_reason") in _FAILED:
            raise from_body(choice.get("error") or choice["finish_reason"])
        if delta := choice.get("delta") or choice.get("message"):
            if isinstance(content := delta.get("content"), str) and len(delta) == 1:
                into.add_text(content)  # Nearly every event is this one.
            else:
                _read_delta(delta, into)
        if reason := choice.get("finish_reason") or ("message" in choice and "stop"):
            into.finish_reason = _SAME_REASON.get(reason, reason)
            _read_usage(choice.get("usage") or {}, into)


_FAILED = ("error", "network_error", "insufficient_system_resource")
_SAME_REASON = {"sensitive": "content_filter", "model_length": "length", "max_tokens": "length"}


def _read_usage(usage: Json, into: Assembly) -> None:
    prompt, completion = int(usage.get("prompt_tokens") or 0), usage.get("completion_tokens")
    # Some servers count reasoning in the total alone.
    completion = max(int(completion or 0), int(usage.get("total_tokens") or 0) - prompt)
    if prompt + completion > 0:
        into.usage = prompt, completion


def _read_delta(delta: Json, into: Assembly) -> None:
    content = delta.get("content") or delta.get("refusal") or ""
    if isinstance(content, list):  # Typed parts, of which some are thoughts.
        content = "".join(part.get("text", "") for part in content if part.get("type") == "text")
    into.add_text(str(content))
    for name in ("reasoning_content", "reasoning"):
        if isinstance(delta.get(name), str):
            into.add_reasoning(name, delta[name])
    if details := delta.get("reasoning_details"):
        into.replay.setdefault("reasoning_details", []).extend(details)
        into.chars += len(details)
    older_form = [{"function": delta["function_call"]}] if delta.get("function_call") else []
    for call in delta.get("tool_calls") or older_form:
        function = call.get("function") or {}
        into.add_call(
            call.get("index"),
            str(call.get("id") or ""),
            str(function.get("name") or ""),
            function.get("arguments"),
            _signature(call),
        )
    into.add_signature(_signature(delta))


def _signature(holder: Json) -> Json:
    return {"extra_content": holder["extra_content"]} if holder.get("extra_content") else {}
