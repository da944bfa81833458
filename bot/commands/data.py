"""/export and /forget."""

import asyncio
import gzip
import hashlib
from functools import partial
from typing import Any

import msgspec

from bot.adapter import PlatformError
from bot.commands.registry import command
from bot.engine.command import Request
from bot.jobs import Answer
from bot.messages import Button, File, Incoming
from bot.support.i18n import N_, _
from bot.support.text import fold
from bot.toolkit.toolbox import MAX_FILE_BYTES

_YES, _NO = ("yes", "是", "是的", "确认"), ("no", "否", "不", "取消")


@command("export", N_("Get a copy of your data"), personal=True, outlasts_access=True)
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


def _tag(account: str) -> str:
    """On a button, so that in a group it works only for the member who asked."""
    return hashlib.sha256(account.encode()).hexdigest()[:8]


def _answers(incoming: Incoming, argument: str, words: tuple[str, ...]) -> bool:
    return fold(argument).rstrip(".!。").removesuffix(_tag(incoming.account)).strip() in words


@command(
    "forget",
    N_("Erase all your data"),
    N_("action"),
    personal=True,
    urgent=True,
    outlasts_access=True,
    interrupts=partial(_answers, words=_YES),
)
async def forget(request: Request, argument: str) -> Answer | str:
    incoming = request.incoming
    if _answers(incoming, argument, _YES):
        await _erase(request)
        request.replace_pressed()
        return _("I have erased your history, memories, reminders and preferences.")
    if _answers(incoming, argument, _NO):
        request.replace_pressed()
        return _("I have erased nothing.")
    question = _(
        "Erase all that I keep about you, in every chat? Your histories, pictures, memories, "
        "reminders, preferences and any account link would go for good. "
        "To go ahead, press the button or send /forget yes.\n\n"
        "To clear only this conversation, use /new. To drop one fact, use /memory."
    )
    tag = _tag(incoming.account)
    buttons = (
        Button(_("Erase everything"), f"/forget yes {tag}"),
        Button(_("Keep it"), f"/forget no {tag}"),
    )
    return Answer(question, buttons)


async def _erase(request: Request) -> None:
    person, inbox = request.person, request.features.conversations.inbox
    dropped = [one for owner in person.owners for one in await inbox.unfinished(owner)]
    await request.features.erase(person)
    for incoming in dropped:  # Their half answers go too.
        await request.notices.reply(incoming, "")
    if person.link:
        words = N_("`{id}` has erased the data that you shared, and is no longer linked to you.")
        await request.notices.tell(person.link.partner, lambda: Answer(_(words, id=person.account)))
