"""Runs blocking code in threads, where a call that hangs takes nothing from other work."""

import asyncio
import contextvars
import logging
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from bot.support.fairness import FairPool, beneficiary

MAX_RUNNING, MAX_RUNNING_FOR_ONE = 128, 16
# A thread cannot be killed, so those that were given up on are limited apart.
MAX_HUNG, MAX_HUNG_FOR_ONE = 512, 32

log = logging.getLogger(__name__)
_Value = TypeVar("_Value")


class TooManyHung(Exception):
    """So many earlier calls never returned that no more are started."""


class Threads:
    """One kind of blocking work, such as one plugin's."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._pool = FairPool(MAX_RUNNING, MAX_RUNNING_FOR_ONE)
        self._hung: dict[threading.Thread, str] = {}

    async def run(self, function: Callable[[], _Value]) -> _Value:
        person = beneficiary.get()
        async with self._pool.slot():
            self._hung = {thread: who for thread, who in self._hung.items() if thread.is_alive()}
            if (
                len(self._hung) >= MAX_HUNG
                or Counter(self._hung.values())[person] >= MAX_HUNG_FOR_ONE
            ):
                raise TooManyHung(f"earlier calls of {self._name} have not returned")
            outcome: Future[_Value] = Future()
            outcome.set_running_or_notify_cancel()
            arguments = _settle, outcome, function
            # A daemon, so that one which hangs does not keep the process from ending.
            thread = threading.Thread(
                target=contextvars.copy_context().run, args=arguments, daemon=True
            )
            thread.start()
            try:
                return await asyncio.wrap_future(outcome)
            finally:
                if not outcome.done():
                    self._hung[thread] = person
                    fields = {"work": self._name, "hung": len(self._hung)}
                    log.warning("A blocking call hangs, and its thread is left", extra=fields)


def _settle(outcome: Future[_Value], function: Callable[[], _Value]) -> None:
    try:
        outcome.set_result(function())
    except (SystemExit, StopIteration) as error:  # Neither can travel through a future.
        outcome.set_exception(RuntimeError(repr(error)))
    except BaseException as error:
        outcome.set_exception(error)
