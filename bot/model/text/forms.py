"""The forms in which model families write calls.

They differ mostly in the tags around a call, so those are skipped in any order. What is left is
an object, a Python call, or a name and its arguments.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from bot.model.text.values import Cursor, Unreadable, whole_value

_PREFIX = r"(?:\w{1,12}:|｜DSML｜)?"
_FUNCTION_TAG = rf"<{_PREFIX}(?:function|invoke)(?:=| name=)"
# Tags that have no use but to frame a call.
MARK = (
    rf"</?{_PREFIX}(?i:tool_?calls?|function_calls?|tool_use)(?::\w+)?>|\[TOOL_CALLS\]"
    r"|<[|｜](?:tool[_▁]call|tools_|function_call|python_(?:tag|start|end)|(?:START|END)_ACTION)"
    r"[\w▁]{0,20}[|｜]?>|<tool_call\|>|<(?:start|end)_function_call>|\[(?:END_)?TOOL_REQUEST\]"
    r"|functools(?=\[)"
)
_HARMONY = r"(?:<\|start\|>assistant ?)?(?:<\|channel\|>\w+ ?(?=to=)|(?=to=functions\.))"
OPENER = rf"{MARK}|{_FUNCTION_TAG}|{_HARMONY}to="
FENCE = r"```(?i:json|xml|python|tool_\w+)?(?=[\s{\[<]|\Z)"
NAME = r"[^\W\d][\w.-]{0,99}"

_MARK = re.compile(MARK)
_FENCE = re.compile(FENCE)
_PADDING = re.compile(
    rf"</?(?:code|tools)>|</{_PREFIX}(?:function|invoke)>|<[|｜][\w▁/]{{1,30}}[|｜]>(?<!<\|start\|>)"
    r"(?<!<\|channel\|>)|<\|tool_response>|</s>|[;,}]|Action:(?=\s*```)"
)
_TAGGED = re.compile(rf"""{_FUNCTION_TAG}["']?(?P<name>[^"'<>\s{{]{{1,100}})["']?>?""")
_ADDRESSED = re.compile(rf"{_HARMONY}to=(?P<name>{NAME})[^{{}}\n]{{0,80}}")
_NAMED = re.compile(
    rf"(?:function<｜tool▁sep｜>|call:|Action: *)?(?P<name>{NAME})(?::\d+)?(?:\[CALL_ID\]\w*)?"
    r"(?:\s*(?:\[ARGS\]|<｜tool▁sep｜>|<\|tool_call_argument_begin\|>|```json|Action Input:))?"
    r"(?=\s*(?:\{|<arg_key>|</tool_call>))"
)
_PARAMETER = re.compile(
    rf"""<{_PREFIX}param(?:eter)?(?:=| name=)["']?(?P<key>[^"'<>]{{1,100}})[^<>]{{0,40}}>"""
    r"|<arg_key>(?P<glm>[^<]{1,100})</arg_key>\s*<arg_value>"
)
_PARAMETER_END = re.compile(
    rf"</{_PREFIX}(?:param(?:eter)?|arg_value)>|(?=<parameter=|</function>|</tool_call>)"
)
_PYTHON = re.compile(rf"(?P<list>\[\s*)?(?P<print>print\()?(?P<name>{NAME})\(")
_STRAY = re.compile(r"[)>](?=</function>)")  # Llama misplaces these.
_KEYWORD = re.compile(r"([\w-]{1,100})\s*=")

_NAME_KEYS = ("name", "tool_name", "tool", "function", "function_name", "action")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "params", "input", "action_input")
_WRAPPER_KEYS = ("tool_calls", "tool_call", "function_call", "function")


class Untyped(str):
    """A value between tags, of which only the tool's schema can tell the type."""


@dataclass
class Written:
    name: str
    arguments: dict[str, Any] | None
    """None if they cannot be read."""
    positional: list[Any] = field(default_factory=list)
    source: str = ""


@dataclass
class Run:
    """Calls that follow each other with only framing between them."""

    start: int
    end: int
    calls: list[Written] = field(default_factory=list)
    is_marked: bool = False
    is_fenced: bool = False
    is_broken: bool = False
    """What stands after its end began as a call, and cannot be read."""


