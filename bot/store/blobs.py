"""Files, each stored once and named by reference, on a shelf with a lifetime and a total cap."""

import asyncio
import hashlib
from collections.abc import Iterable, Sequence

from bot.jobs import StoredFile
from bot.messages import File
from bot.store.connection import Script, Store

PIECE_BYTES = 2**19  # Small enough to hold up neither the event loop nor others' commands.
PICTURE_SECONDS = 7 * 86400
FILE_SECONDS = 4 * 86400  # Longer than a delivery is tried.
MAX_FILES_BYTES = 2**30

_SCRIPT = Script(__file__)


class Blobs:
    def __init__(self, store: Store, shelf: str, seconds: int, max_bytes: int) -> None:
        self._store, self._shelf, self._seconds, self._max_bytes = store, shelf, seconds, max_bytes

    async def put(self, person: str, content: bytes, scope: str = "") -> str:
        """The same content has the same name within one `scope`."""
        digest = hashlib.sha256(scope.encode())
        await asyncio.to_thread(digest.update, content)
        name, run = f"{person}/{digest.hexdigest()[:20]}", self._store.run
        await run(_SCRIPT, "make_room", self._shelf, name, len(content), self._max_bytes)
        for at in range(0, len(content) or 1, PIECE_BYTES):
            piece = content[at : at + PIECE_BYTES]
            await run(_SCRIPT, "write", self._shelf, name, at, piece, self._seconds)
        return name

    async def get(self, name: str) -> bytes | None:
        key = f"errand:{self._shelf}:{name}"
        pieces: list[bytes] = []
        while not pieces or len(pieces[-1]) == PIECE_BYTES:
            at = len(pieces) * PIECE_BYTES
            piece, is_there = await asyncio.gather(
                self._store.call("GETRANGE", key, at, at + PIECE_BYTES - 1, as_bytes=True),
                self._store.call("EXISTS", key),
            )
            if not is_there:
                return None
            pieces.append(piece)
        return b"".join(pieces)

    async def drop_expired(self) -> None:
        await self._store.run(_SCRIPT, "drop_expired", self._shelf, self._seconds)

    async def erase(self, person: str) -> None:
        await self._store.run(_SCRIPT, "erase", self._shelf, f"{person}/")


class Pictures(Blobs):
    """Data URLs that follow-up questions may still need."""

    def __init__(self, store: Store, max_bytes: int) -> None:
        super().__init__(store, "media", PICTURE_SECONDS, max_bytes)

    async def data_urls(self, names: Sequence[str]) -> dict[str, str]:
        """Those that are still there."""
        found = await asyncio.gather(*map(self.get, names)) if names else []
        return {name: data.decode() for name, data in zip(names, found, strict=True) if data}


class Files(Blobs):
    """Those that go with an answer, until it is delivered."""

    def __init__(self, store: Store) -> None:
        super().__init__(store, "files", FILE_SECONDS, MAX_FILES_BYTES)

    async def keep(self, person: str, event: str, files: Iterable[File]) -> tuple[StoredFile, ...]:
        return tuple([StoredFile(f.name, await self.put(person, f.content, event)) for f in files])

    async def drop(self, files: Iterable[StoredFile]) -> None:
        for file in files:
            await self._store.run(_SCRIPT, "drop", self._shelf, file.blob)
