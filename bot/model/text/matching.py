"""Matches a call, as a model wrote it, to an offered tool and to the types of its arguments."""

import re
import unicodedata
from collections.abc import Mapping
from difflib import SequenceMatcher
from typing import Any

from bot.model.text.forms import Untyped
from bot.model.text.values import Unreadable, whole_value

Schema = Mapping[str, Any]

_DECORATION = re.compile(r"^(?:functions?|tools?|default_api)[.:/]|(?:<\||\(|:\d).*", re.DOTALL)
_FILLERS = {"current", "tool", "function", "api", "info", "data", "the"}
_KINDS = {
    str: {"string"},
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"integer", "number"},
    list: {"array"},
    dict: {"object"},
    type(None): {"null"},
}


def resolve(
    name: str, tools: Mapping[str, Schema], arguments: Mapping[str, Any] | None = None
) -> str | None:
    """The one tool that a name can mean. `get_x` is a letter from `set_x`, so words decide."""
    if name in tools:
        return name
    words = _words(_DECORATION.sub("", name[:200].strip()))
    same = [tool for tool in tools if "".join(words) in _spellings(tool)]
    meant = [word for word in words if word not in _FILLERS]
    if not same and meant and meant != ["get"]:
        same = [
            tool
            for tool, schema in tools.items()
            if all(any(_is_slip(word, known) for known in _words(tool)) for word in meant)
            and (arguments is None or set(arguments) <= set(schema.get("properties", ())))
        ]
    return same[0] if len(same) == 1 else None


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return re.findall(r"[^\W_]+", spaced.casefold())


def _spellings(tool: str) -> tuple[str, str]:
    """Some servers double a name as they stream it."""
    joined = "".join(_words(tool))
    return joined, joined * 2


def _is_slip(word: str, known: str) -> bool:
    if word.removesuffix("s") == known.removesuffix("s"):
        return True
    is_comparable = len(known) > 4 and word[0] == known[0] and (word + known).isalpha()
    return is_comparable and SequenceMatcher(None, word, known).ratio() > 0.82


def fits(arguments: Mapping[str, Any], schema: Schema) -> bool:
    return set(schema.get("required", ())) <= set(arguments) <= set(schema.get("properties", ()))


def typed(arguments: Mapping[str, Any], schema: Schema) -> dict[str, Any]:
    properties = schema.get("properties", {})
    spelled = {"".join(_words(key)): key for key in properties if key not in arguments}
    named = {
        key if key in properties else spelled.get("".join(_words(key)), key): value
        for key, value in arguments.items()
    }
    return {key: _typed(value, _types(properties.get(key))) for key, value in named.items()}


def _typed(value: Any, types: set[str]) -> Any:
    if types == {"string"} and type(value) is int:
        return str(value)
    if not isinstance(value, str):
        return value
    is_open = isinstance(value, Untyped) and types != {"string"}
    if is_open or (types and "string" not in types):
        try:
            read = whole_value(value)
        except Unreadable:
            return str(value)
        if not types or read is None or _KINDS[type(read)] & types:
            return read
    return str(value)


def _types(schema: object) -> set[str]:
    if not isinstance(schema, dict):
        return set()
    named = schema.get("type") or []
    types = {named} if isinstance(named, str) else set(map(str, named))
    choices = [*schema.get("anyOf", ()), *schema.get("oneOf", ())]
    if not all(among := list(map(_types, choices))):
        return set()
    if not types and any(isinstance(choice, str) for choice in schema.get("enum", ())):
        return {"string"}
    return types.union(*among)
