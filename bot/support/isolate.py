"""Runs heavy or untrusted work in a child process, where it can hold up nobody."""

import asyncio
import os
import signal
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import TypeVar, TypeVarTuple

from anyio import BrokenWorkerProcess, CapacityLimiter, to_process

from bot.support.fairness import FairPool
from bot.support.i18n import language

MAX_MEMORY_BYTES = 1024 * 2**20
PROCESSES_PER_KIND = 4
_PR_SET_PDEATHSIG = 1

# Each kind of work has a pool of its own, so that slow documents hold up no sums.
_pools: dict[str, FairPool] = defaultdict(lambda: FairPool(PROCESSES_PER_KIND, each=1))

_Arguments = TypeVarTuple("_Arguments")
_Value = TypeVar("_Value")


class TooHeavy(Exception):
    """The work ran out of time or memory, or took its process down."""


async def isolated(
    function: Callable[[*_Arguments], _Value], *arguments: *_Arguments, seconds: float
) -> _Value:
    """Call a module-level function in a pooled process. Arguments and result are pickled.

    Import heavy libraries inside the function: they then load in the child alone.
    """
    # Waiting for a free process is no fault of this work's, so the clock starts after it.
    async with _pools[function.__module__].slot():
        try:
            async with asyncio.timeout(seconds):
                return await to_process.run_sync(
                    _in_child,
                    language.get(),
                    seconds,
                    function,
                    arguments,
                    cancellable=True,
                    limiter=CapacityLimiter(1),
                )
        except (TimeoutError, MemoryError, BrokenWorkerProcess) as error:
            raise TooHeavy from error


def _in_child(
    language_code: str,
    seconds: float,
    function: Callable[[*_Arguments], _Value],
    arguments: tuple[*_Arguments],
) -> _Value:
    language.set(language_code)
    if sys.platform == "win32":
        return function(*arguments)
    _confine()
    signal.alarm(int(seconds) + 2)  # Ends the work even if the bot is no longer there to.
    try:
        return function(*arguments)
    finally:
        signal.alarm(0)


@cache
def _confine() -> None:
    os.nice(5)  # The bot's own event loop comes first.
    if sys.platform == "linux":
        import ctypes
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
