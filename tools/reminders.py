"""Lets the model set reminders."""

from datetime import UTC, datetime, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import WithJsonSchema

from bot import Result, Schedule, ToolContext, ToolError, tool
from bot.support.i18n import N_, _
from bot.support.text import find_links
from bot.support.zones import read_zone

# With "format": "date-time" in the schema, models add an offset that they have guessed.
LocalTime = Annotated[datetime, WithJsonSchema({"type": "string"})]


@tool(label=N_("Reminder"))
async def set_reminder(
    context: ToolContext,
    text: str,
    at: LocalTime | None = None,
    in_seconds: int | None = None,
    repeat: str = "",
    is_task: bool = False,
    timezone: str = "",
) -> Result:
    """Schedule a reminder. The user lists and cancels them with /reminders.

    Args:
        at: First local time, as 2030-01-31T08:00.
        repeat: An RRULE, such as FREQ=WEEKLY;BYDAY=MO,FR.
        is_task: True if you are to carry out the text then.
        timezone: IANA name, only if the user has said where they are.
    """
    if context.scheduled:
        raise ToolError("A scheduled task cannot schedule another.")
    zone = read_zone(timezone) if timezone else context.preferences.zone
    if at is None and in_seconds is None:
        raise ToolError("Give `at` or `in_seconds`.")
    if zone is None and (at or timezone or "BY" in repeat.upper()):
        raise ToolError("The user's time zone is unknown. Ask for it, then pass its IANA name.")
    zone = zone or ZoneInfo("UTC")
    if at:
        start = at.astimezone(zone) if at.tzinfo else at.replace(tzinfo=zone)
    else:
        start = (datetime.now(UTC) + timedelta(seconds=min(in_seconds or 0, 10**10))).astimezone(
            zone
        )

    def vet(description: str) -> None:
        # When a task runs, its links count as the user's own.
        has_new_link = not {*map(_bare, find_links(text))} <= {*map(_bare, context.known_links)}
        if is_task and (context.may_be_steered(text) or has_new_link):
            context.require_approval(_("Schedule this task?") + f"\n{description}")

    when = Schedule(start, repeat, f"{at} {in_seconds}")
    confirmation = await context.reminders.set(when, text, is_task=is_task, vet=vet)
    if timezone and not context.preferences.own_zone:
        await context.preferences.set_zone(zone)
    return Result(confirmation, notice=f"⏰ {confirmation}")


def _bare(url: str) -> str:
    return url.rstrip(".,;:!?')]/")
