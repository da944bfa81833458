"""Finds where to end a message."""

import re
import unicodedata
from collections.abc import Iterator

# Best first. A break is taken only if it leaves the message at least half full.
_BREAKS = [
    re.compile(rf"(?s).*(?:{pattern})")
    for pattern in (r"\n\n", r"\n", r"[.!?] |[。！？]", r"[ \t，、；]")
]
_JOINER = "\u200d"


def utf16_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def end_of_part(text: str, start: int, room: int) -> int:
    """Where the part that begins at `start` ends, so that it takes at most `room` UTF-16 units."""
    fitting = (
        text[start : start + room].encode("utf-16-le")[: 2 * room].decode("utf-16-le", "ignore")
    )
    end = start + max(len(fitting), 1)
    if end >= len(text):
        return len(text)
    middle = start + len(fitting) // 2
    for pattern in _BREAKS:
        if match := pattern.match(text, middle, end):
            return match.end()
    return next((at for at in range(end, middle, -1) if not _is_mid_character(text, at)), end)


def cut(text: str, room: int) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = end_of_part(text, start, room)
        if (piece := text[start:end].removesuffix("\n")).strip():
            yield piece
        start = end


def _is_mid_character(text: str, at: int) -> bool:
    """Inside an accented letter, a joined emoji or a backslash escape."""
    is_modifier = unicodedata.category(text[at]) in ("Mn", "Me", "Sk")
    return is_modifier or _JOINER in text[at - 1 : at + 1] or text[at - 1] == "\\"
