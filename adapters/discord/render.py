"""Markdown as Discord messages, each with whole code blocks."""

import re
from collections.abc import Iterator
from typing import Any

import pyromark

from bot.messages import Part
from bot.reply.markdown import tidy
from bot.reply.split import cut, utf16_length

MAX_UNITS = 2000


def render(markdown: str) -> list[Part]:
    messages: list[str] = []
    for piece in _pieces(tidy(markdown, strict=False)):
        if messages and utf16_length(messages[-1]) + 1 + utf16_length(piece) <= MAX_UNITS:
            messages[-1] += f"\n{piece}"
        else:
            messages.append(piece)
    return [Part(message) for message in messages]


def _pieces(markdown: str) -> Iterator[str]:
    source, done = markdown.encode(), 0
    for start, end, language, code in _code_blocks(markdown):
        yield from _prose(source[done:start].decode())
        done = end
        # Discord knows only one kind of fence, and three backticks anywhere would end it.
        code = re.sub("`(?=``)|`$", "`\u200b", code.removesuffix("\n"))
        room = MAX_UNITS - len(f"```{language}\n\n```")
        yield from (f"```{language}\n{lines}\n```" for lines in cut(code, room))
    yield from _prose(source[done:].decode())


def _prose(text: str) -> Iterator[str]:
    # Backticks that CommonMark left in prose would open a block here.
    return (
        piece.strip("\n") for piece in cut(re.sub("`(?=``)", "`\u200b", text).rstrip(), MAX_UNITS)
    )


def _code_blocks(markdown: str) -> Iterator[tuple[int, int, str, str]]:
    """Each one's byte range, language and code."""
    if "```" not in markdown and "~~~" not in markdown:
        return
    events: Any = pyromark.events_with_range(markdown)
    language: str | None = None
    lines: list[str] = []
    for event, span in events:
        match event:
            case {"Start": {"CodeBlock": {"Fenced": info}}}:
                word = re.match(r"[A-Za-z0-9_+#.-]{1,20}", info)
                language, lines = word[0] if word else "", []
            case {"Text": text} if language is not None:
                lines.append(text)
            case {"End": "CodeBlock"} if language is not None:
                yield span["start"], span["end"], language, "".join(lines)
                language = None
