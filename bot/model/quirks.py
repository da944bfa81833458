"""Learns from a refusal what to leave out. A quirk names something that a server will not take."""

import re
from collections.abc import Mapping
from typing import Any

from bot.model.errors import Failure, ModelError
from bot.model.prompt import Prompt

# Leaving out any of these changes nothing that the answer depends on.
_OPTIONAL = ("stream_options", "include", "tool_choice", "function_call", "stream")
_REPLAYED = ("reasoning_content", "reasoning_details", "reasoning", "extra_content")
_OTHER_NAME = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}

_REFUSES = (
    r"not.{0,12}support|unsupported|unrecognized|unknown|not (permitted|allowed|enabled|available)"
    r"|no endpoints|requires --|only supported|不支持"
)
_ABOUT_ONE_TOOL = (
    r"schema|propert(y|ies)\b(?! .(tool|function)s)|parameters|(one|any|all)_?of|\$ref|\bitems\b"
    r"|keyword|(tools|functions|declarations)[\[./]\d|(tool|function).name|grammar"
    r"|too many|more than \d|(at most|maximum of|up to) \d"
)


def shape(
    body: dict[str, Any], options: Mapping[str, Any], quirks: frozenset[str], api: str
) -> dict[str, Any]:
    """Add the operator's options to a body, and take out what the server has refused."""
    shaped: dict[str, Any] = {"stream": True}
    for name, value in options.items():
        if api == "responses" and name in _OTHER_NAME:
            name = "max_output_tokens"
        elif api == "responses" and name == "reasoning_effort":
            name, value = "reasoning", {"effort": value}
        shaped[_OTHER_NAME.get(name, name) if name in quirks else name] = value
    shaped |= {name: value for name, value in body.items() if name not in shaped}
    refused = quirks | {"stream_options"} if "stream" in quirks or not shaped["stream"] else quirks
    return {name: value for name, value in shaped.items() if name not in refused}


def with_cache_marks(body: dict[str, Any]) -> dict[str, Any]:
    """Claude caches a prompt only up to such marks: here the instructions, and all of it."""
    messages = list(body["messages"])
    for at in {0, len(messages) - 1}:
        content = messages[at]["content"]
        first, *rest = [{"type": "text", "text": content}] if isinstance(content, str) else content
        marked = first | {"cache_control": {"type": "ephemeral"}}
        messages[at] = messages[at] | {"content": [marked, *rest]}
    return body | {"messages": messages}


def is_about_request(error: ModelError) -> bool:
    return error.kind in (Failure.REJECTED, Failure.NO_MODEL) or error.status in (500, 501)


def may_be_about_tools(error: ModelError) -> bool:
    words = r"tool(?!_call|_use_failed)|function|schema|grammar|(one|any)_?of|工具|函数"
    return is_about_request(error) and bool(re.search(words, error.detail, re.IGNORECASE))


def diagnose(
    error: ModelError,
    prompt: Prompt,
    body: dict[str, Any],
    options: Mapping[str, Any],
    quirks: frozenset[str],
) -> str | None:
    """A quirk that is not yet known and would explain the refusal."""
    if not is_about_request(error):
        return None

    def says(pattern: str) -> bool:
        return bool(re.search(pattern, error.detail, re.IGNORECASE))

    def named(name: str) -> bool:
        return says(rf"(?<![a-z_]){re.escape(name)}(?![a-z_])")

    steps = [step for turn in prompt.turns for step in turn.steps]
    replayed = {name for step in steps for name in step.replay}
    replayed |= {name for step in steps for call in step.calls for name in call.replay}
    wants_replay = says(r"reasoning_content|thought.?signature") and says(
        "missing|must be|required"
    )
    sent = [*options, *_OTHER_NAME, "max_output_tokens", *_OPTIONAL]
    suspects = {
        "pictures": bool(prompt.pictures)
        and says("image|vision|multi.?modal|图片|content.{0,30}string"),
        "chat": "messages" in body and says("/responses"),
        "missing_reasoning": wants_replay and says("reasoning_content"),
        "foreign_calls": wants_replay,
        "encrypted_content": "items" in replayed and says("encrypted|type 'reasoning'"),
        **{name: name in replayed and named(name) and not wants_replay for name in _REPLAYED},
        **{name: name in body and named(name) for name in sent},
        "system": says(
            r"(system|developer).{0,30}(role|message|instruction|prompt)|role.{0,40}system"
        )
        and says(_REFUSES),
        "cache_control": "cache_control" in str(body.get("messages", [])[-1:])
        and says("cach(e|ing)|content"),
        "tools": bool(prompt.tools)
        and says("tool|function|工具|函数")
        and says(_REFUSES)
        and not says(_ABOUT_ONE_TOOL)
        and not any(named(tool.name) for tool in prompt.tools),
    }
    return next((name for name, fits in suspects.items() if fits and name not in quirks), None)
