"""Checks a schedule and stores it as a reminder."""

import hashlib
import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from time import time
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from bot.features.person import Person
from bot.features.reminders import phrases
from bot.features.reminders.recurrence import times_after
from bot.features.reminders.stored import MAX_REMINDERS, MAX_TEXT_CHARS, Reminder, Reminders
from bot.messages import Incoming, private_place
from bot.support.i18n import N_, _
from bot.support.isolate import TooHeavy, isolated
from bot.support.text import escape, one_line
from bot.support.zones import zone_label
from bot.toolkit.context import Schedule
from bot.toolkit.tool import ToolError

MIN_MINUTES, MIN_TASK_MINUTES = 5, 30
MAX_YEARS_AHEAD = 50
RULE_SECONDS = 10

_REPEATS = {
    "FREQ=HOURLY": N_("every hour"),
    "FREQ=DAILY": N_("every day"),
    "FREQ=WEEKLY": N_("every week"),
    "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR": N_("every weekday"),
    "FREQ=MONTHLY": N_("every month"),
    "FREQ=YEARLY": N_("every year"),
}


@dataclass(frozen=True)
class Scheduler:
    """Sets reminders for the sender of one message."""

    reminders: Reminders
    person: Person
    incoming: Incoming
    can_be_reached: bool

    def read(self, when: str, zone: ZoneInfo | None) -> Schedule | None:
        return phrases.read_time(when, datetime.now(UTC), zone)

    def mentioned_in(self, message: str, zone: ZoneInfo) -> list[Schedule]:
        return list(phrases.times_in(message, datetime.now(UTC), zone))

    async def set(
        self,
        schedule: Schedule,
        text: str,
        *,
        is_task: bool = False,
        vet: Callable[[str], None] | None = None,
    ) -> str:
        if not self.can_be_reached:
            raise ToolError(_("Reminders need a chat app, where I can reach you later."))
        if not 0 < len(text := text.strip()) <= MAX_TEXT_CHARS:
            raise ToolError(
                _("Say what to remind you of, in up to {most} characters.", most=MAX_TEXT_CHARS)
            )
        # The same event, run again after a crash, sets the same reminder and not a second one.
        request = self.incoming.event, text, schedule.rule, schedule.wording
        reminder = Reminder(
            f"r{hashlib.sha256(repr(request).encode()).hexdigest()[:10]}",
            self.person.id,
            _origin(self.incoming),
            text,
            schedule.start.timestamp(),
            str(schedule.start.tzinfo),
            schedule.start.replace(tzinfo=None, microsecond=0).isoformat(),
            schedule.rule.upper().replace(" ", "").removeprefix("RRULE:").strip(";"),
            is_task,
            hidden=_is_out_of_reach(self.incoming),
        )
        if reminder.rule:
            reminder = replace(reminder, due=await _first_time(reminder))
        if not -1 < reminder.due - time() < MAX_YEARS_AHEAD * 365 * 86400:
            raise ToolError(
                _("That time is in the past, or over {most} years away.", most=MAX_YEARS_AHEAD)
            )
        if vet:
            vet(describe(reminder, MAX_TEXT_CHARS))
        if not await self.reminders.add(reminder):
            raise ToolError(_("You have {most} reminders. Cancel one first.", most=MAX_REMINDERS))
        return _("Reminder set:") + f" {describe(reminder)}"


async def next_times(reminder: Reminder, most: int) -> list[float]:
    """Times that were missed are skipped: a late reminder fires once."""
    arguments = reminder.rule, reminder.start, reminder.zone, time(), most
    return await isolated(times_after, *arguments, seconds=RULE_SECONDS)


def describe(reminder: Reminder, most_chars: int = 100) -> str:
    due = datetime.fromtimestamp(reminder.due, ZoneInfo(reminder.zone))
    remarks = [zone_label(reminder.zone)]
    if reminder.rule:
        plain = re.sub(r";BYDAY=\w\w$|;BYMONTHDAY=\d+$", "", reminder.rule)
        remarks.append(_(_REPEATS[plain]) if plain in _REPEATS else f"🔁 {reminder.rule}")
    if reminder.is_task:
        remarks.append(_("a task for me"))
    if reminder.paused:
        remarks.append(_("paused, as it could not be delivered"))
    text = one_line(reminder.text, most_chars)
    return escape(f"{due:%Y-%m-%d %H:%M} ({', '.join(remarks)}): {text}")


async def _first_time(reminder: Reminder) -> float:
    times: list[float] = []
    try:
        if re.fullmatch(r"[A-Z0-9=;,+-]{1,300}", reminder.rule):
            times = await next_times(reminder, 100)
    except (ValueError, TypeError, OverflowError, TooHeavy):
        pass
    if not times:
        raise ToolError(_("That repeat rule is not valid, or never comes due."))
    least = MIN_TASK_MINUTES if reminder.is_task else MIN_MINUTES
    if any(later - earlier < least * 60 for earlier, later in itertools.pairwise(times)):
        raise ToolError(_("That can repeat at most every {minutes} minutes.", minutes=least))
    return times[0]


def _is_out_of_reach(incoming: Incoming) -> bool:
    """Without the interaction's token, the bot may not write there."""
    return bool(incoming.place.ephemeral or incoming.place.max_messages)


def _origin(incoming: Incoming) -> Incoming:
    """Where it will fire. An interaction's token will have expired by then."""
    place = private_place(incoming.account) if _is_out_of_reach(incoming) else incoming.place
    return Incoming(
        "",
        incoming.account,
        incoming.conversation,
        replace(place, token=""),
        "",
        0,
        locale=incoming.locale,
        groups=incoming.groups,
        roles=incoming.roles,
        anonymous=incoming.anonymous,
    )
