"""Turns pictures, voice notes and documents into what a model can be given."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path, PurePath

import aiohttp
import anyio

from bot.adapter import PlatformError, Refused
from bot.agent.occasion import Occasion
from bot.jobs import Problem
from bot.media import documents, pictures
from bot.media.errors import Unreadable
from bot.messages import Attachment
from bot.model.errors import Failure, ModelError
from bot.support.fairness import FairPool
from bot.support.i18n import _
from bot.support.isolate import TooHeavy, isolated
from bot.support.scratch import scratch_file
from bot.support.text import escape, one_line

MAX_ATTACHMENTS = 10
MAX_BYTES = 20 * 2**20  # The most that Telegram lets a bot download.
PARSE_SECONDS = 20
DOWNLOAD_PAUSES = (0.5, 2, 5)

_file_slots = FairPool(32, each=2)


@dataclass
class Read:
    pictures: list[str] = field(default_factory=list)
    documents: list[str] = field(default_factory=list)
    speech: list[str] = field(default_factory=list)
    others_speech: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


async def read_all(occasion: Occasion, room_bytes: int) -> Read:
    """One file that cannot be read is named in a notice. If none can be, that is the answer."""
    read, attached = Read(), occasion.incoming.attachments
    if len(attached) > MAX_ATTACHMENTS:
        read.notices.append(_("I read only the first {most} files.", most=MAX_ATTACHMENTS))
    attached = attached[:MAX_ATTACHMENTS]
    share = room_bytes // max(sum(one.kind == "document" for one in attached), 1)
    failures = []
    for attachment in attached:
        try:
            await _read_one(occasion, attachment, share, read)
        except (Unreadable, Refused) as error:
            name = escape(one_line(attachment.name, 80)) or _("that file")
            failures.append(_("I cannot read {name}: {reason}.", name=name, reason=error))
    if attached and len(failures) == len(attached):
        raise Problem("\n".join(failures))
    read.notices += failures
    return read


async def _read_one(
    occasion: Occasion, attachment: Attachment, room_bytes: int, read: Read
) -> None:
    if attachment.kind == "document":
        documents.check_name(attachment.name)
    if attachment.size > MAX_BYTES:
        raise _too_large()
    # Through a file, since copying this much memory would hold up the event loop.
    async with _file_slots.slot(), scratch_file() as path:
        await _download(occasion, attachment, path)
        try:
            if attachment.kind == "image":
                picture = await isolated(pictures.as_data_url, path, seconds=PARSE_SECONDS)
                shelf = occasion.agent.features.conversations.pictures
                read.pictures.append(await shelf.put(occasion.standing.person.id, picture.encode()))
            elif attachment.kind == "voice":
                await _listen(occasion, attachment, await anyio.Path(path).read_bytes(), read)
            else:
                await _read_document(attachment.name, path, room_bytes, read)
        except TooHeavy:
            raise Unreadable(_("it takes too much time or memory to open")) from None


async def _download(occasion: Occasion, attachment: Attachment, path: Path) -> None:
    timeout = aiohttp.ClientTimeout(total=180, sock_connect=10, sock_read=20)
    for pause in DOWNLOAD_PAUSES:
        try:
            url = await occasion.reply.adapter.locate(attachment)
            async with (
                occasion.agent.http.get(url, timeout=timeout, raise_for_status=True) as response,
                await anyio.open_file(path, "wb") as file,
            ):
                async for chunk in response.content.iter_any():
                    if response.content.total_bytes > MAX_BYTES:
                        raise _too_large()
                    await file.write(chunk)
            return
        except Refused:
            raise
        except (PlatformError, aiohttp.ClientError, TimeoutError):
            await asyncio.sleep(pause)
    raise Unreadable(_("it could not be downloaded"))


def _too_large() -> Unreadable:
    return Unreadable(_("it is over the limit of {most} MB", most=MAX_BYTES >> 20))


async def _listen(occasion: Occasion, attachment: Attachment, content: bytes, read: Read) -> None:
    # Servers go by the ending, and few know Telegram's ".oga".
    ending = PurePath(attachment.name).suffix.lower().replace(".oga", ".ogg")
    try:
        words = await occasion.agent.transcriber.transcribe(
            f"voice{ending if ending[1:].isalnum() else '.ogg'}", content
        )
    except ModelError as error:
        if error.kind is Failure.NO_MODEL:
            error.advice = _(
                "For voice, set ERRAND_TRANSCRIPTION_URL and ERRAND_TRANSCRIPTION_MODEL."
            )
        failed = _("I could not transcribe that.")
        raise Problem(f"{failed} {error.explain(to_admin=occasion.may_see_details)}") from None
    if not words:
        raise Unreadable(_("I heard no words in it"))
    (read.speech if attachment.is_own_voice else read.others_speech).append(words)
    read.notices.append(f"🎤 {escape(one_line(words, 300))}")


async def _read_document(name: str, path: Path, room_bytes: int, read: Read) -> None:
    text, is_whole = await isolated(documents.read, name, path, room_bytes, seconds=PARSE_SECONDS)
    title = one_line(name, 80)
    ending = "" if is_whole else "\n[The rest of the document was not read.]"
    read.documents.append(f"<document>\nFile: {title}\n\n{text}{ending}\n</document>")
    if not is_whole:
        words = _(
            "I read only the first {count} characters of {name}.",
            count=len(text),
            name=escape(title),
        )
        read.notices.append(words)
