"""Reads values as models write them: JSON, Python's literals, Gemma's, or a mix of those."""

import math
import re
import sys
from contextlib import suppress
from typing import Any

MAX_DEPTH = 32

_SPACE = re.compile(r"\s*")
_STRING = re.compile(
    r'<\|"\|>(?P<gemma>.*?)<\|"\|>|<escape>(?P<older>.*?)<escape>|"""(.*?)"""'
    r"""|"((?:[^"\\]|\\.)*+)"|'((?:[^'\\]|\\.)*+)'|“([^“”]*+)”""",
    re.DOTALL,
)
_ESCAPE = re.compile(r"""\\(?:u[0-9a-fA-F]{4}|U00[01][0-9a-f]{5}|x[0-9a-f]{2}|[nrtbf\\/"'])""")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
_NUMBER = re.compile(r"[-+]?(?:\d{1,400}(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?")
# Models write durations as in code: 2 * 60 * 60 + 30.
_FORMULA = re.compile(r"\d{1,12}(?: ?[*+] ?\d{1,12}){1,9}(?=\s*[,})\]])")
_CONSTANTS = {"true": True, "false": False, "null": None, "none": None}
_CONSTANT = re.compile(rf"(?:{'|'.join(_CONSTANTS)})\b", re.IGNORECASE)
_BARE_KEY = re.compile(r"[\w$][\w$. -]{0,80}")
_COLON, _COMMA = re.compile("[:：]"), re.compile("[,，]")
_CLOSERS = {"[": "]", "(": ")", "{": "}"}


class Unreadable(ValueError):
    pass


class Cursor:
    """A place in a text, which only moves forward."""

    def __init__(self, text: str, at: int = 0) -> None:
        self.text, self.at = text, at

    def peek(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.match(self.text, self._next())

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := self.peek(pattern):
            self.at = found.end()
        return found

    def sees(self, *starts: str) -> bool:
        return self.text.startswith(starts, self._next())

    def skip(self, word: str) -> bool:
        if is_there := self.sees(word):
            self.at = self._next() + len(word)
        return is_there

    def value(self, depth: int = 0) -> Any:
        if string := self.take(_STRING):
            content = string[string.lastindex or 0]
            return content if string.lastgroup else _ESCAPE.sub(_unescaped, content)
        if constant := self.take(_CONSTANT):
            return _CONSTANTS[constant[0].casefold()]
        if depth and (formula := self.take(_FORMULA)):
            return sum(math.prod(map(int, term.split("*"))) for term in formula[0].split("+"))
        if number := self.take(_NUMBER):
            return _number(number[0])
        opener = next(filter(self.skip, _CLOSERS), None)
        if opener is None or depth > MAX_DEPTH:
            raise Unreadable
        items: list[Any] = []
        # Small models forget a call's last brace, and go on to its closing tag.
        while not (self.skip(_CLOSERS[opener]) or (not depth and items and self.sees("</"))):
            if items and not self.take(_COMMA):
                raise Unreadable
            if not self.sees(_CLOSERS[opener]):
                items.append(self._pair(depth + 1) if opener == "{" else self.value(depth + 1))
        return dict(items) if opener == "{" else items

    def _pair(self, depth: int) -> tuple[str, Any]:
        key = bare[0].strip() if (bare := self.take(_BARE_KEY)) else self.value(depth)
        if not isinstance(key, str) or not self.take(_COLON):
            raise Unreadable
        return key, self.value(depth)

    def _next(self) -> int:
        space = _SPACE.match(self.text, self.at)
        return space.end() if space else self.at


def whole_value(text: str) -> Any:
    """Raises `Unreadable` unless the text is one value and no more."""
    cursor = Cursor(text := text.strip())
    value = cursor.value()
    if cursor.at < len(text):
        raise Unreadable
    return value


def _number(text: str) -> float:
    with suppress(ValueError):
        return int(text)
    if not math.isfinite(number := float(text)):
        raise Unreadable
    return number


def _unescaped(escape: re.Match[str]) -> str:
    letter, digits = escape[0][1], escape[0][2:]
    return chr(min(int(digits, 16), sys.maxunicode)) if digits else _ESCAPED.get(letter, letter)
