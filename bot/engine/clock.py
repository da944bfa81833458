"""Puts reminders in the inbox when they are due.

Every replica does this. An event's id holds its due time, so the inbox drops all but one.
"""

import asyncio
import time
from contextlib import suppress

from msgspec.structs import replace

from bot.engine.intake import Intake
from bot.features.reminders.schedule import next_times
from bot.features.reminders.stored import Reminder, Reminders
from bot.jobs import Trigger
from bot.support.background import Background
from bot.support.fairness import beneficiary
from bot.support.isolate import TooHeavy

TICK_SECONDS = 0.5
AT_ONCE = 50
AGAIN_SECONDS = 3  # For one that could not be queued, or whose replica died.


async def fire_due(platform: str, reminders: Reminders, intake: Intake) -> None:
    """Each fires in a task of its own, so a rule that is slow to work out delays no other."""
    firing = Background()
    try:
        while True:
            due = await reminders.claim_due(platform, AT_ONCE, AGAIN_SECONDS)
            for reminder in due:
                firing.start(_fire(reminder, reminders, intake), only=reminder.id)
            await (
                firing.wait(seconds=0.05) if len(due) == AT_ONCE else asyncio.sleep(TICK_SECONDS)
            )
    finally:
        await firing.close(seconds=0)


async def _fire(reminder: Reminder, reminders: Reminders, intake: Intake) -> None:
    beneficiary.set(reminder.person)
    with suppress(TooHeavy):  # The rule worked when it was set, so it is tried again.
        later = await next_times(reminder, 1) if reminder.rule else []
        event = replace(
            reminder.origin,
            event=f"reminder:{reminder.id}:{reminder.due:.0f}:{reminder.resumed}",
            text=reminder.text,
            sent_at=time.time(),
        )
        trigger = Trigger(reminder.id, reminder.is_task, is_last=not later)
        if await intake.accept_due(event, trigger, hidden=reminder.hidden) in ("queued", "repeat"):
            await reminders.advance(reminder, later[0] if later else None)
