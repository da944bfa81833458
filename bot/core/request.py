"""One message in the hands of a worker: what a command or a conversation gets to work with."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from bot.messages import EPHEMERAL, Incoming
from bot.reply.preview import Preview
from bot.reply.reply import Reply
from bot.store import usage
from bot.store.access import Standing
from bot.store.people import Person
from bot.store.ticket import Change, HistoryChange, Ticket
from bot.support.deadline import deadline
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
        app = self.app
        return ToolContext(app.settings, app.http, app.cache, self.person, self.incoming, **fields)

    def change_history(self, **fields: Any) -> None:
        self.change.history = HistoryChange(self.person.id, self.app.retention_seconds, **fields)

    def bill(self, tokens: int) -> usage.Bill:
        """Linked accounts are both charged, so that each shows what the two have spent."""
        payers = [self.incoming.account, usage.EVERYONE]
        payers += [self.person.link.partner] if self.person.link else []
        payers += [] if self.standing.is_admin else [usage.NON_ADMINS]
        return usage.Bill(usage.today(self.app.settings.timezone), payers, tokens)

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

    async def reserve(self, _estimate: int) -> Callable[[int], None]:
        return lambda tokens: self.app.background.start(
            usage.charge(self.app.store, self.bill(tokens))
        )
