"""One message in the hands of a worker: what a command or a conversation gets to work with."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from bot.features.catalogue import Features
from bot.features.people import Standing
from bot.features.person import Person
from bot.messages import EPHEMERAL, Incoming
from bot.reply.preview import Preview
from bot.reply.reply import Reply
from bot.store.ticket import Change, HistoryChange, Ticket
from bot.support.deadline import deadline
from bot.support.settings import Settings
from bot.toolkit.context import ToolContext
from bot.toolkit.tool import Tool
from bot.turns import Turn, decode_turn

if TYPE_CHECKING:
    from bot.app import App


class Problem(Exception):
    """Ends a request. The message, in Markdown, is its answer."""


@dataclass
class Request:
    app: App
    incoming: Incoming
    standing: Standing
    ticket: Ticket
    reply: Reply
    preview: Preview
    change: Change = field(default_factory=Change)
    """Written together with the answer."""
    afterwards: Callable[[], None] | None = None
    """Called once the answer has been delivered."""
    outcome: str = "answered"

    @property
    def person(self) -> Person:
        return self.standing.person

    @property
    def may_see_details(self) -> bool:
        return self.standing.is_admin and self.incoming.place.confidential

    @property
    def public_conversation(self) -> str:
        return self.incoming.conversation.removesuffix(EPHEMERAL)

    @cached_property
    def history(self) -> list[Turn]:
        return list(map(decode_turn, self.ticket.history))

    @cached_property
    def tools(self) -> dict[str, Tool]:
        return self.app.toolbox.offered(
            is_admin=self.standing.is_admin, is_private=self.incoming.place.private
        )

    def tool_context(self, **fields: Any) -> ToolContext:
        return self.app.tool_context(self.standing, self.incoming, **fields)

    def change_history(self, **fields: Any) -> None:
        self.change.history = HistoryChange(self.person.id, self.app.retention_seconds, **fields)

    @asynccontextmanager
    async def interruptible(self) -> AsyncIterator[None]:
        """Raises `TimeoutError` on /stop, or when the turn's time is up."""
        if self.ticket.stopped:
            raise TimeoutError
        async with deadline(self.app.settings.turn_seconds) as limit:
            self.ticket.on_stop = limit.expire
            try:
                yield
            finally:
                self.ticket.on_stop = None

    async def reserve(self, estimate: int) -> Callable[[int], None]:
        return await self.features.usage.reserve(self.standing, estimate)

    def replace_pressed(self) -> None:
        self.reply.take_over(self.incoming.pressed)

    @property
    def features(self) -> Features:
        return self.app.features

    @property
    def settings(self) -> Settings:
        return self.app.settings
