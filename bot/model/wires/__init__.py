"""The request and event formats. Each is a module with the same three names."""

from collections.abc import Mapping
from typing import Any, Protocol

from bot.model.assembly import Assembly
from bot.model.prompt import Prompt
from bot.model.wires import chat, functions, responses


class Wire(Protocol):
    PATH: str

    def write(self, prompt: Prompt, origin: str, quirks: frozenset[str]) -> dict[str, Any]:
        """The request's body. The conversation comes last, so that requests share a prefix."""

    def read(self, event: dict[str, Any], into: Assembly) -> None:
        """Take in one streamed event, or a whole response."""


WIRES: Mapping[str, Wire] = {"chat": chat, "functions": functions, "responses": responses}
