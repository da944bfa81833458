"""Opens replies on whichever platform a place is on."""

import secrets

from bot.adapter import Refused
from bot.jobs import Answer
from bot.messages import Place, private_place
from bot.platforms import Platforms
from bot.reply.pace import Pacer
from bot.reply.reply import Reply
from bot.store.blobs import Files
from bot.store.connection import Store
from bot.store.ticket import Ticket
from bot.support.i18n import _


class Courier:
    def __init__(self, store: Store, platforms: Platforms, files: Files) -> None:
        self._store, self._platforms, self._files = store, platforms, files

    def reply_to(self, ticket: Ticket) -> Reply:
        incoming = ticket.job.incoming
        reply = self._open(ticket.progress.thread or incoming.place, incoming.event, ticket)
        if ticket.progress.sent is None:
            reply.take_over(incoming.placeholder)
        return reply

    async def send_privately(self, account: str, answer: Answer) -> None:
        """At once, for a caller who must know if it fails."""
        await self._open(private_place(account), secrets.token_hex(8)).deliver(answer)

    def _open(self, place: Place, key: str, ticket: Ticket | None = None) -> Reply:
        if not (adapter := self._platforms.get(place.platform)):
            raise Refused(_("that platform is not set up"))
        return Reply(adapter, Pacer(self._store, adapter), self._files, place, key, ticket)
