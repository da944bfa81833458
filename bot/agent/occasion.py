"""One job in the agent's hands."""

from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from bot.agent.agent import Agent
from bot.features.people import Standing
from bot.jobs import StoredFile
from bot.messages import File, Incoming
from bot.model.model import Settle
from bot.reply.preview import Preview
from bot.reply.reply import Reply
from bot.store.history import Change, decode_turns
from bot.store.ticket import Ticket
from bot.support.deadline import deadline
from bot.toolkit.context import ToolContext
from bot.toolkit.tool import Tool
from bot.turns import Turn


@dataclass
class Occasion:
    agent: Agent
    ticket: Ticket
    standing: Standing
    reply: Reply
    preview: Preview
    afterwards: Callable[[], None] | None = None
    """Called once the answer is on its way."""

    @property
    def incoming(self) -> Incoming:
        return self.ticket.job.incoming

    @property
    def may_see_details(self) -> bool:
        return self.standing.is_admin and self.incoming.place.confidential

    @cached_property
    def history(self) -> list[Turn]:
        return decode_turns(self.ticket.history)

    @cached_property
    def change(self) -> Change:
        """Written together with the answer."""
        histories = self.agent.features.conversations.histories
        return histories.change(self.standing.person.id, self.ticket.job.conversation)

    @cached_property
    def tools(self) -> dict[str, Tool]:
        return self.agent.toolbox.offered(
            is_admin=self.standing.is_admin, is_private=self.incoming.place.private
        )

    def tool_context(self, **fields: Any) -> ToolContext:
        scheduled = self.ticket.job.trigger is not None
        return self.agent.tool_context(self.standing, self.incoming, scheduled=scheduled, **fields)

    async def keep_files(self, files: Iterable[File]) -> tuple[StoredFile, ...]:
        shelf = self.agent.features.conversations.files
        return await shelf.keep(self.standing.person.id, self.incoming.event, files)

    async def reserve(self, estimate: int) -> Settle:
        return await self.agent.features.usage.reserve(self.standing, estimate)

    @asynccontextmanager
    async def interruptible(self) -> AsyncIterator[None]:
        """Raises `TimeoutError` on /stop, or when the turn's time is up."""
        if self.ticket.progress.stop:
            raise TimeoutError
        async with deadline(self.agent.settings.turn_seconds) as limit:
            self.ticket.on_stop = limit.expire
            try:
                yield
            finally:
                self.ticket.on_stop = None
