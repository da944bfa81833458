"""/export and /forget."""

import asyncio
import gzip
import json
from typing import Any

import msgspec

from bot.adapter import PlatformError
from bot.commands.linking import unlink
from bot.commands.registry import command
from bot.core.request import Request
from bot.messages import Answer, File
from bot.store import history, links
from bot.store.throttle import Throttle
from bot.support.i18n import N_, _
from bot.toolkit.toolbox import MAX_FILE_BYTES
from bot.turns import decode_turn

EXPORTS_PER_HOUR = 10


def _owners(request: Request) -> list[str]:
    """A linked second account also owns what it had before. The first never sees that."""
    return list(dict.fromkeys([request.person.id, request.incoming.account]))


@command("export", N_("Get a copy of your data"), personal=True)
async def export(request: Request, _argument: str) -> Answer | str:
    app, incoming, joined = request.app, request.incoming, request.person.link
    if not await Throttle(
        app.store, f"export:{incoming.account}", most=EXPORTS_PER_HOUR, seconds=3600
    ).allows():
        return _("Too many tries. Try again in an hour.")
    data = {
        "account": incoming.account,
        "linked_to": joined.partner if joined else None,
        "tokens_today": request.standing.spent,
        "reminders": await app.reminders.of(request.person, incoming.account),
        "data": {owner: await _collect(request, owner) for owner in _owners(request)},
    }
    answer = Answer(
        _("Here is all that I keep about you."), files=await asyncio.to_thread(_pack, data)
    )
    if incoming.place.confidential:
        return answer
    try:
        await app.deliver_privately(incoming.account, answer)
    except PlatformError:
        return _("Please send that to me in a private chat.")
    return _("I have sent it to you privately.")


async def _collect(request: Request, owner: str) -> dict[str, Any]:
    store = request.app.store
    conversations = {
        name: list(map(decode_turn, await history.read(store, name)))
        for name in await history.conversations_of(store, owner)
    }
    pictures = [
        name for turns in conversations.values() for turn in turns for name in turn.pictures
    ]
    set_aside = await store.call("LRANGE", f"errand:set-aside:{owner}", 0, -1)
    return {
        "preferences_and_memories": await store.call("HGETALL", f"errand:person:{owner}"),
        "conversations": {name: turns for name, turns in conversations.items() if turns},
        "pictures": await request.app.media.get(pictures),
        "messages_set_aside": [json.loads(message)["text"] for message in set_aside],
    }


def _pack(data: dict[str, Any]) -> tuple[File, ...]:
    """One JSON file. If that is too large to send, it is compressed, and cut up if need be."""
    content = msgspec.json.format(msgspec.json.encode(data), indent=1)
    if len(content) <= MAX_FILE_BYTES:
        return (File("errand-export.json", content),)
    content = gzip.compress(content, compresslevel=6)
    pieces = [content[at : at + MAX_FILE_BYTES] for at in range(0, len(content), MAX_FILE_BYTES)]
    endings = [""] if len(pieces) == 1 else [f".{number + 1:03}" for number in range(len(pieces))]
    return tuple(
        File(f"errand-export.json.gz{end}", piece)
        for end, piece in zip(endings, pieces, strict=True)
    )


@command("forget", N_("Erase all your data"), personal=True, interrupts=True)
async def forget(request: Request, argument: str) -> str:
    app, incoming = request.app, request.incoming
    if argument:  # "/forget my address" must not erase everything.
        return _("/forget alone erases all your data. To drop one fact, use /memory.")
    for reminder in await app.reminders.of(request.person, incoming.account):
        await app.reminders.cancel(reminder.origin.account, reminder.id)
    for owner in _owners(request):
        for conversation in {
            incoming.conversation,
            *await history.conversations_of(app.store, owner),
        }:
            await history.erase(
                app.store, conversation, with_queue=conversation != incoming.conversation
            )
            await app.store.call("DEL", f"errand:awaiting-zone:{conversation}")
        await app.media.erase(owner)
        await app.store.call(
            "DEL", *(f"errand:{kind}:{owner}" for kind in ("person", "places", "set-aside"))
        )
    await links.withdraw(app.store, incoming.account)
    if request.person.link:
        await unlink(request, "")
    return _("I have erased your history, memories, reminders and preferences.")