def read_run(cursor: Cursor) -> Run:
    run = Run(cursor.at, cursor.at)
    fences = 0
    while True:
        start = cursor.at
        if cursor.take(_MARK):
            run.is_marked = True
        elif (fences % 2 or not run.calls or _fences_a_call(cursor)) and cursor.take(_FENCE):
            run.is_fenced |= not (run.calls or run.is_marked)
            fences += 1
        elif not cursor.take(_PADDING):
            run.is_marked |= bool(cursor.peek(_TAGGED) or cursor.peek(_ADDRESSED))
            try:
                calls = _calls(cursor)
            except Unreadable:
                run.is_broken = True
                return run
            if not calls:
                return run
            for call in calls:
                call.source = call.source or cursor.text[start : cursor.at]
            fences += "```json" in calls[0].source.partition("{")[0]
            run.calls += calls
        run.end = cursor.at


def _fences_a_call(cursor: Cursor) -> bool:
    ahead = Cursor(cursor.text, cursor.at)
    return bool(ahead.take(_FENCE) and (ahead.sees("{", "[", "<") or ahead.peek(_PYTHON)))


def _calls(cursor: Cursor) -> list[Written]:
    if head := cursor.take(_TAGGED) or cursor.take(_ADDRESSED) or cursor.take(_NAMED):
        return [Written(head["name"], _arguments(cursor))]
    if head := cursor.take(_PYTHON):
        calls = [_python_call(cursor, head)]
        while head["list"] and not cursor.skip("]"):
            if following := cursor.take(_PYTHON):
                calls.append(_python_call(cursor, following))
            elif not cursor.skip(","):
                raise Unreadable
        return calls
    if cursor.sees("{{"):  # Copied from a chat template that forgot to undo its escapes.
        cursor.skip("{")
    return _from_value(cursor.value()) if cursor.sees("{", "[") else []


def _arguments(cursor: Cursor) -> dict[str, Any]:
    if cursor.skip("(") or cursor.sees("{"):
        if not isinstance(whole := cursor.value(), dict):
            raise Unreadable
        cursor.take(_STRAY)
        return whole
    arguments = {}
    while tag := cursor.take(_PARAMETER):
        if not (end := _PARAMETER_END.search(cursor.text, cursor.at)):
            cursor.at = len(cursor.text)
            raise Unreadable
        value = re.sub(r"\A\r?\n|\r?\n\Z", "", cursor.text[cursor.at : end.start()])
        arguments[(tag["key"] or tag["glm"]).strip()] = Untyped(value)
        cursor.at = end.end()
    if not cursor.sees("</"):  # More arguments may have been cut off.
        raise Unreadable
    return arguments


def _python_call(cursor: Cursor, head: re.Match[str]) -> Written:
    arguments, positional = {}, []
    while not cursor.skip(")"):
        if keyword := cursor.take(_KEYWORD):
            arguments[keyword[1]] = cursor.value(1)
        else:
            positional.append(cursor.value(1))
        if not (cursor.skip(",") or cursor.sees(")")):
            raise Unreadable
    source = cursor.text[head.start("name") : cursor.at]
    if head["print"]:
        cursor.skip(")")
    return Written(head["name"], arguments, positional, source)


def _from_value(value: Any) -> list[Written]:
    if isinstance(value, list):
        found = list(map(_from_value, value))
        return [call for calls in found for call in calls] if all(found) else []
    if not isinstance(value, dict) or {"description", "parameters"} <= value.keys():
        return []  # The latter is a tool's definition.
    for key in _WRAPPER_KEYS:
        if isinstance(value.get(key), dict | list):
            return _from_value(value[key])
    name_key = next((key for key in _NAME_KEYS if isinstance(value.get(key), str)), None)
    if name_key is None:
        pairs = [Written(name, given) for name, given in value.items() if isinstance(given, dict)]
        return pairs if len(value) == 1 else []
    beside = {k: v for k, v in value.items() if k != name_key and (k, v) != ("type", "function")}
    arguments = next((value[key] for key in _ARGUMENT_KEYS if key in value), beside) or {}
    if isinstance(arguments, str):
        with suppress(Unreadable):
            arguments = whole_value(arguments)
    if isinstance(arguments, dict):
        return [Written(value[name_key], arguments)]
    return [Written(value[name_key], {}, arguments if isinstance(arguments, list) else [arguments])]
