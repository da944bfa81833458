"""Runs heavy or untrusted work in a child process, where it can hold up nobody."""

import asyncio
import sys
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple
from weakref import WeakKeyDictionary

from anyio import BrokenWorkerProcess, CapacityLimiter, to_process

from bot.support.i18n import language

MAX_MEMORY_BYTES = 1024 * 2**20
PROCESSES_PER_KIND = 2

# Each kind of work has a lane of its own, so that slow documents hold up no sums.
_lanes: WeakKeyDictionary[object, dict[str, asyncio.Semaphore]] = WeakKeyDictionary()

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
    lanes = _lanes.setdefault(asyncio.get_running_loop(), {})
    lane = lanes.setdefault(function.__module__, asyncio.Semaphore(PROCESSES_PER_KIND))
    # Waiting for a free process is no fault of this work's, so the clock starts after it.
    async with lane:
        try:
            async with asyncio.timeout(seconds):
                return await to_process.run_sync(
                    _in_child,
                    language.get(),
                    function,
                    arguments,
                    cancellable=True,
                    limiter=CapacityLimiter(1),
                )
        except (TimeoutError, MemoryError, BrokenWorkerProcess) as error:
            raise TooHeavy from error


def _in_child(
    language_code: str, function: Callable[[*_Arguments], _Value], arguments: tuple[*_Arguments]
) -> _Value:
    language.set(language_code)
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    return function(*arguments)
