"""Puts reminders in the inbox when they are due.

Every replica does this. An event's id holds its due time, so the inbox drops all but one.
"""

from __future__ import annotations

import asyncio
import time
from typing import TYPE_CHECKING

from msgspec.structs import replace

from bot.isolate import TooHeavy
from bot.reminders.schedule import next_times

if TYPE_CHECKING:
    from bot.app import App
    from bot.messages import Incoming
    from bot.store.reminders import Reminder

TICK_SECONDS = 0.5
AT_ONCE = 50


async def fire_due(app: App) -> None:
    while True:
        due = await app.reminders.due(time.time(), AT_ONCE)
        await app.accept([_event(one) for one in due if one.origin.place.platform in app.adapters])
        await asyncio.gather(*(_advance(app, reminder) for reminder in due))
        if len(due) < AT_ONCE:
            await asyncio.sleep(TICK_SECONDS)


def _event(reminder: Reminder) -> Incoming:
    return replace(
        reminder.origin,
        event=f"reminder:{reminder.id}:{reminder.due:.0f}:{reminder.resumed}",
        text=f"{'/ask' if reminder.is_prompt else '/say'} {reminder.text}",
        sent_at=time.time(),
        reminder=reminder.id,
    )


async def _advance(app: App, reminder: Reminder) -> None:
    try:
        if reminder.origin.place.platform in app.adapters:
            later = await next_times(reminder, 1) if reminder.rule else []
            return await app.reminders.advance(reminder, later[0] if later else None)
    except TooHeavy:
        pass
    return await app.reminders.pause(reminder.origin.account, reminder.id)
