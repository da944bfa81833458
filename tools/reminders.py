"""Lets the model set reminders. It passes the user's words for a time, and works out no dates."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from bot import NeedsZone, Result, Schedule, ToolContext, ToolError, tool
from bot.support.i18n import N_, _
from bot.support.text import escape, find_links
from bot.support.zones import mentions_zone, read_zone

_RULE = re.compile(r"[\s,;]*(?:RRULE:)?(FREQ=.*)", re.IGNORECASE)
_HOW = (
    "Nothing was set, as `when` is unclear. Write it as `in N minutes`, `tomorrow HH:MM` or "
    "`YYYY-MM-DD HH:MM`, on the 24-hour clock. For a repeat, add an RRULE after the first time. "
    "If the user gave no time, ask for one."
)


@tool(label=N_("Reminder"))
async def set_reminder(
    context: ToolContext,
    text: str,
    when: str = "",
    in_seconds: int | None = None,
    is_task: bool = False,
    timezone: str = "",
) -> Result:
    """Set a reminder. The user lists and cancels them with /reminders.

    Args:
        text: What to remind them of.
        when: The user's own words for the time and any repeat, copied exactly.
        in_seconds: Leave out if you give `when`.
        is_task: True only if you must then look something up for them.
        timezone: Only if the user names one.
    """
    if context.scheduled:
        raise ToolError("A scheduled task cannot schedule another.")
    is_named = mentions_zone(context.typed)
    # Small models make zones up, so one that the user did not name never overrides a known one.
    known, given = context.preferences.zone, read_zone(timezone) if timezone else None
    zone = given if timezone and is_named else known or given
    try:
        schedule = _schedule(context, when, in_seconds, zone)
    except NeedsZone:
        raise ToolError(
            "Nothing was set. Ask for the user's time zone, then pass its IANA name."
        ) from None

    def vet(description: str) -> None:
        questions = [_doubt(context, schedule)]
        # When a task runs, its links count as the user's own.
        has_new_link = not {*map(_bare, find_links(text))} <= {*map(_bare, context.known_links)}
        if is_task and (context.may_be_steered(text) or has_new_link):
            questions.append(_("Schedule this task?"))
        if any(questions):
            context.require_approval("\n".join(filter(None, [*questions, description])))

    confirmation = await context.reminders.set(schedule, text, is_task=is_task, vet=vet)
    if given and is_named and not context.preferences.own_zone:
        await context.preferences.set_zone(given)
    if context.direct:
        return Result(confirmation)
    # Given the confirmation, a model repeats it.
    return Result(_("Done."), notice=f"⏰ {confirmation}")


def _schedule(
    context: ToolContext, when: str, seconds: int | None, zone: ZoneInfo | None
) -> Schedule:
    first, *rule = _RULE.split(when)[:2]
    if first.strip():
        schedule = context.reminders.read(first, zone)
    elif seconds:
        start = datetime.now(UTC) + timedelta(seconds=max(min(seconds, 10**10), -1))
        schedule = Schedule(start.astimezone(zone or ZoneInfo("UTC")), wording=str(seconds))
    else:
        schedule = None
    if not schedule:
        raise ToolError(_HOW)
    if rule and not zone and "BY" in rule[0].upper():
        raise NeedsZone
    return replace(schedule, rule=rule[0]) if rule else schedule


def _doubt(context: ToolContext, schedule: Schedule) -> str:
    """A question, if the time is far from every one that the user mentioned."""
    said, now = (
        context.reminders.mentioned_in(context.typed, ZoneInfo(str(schedule.start.tzinfo))),
        datetime.now(UTC),
    )

    def is_near(other: Schedule) -> bool:
        start = max(schedule.start, now.astimezone(schedule.start.tzinfo))
        gap = abs(other.start - start)
        if other.rule:
            return gap <= timedelta(days=31)
        is_that_day = other.start.date() == start.date() or gap <= timedelta(hours=3)
        return is_that_day and gap <= max((other.start - now) / 2, timedelta(minutes=2))

    if not said or any(map(is_near, said)):
        return ""
    return _("You said “{words}”. Is this the time that you meant?", words=escape(said[0].wording))


def _bare(url: str) -> str:
    return url.rstrip(".,;:!?')]/")
