"""Puts reminders in the inbox when they are due.

Every replica does this. An event's id holds its due time, so the inbox drops all but one.
"""

from __future__ import annotations

import asyncio
import time
from typing import TYPE_CHECKING

from msgspec.structs import replace

from bot.features.reminders.schedule import next_times
from bot.support.fairness import beneficiary
from bot.support.isolate import TooHeavy

if TYPE_CHECKING:
    from bot.app import App
    from bot.features.reminders.stored import Reminder

TICK_SECONDS = 0.5
AT_ONCE = 50


async def fire_due(app: App) -> None:
    while True:
        due = await app.features.reminders.due(time.time(), AT_ONCE)
        await asyncio.gather(*(_fire(app, reminder) for reminder in due))
        if len(due) < AT_ONCE:
            await asyncio.sleep(TICK_SECONDS)


async def _fire(app: App, reminder: Reminder) -> None:
    origin = reminder.origin
    beneficiary.set(reminder.person)
    if origin.place.platform not in app.adapters:
        await app.features.reminders.pause(origin.account, reminder.id)
        return
    try:
        later = await next_times(reminder, 1) if reminder.rule else []
    except TooHeavy:  # The rule worked when it was set, so the next tick tries again.
        return
    event = replace(
        origin,
        event=f"reminder:{reminder.id}:{reminder.due:.0f}:{reminder.resumed}",
        text=f"{'/ask' if reminder.is_task else '/say'} {reminder.text}",
        sent_at=time.time(),
        reminder=reminder.id,
        is_last_reminder=not later,
    )
    await app.accept([event])
    await app.features.reminders.advance(reminder, later[0] if later else None)
