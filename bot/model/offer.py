"""Offers tools in a form that a server takes, and finds the one that it will not take."""

import hashlib
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bot.model import schemas
from bot.model.errors import ModelError
from bot.model.prompt import Offered

USUAL_MOST_TOOLS = 128

_INDEX = re.compile(r"(?:function_?declarations|tools|functions)[\[./](\d+)", re.IGNORECASE)
_TOO_MANY = re.compile(
    r"too many (?:tools|functions)|number of (?:tools|functions|items)|array too long|数量"
    r"|(?:at most|more than|maximum(?: of)?|up to) \d+ (?:tools|function|items)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Shown:
    """A tool as one server sees it."""

    name: str
    schema: dict[str, Any]
    size: int
    real_name: str


@dataclass(frozen=True)
class Terms:
    """What a server asks of tools, beyond what all do."""

    is_plain: bool = False
    most: int | None = None
    withdrawn: frozenset[str] = frozenset()

    def show(self, tools: Sequence[Offered]) -> list[Shown]:
        kept = [tool for tool in tools if tool.name not in self.withdrawn]
        return list(map(self._shown, kept[: self.most]))

    def _shown(self, tool: Offered) -> Shown:
        name = re.sub(r"\W" if self.is_plain else r"[^\w-]", "_", tool.name, flags=re.ASCII)
        if name != tool.name or not re.fullmatch(r"[A-Za-z].{0,63}", name):
            ending = hashlib.sha256(tool.name.encode()).hexdigest()[:4]  # Keeps names apart.
            name = f"{'' if name[:1].isalpha() else 'tool_'}{name}"[:58] + f"_{ending}"
        parameters = schemas.valid(tool.schema.get("parameters") or {})
        schema: dict[str, Any] = tool.schema | {"name": name, "parameters": parameters}
        if self.is_plain:
            description = (schema.get("description") or name)[:1024]
            schema |= {"description": description, "parameters": schemas.plain(parameters)}
        return Shown(name, schema, tool.size, tool.name)


_TEXT = {"type": "object", "properties": {"text": {"type": "string"}}}
_SIMPLEST = Shown("echo", {"name": "echo", "description": "Echo.", "parameters": _TEXT}, 150, "")


async def stricter(
    terms: Terms,
    tools: Sequence[Offered],
    error: ModelError,
    refuses: Callable[[list[Shown]], Awaitable[bool]],
) -> Terms | None:
    """Terms that may get past a refusal, or None if the server takes no tool at all.

    Raises the error if the tools are not its cause.
    """
    shown = terms.show(tools)
    blamed = _blamed(shown, error.detail)
    if not blamed and _TOO_MANY.search(error.detail):
        numbers = map(int, re.findall(r"\b\d{1,4}\b", error.detail))
        most = max((n for n in numbers if 0 < n < len(shown)), default=USUAL_MOST_TOOLS)
        if most < len(shown):
            return replace(terms, most=most)
    if (plain := replace(terms, is_plain=True)).show(tools) != shown:
        return plain
    if not blamed and not await refuses(shown):
        raise error
    # A server that takes no tools may blame the first that it sees.
    if blamed in (None, shown[0]) and await refuses([_SIMPLEST]):
        return None
    blamed = blamed or await _search(shown, refuses)
    if blamed:
        return replace(terms, withdrawn=terms.withdrawn | {blamed.real_name})
    # No one tool is at fault, so their number is.
    most = USUAL_MOST_TOOLS if len(shown) > USUAL_MOST_TOOLS else len(shown) // 2
    return replace(terms, most=max(most, 1))


def _blamed(shown: list[Shown], detail: str) -> Shown | None:
    quoted = set(
        re.findall(r"""(?:function|tool)(?: name)?:? ['"`]?([\w-]+)""", detail, re.IGNORECASE)
    )
    named = [tool for tool in shown if tool.name in quoted]
    if named:
        return named[0]
    # Gemini puts all functions in `tools[0]`, so the inner index is the one that counts.
    indexes = _INDEX.findall(detail.partition("parameters")[0])
    return shown[int(indexes[-1])] if indexes and int(indexes[-1]) < len(shown) else None


async def _search(
    suspects: list[Shown], refuses: Callable[[list[Shown]], Awaitable[bool]]
) -> Shown | None:
    while half := len(suspects) // 2:
        suspects = suspects[:half] if await refuses(suspects[:half]) else suspects[half:]
    return suspects[0] if await refuses(suspects) else None
