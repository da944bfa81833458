"""/export and /forget."""

import asyncio
import gzip
from typing import Any

import msgspec

from bot.adapter import PlatformError
from bot.commands.linking import tell_partner
from bot.commands.registry import command
from bot.engine.command import Request
from bot.jobs import Answer
from bot.messages import File
from bot.support.i18n import N_, _
from bot.toolkit.toolbox import MAX_FILE_BYTES


@command("export", N_("Get a copy of your data"), personal=True)
async def export(request: Request, _argument: str) -> Answer | str:
    incoming, features = request.incoming, request.features
    if not await features.conversations.exports.allows(incoming.account):
        return _("Too many tries. Try again in an hour.")
    packed = await asyncio.to_thread(_pack, await features.export(request.person))
    answer = Answer(
        _("Here is all that I keep about you."), files=await request.chat.keep_files(packed)
    )
    if incoming.place.confidential:
        return answer
    try:
        await request.notices.send_privately(incoming.account, answer)
    except PlatformError:
        return _("Please send that to me in a private chat.")
    finally:
        await features.conversations.files.drop(answer.files)
    return _("I have sent it to you privately.")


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


@command(
    "forget",
    N_("Erase all your data"),
    personal=True,
    urgent=True,
    interrupts=lambda _incoming, argument: not argument,
)
async def forget(request: Request, argument: str) -> str:
    if argument:  # "/forget my address" must not erase everything.
        return _("/forget alone erases all your data. To drop one fact, use /memory.")
    await request.features.erase(request.person)
    await tell_partner(request)
    return _("I have erased your history, memories, reminders and preferences.")
