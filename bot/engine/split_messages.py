"""Joins what the user sent as one and the client cut up: a long paste, or an album."""

import asyncio
import time

import msgspec

from bot.messages import Incoming
from bot.store.ticket import Ticket

MAX_PARTS = 40
PASTE_SECONDS, ALBUM_SECONDS = 1.5, 0.8
CHECK_SECONDS = 0.1


def may_be_split(ticket: Ticket) -> bool:
    """Only such a message waits for a further part."""
    return bool(ticket.job.incoming.cut_short or ticket.job.incoming.album)


async def join_parts(ticket: Ticket) -> None:
    if not ticket.progress.taken:
        await ticket.save(taken=await _count_parts(ticket))
    parts = [job.incoming for job in await ticket.queued(ticket.progress.taken)]
    ticket.job = msgspec.structs.replace(ticket.job, incoming=_joined(parts))


async def _count_parts(ticket: Ticket) -> int:
    parts, grew_at = [ticket.job.incoming], time.monotonic()
    while True:
        waiting = (await ticket.queued(MAX_PARTS))[len(parts) :]
        while waiting and not waiting[0].trigger and _continues(parts[-1], waiting[0].incoming):
            parts.append(waiting.pop(0).incoming)
            grew_at = time.monotonic()
        patience = ALBUM_SECONDS if parts[-1].album else PASTE_SECONDS * parts[-1].cut_short
        if waiting or time.monotonic() - grew_at >= patience:
            return len(parts)
        await asyncio.sleep(CHECK_SECONDS)


def _continues(last: Incoming, following: Incoming) -> bool:
    if last.album:
        return following.album == last.album
    is_plain = not (following.edited or following.pressed or following.album)
    is_soon = following.account == last.account and following.sent_at - last.sent_at <= 5
    return last.cut_short and is_plain and is_soon and not following.text.startswith("/")


def _joined(parts: list[Incoming]) -> Incoming:
    return msgspec.structs.replace(
        parts[0],
        text="\n".join(part.text for part in parts if part.text),
        quote="\n".join(dict.fromkeys(part.quote for part in parts if part.quote)),
        attachments=tuple(dict.fromkeys(one for part in parts for one in part.attachments)),
    )
