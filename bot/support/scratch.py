"""Temporary files that do not outlive a killed process for long."""

import sys
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from shutil import rmtree
from typing import IO

import anyio


@asynccontextmanager
async def scratch_file() -> AsyncIterator[Path]:
    async with (
        anyio.TemporaryDirectory(prefix="errand-") as folder,
        await anyio.open_file(path := Path(folder, "file"), "wb") as file,
    ):
        _lock(file.wrapped)
        yield path


def sweep() -> None:
    """Remove those whose process has died, which the kernel shows by freeing their lock."""
    for path in Path(tempfile.gettempdir()).glob("errand-????????/file"):
        with suppress(OSError):
            # An empty one that is new may be about to be locked.
            if (status := path.stat()).st_size or time.time() - status.st_mtime > 5:
                with path.open("rb") as file:
                    _lock(file)
                rmtree(path.parent)


def _lock(file: IO[bytes]) -> None:
    if sys.platform != "win32":  # There, an open file cannot be removed anyway.
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
