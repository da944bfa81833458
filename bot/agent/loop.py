"""The function-calling loop. It knows no platform, no store and no vendor."""

import asyncio
from typing import Protocol

from bot.model.errors import Failure, ModelError
from bot.turns import Call, Step, Turn

MAX_FAILED_ROUNDS = 4


class Driver(Protocol):
    async def ask_model(self, *, may_call: bool) -> Step: ...

    async def run_call(self, call: Call) -> None:
        """Fill in the call's result, or leave it empty if the call must wait for approval."""

    def show_calls(self, calls: list[Call]) -> None: ...

    async def checkpoint(self) -> None:
        """Record the turn so far."""


async def run_loop(turn: Turn, driver: Driver, max_rounds: int) -> bool:
    """Add steps to `turn` until the model answers (True) or a call needs approval (False).

    The turn may already have steps, when it resumes after a crash or an approval.
    """
    was_silent = False
    while True:
        if waiting := [call for call in turn.calls if call.result is None]:
            driver.show_calls(waiting)
            await asyncio.gather(*map(driver.run_call, waiting))
            if any(call.result is None for call in waiting):
                return False
            await driver.checkpoint()

        may_call = len(turn.steps) < max_rounds and not was_silent and not _is_circling(turn)
        step = await driver.ask_model(may_call=may_call)
        if step.calls and may_call:
            turn.steps.append(step)
        elif step.text:
            step.calls = []
            turn.steps.append(step)
            return True
        elif may_call:
            was_silent = True
        else:
            raise ModelError(Failure.EMPTY)


def _is_circling(turn: Turn) -> bool:
    """The last two rounds made the same calls and learned nothing new, or all keep failing."""
    failures = [
        all((c.result or "").startswith("Error:") for c in step.calls) for step in turn.steps
    ]
    if failures[-MAX_FAILED_ROUNDS:] == [True] * MAX_FAILED_ROUNDS:
        return True
    rounds = [[(c.name, c.arguments, c.result) for c in step.calls] for step in turn.steps[-2:]]
    return len(rounds) == 2 and rounds[0] == rounds[1]
