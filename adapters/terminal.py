"""The terminal: a prompt with live output for a person, or plain lines for a pipe."""

import asyncio
import itertools
import re
import secrets
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from pathlib import Path

from prompt_toolkit import PromptSession
from rich.console import Console
from rich.live import Live
from rich.text import Text

from bot.adapter import Adapter, Host, Pace
from bot.messages import File, Incoming, Part, Place, conversation_id
from bot.reply.entities import to_entities
from bot.support.text import fold, well_formed

FAREWELLS = ("exit", "quit", "退出", "再见")
ACCOUNT = "terminal:local"

_PLACE = Place("terminal", "local", private=True)
_CONTROLS = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"
)  # A model could drive the terminal with these.
_STYLES = {
    "code": "cyan",
    "pre": "cyan",
    "strikethrough": "strike",
    "blockquote": "dim",
    "spoiler": "dim",
}


class Terminal(Adapter):
    name = "terminal"
    is_local = True
    pace = Pace(preview_seconds=0.08)

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._console = Console(highlight=False, soft_wrap=True)
        self._live: Live | None = None

    async def listen(self) -> None:
        async for line in _lines():
            if fold(line).strip("/.!。 ") in FAREWELLS:
                return
            if text := well_formed(line).strip():
                event = f"terminal:{secrets.token_hex(8)}"
                conversation = conversation_id(ACCOUNT, "", _PLACE)
                await self.host.accept(
                    [Incoming(event, ACCOUNT, conversation, _PLACE, text, time.time())]
                )

    def render(self, markdown: str) -> list[Part]:
        return [to_entities(_CONTROLS.sub("", markdown))] if markdown.strip() else []

    async def send(self, place: Place, part: Part, key: str) -> str:
        await self.close()
        self._console.print(_styled(part))
        for button in part.buttons:
            self._console.print(Text(f"  {button.label}: {button.command}", "bold"))
        self._console.print()
        return key

    async def edit(self, place: Place, message: str, part: Part) -> None:
        await self.send(place, part, message)

    async def delete(self, place: Place, message: str) -> None:
        """What is printed stays."""

    async def send_file(self, place: Place, file: File) -> None:
        path = Path(tempfile.mkdtemp(prefix="errand-sent-")) / Path(file.name).name
        await asyncio.to_thread(path.write_bytes, file.content)
        self._console.print(Text(f"📎 {path}\n", "dim"))

    def has_drafts(self, place: Place) -> bool:
        return True

    async def draft(self, place: Place, part: Part, key: str) -> None:
        if self._console.is_terminal:
            if self._live is None:
                self._live = Live(console=self._console, transient=True, auto_refresh=False)
                self._live.start()
            lines = _styled(part).wrap(self._console, self._console.width)
            self._live.update(Text("\n").join(lines[2 - self._console.height :]), refresh=True)

    def announce_tool(self, status: str) -> None:
        self._console.print(Text(f"→ {_CONTROLS.sub('', status)}", "dim"))

    async def close(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None


async def _lines() -> AsyncIterator[str]:
    if not sys.stdin.isatty():
        while line := await asyncio.to_thread(sys.stdin.buffer.readline):
            yield line.decode("utf-8-sig", "replace")
        return
    print("Errand. /help lists the commands, Ctrl-C stops an answer, and exit leaves.\n")
    session: PromptSession[str] = PromptSession("> ")
    while True:
        try:
            yield await session.prompt_async(handle_sigint=False)
        except (EOFError, KeyboardInterrupt):
            return


def _styled(part: Part) -> Text:
    """A link's address is written out after it, as not every terminal can open one."""
    units = part.text.encode("utf-16-le")
    edges = sorted(
        {0, len(units) // 2, *(e.offset + n for e in part.entities for n in (0, e.length))}
    )
    addresses = {e.offset + e.length: e.url for e in part.entities if e.url}
    text, starts, ends = Text(), {}, {0: 0}
    for start, end in itertools.pairwise(edges):
        starts[start] = len(text)
        text.append(_CONTROLS.sub("", units[2 * start : 2 * end].decode("utf-16-le")))
        ends[end] = len(text)
        if end in addresses:
            text.append(_CONTROLS.sub("", f" <{addresses[end]}>"), "dim")
    for entity in part.entities:
        style = _STYLES.get(entity.type, "underline" if entity.url else entity.type)
        text.stylize(style, starts[entity.offset], ends[entity.offset + entity.length])
    text.rstrip()
    return text
