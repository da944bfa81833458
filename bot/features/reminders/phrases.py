"""Reads times from a /remind command, a tool's argument or a whole message."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from dateutil.relativedelta import relativedelta

from bot.features.reminders.grammar import READERS, When
from bot.features.reminders.stored import MAX_TEXT_CHARS
from bot.support.i18n import _
from bot.toolkit.context import NeedsZone, Schedule
from bot.toolkit.tool import ToolError

DEFAULT_HOUR = 9
MAX_TIME_CHARS = 200
UTC_ZONE = ZoneInfo("UTC")
_FULL_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d")
_WORD_START = re.compile(r"(?<![A-Za-z0-9:./-])\w|[^\x00-\x7f]")
_FILLER = re.compile(r"^(?:[\s,:，：]|(?:me|to|that)\s|提醒我?|叫我)+", re.IGNORECASE)
# After a time of day these start the text, as in "at 8am night shift".
_NOT_AFTER_CLOCK = re.compile(
    r"[\s,]*(?:morning|afternoon|noon|evening|night|[^\x00-\x7f])", re.IGNORECASE
)
# Where a time at the end may start, as in "water the fern in 5 minutes".
_LATER_START = re.compile(
    r"\s(?=(?:in|at|on|every|each|next|today|tomorrow|tonight)\b|[^\x00-\x7f])", re.IGNORECASE
)


def read(words: str, now: datetime, zone: ZoneInfo | None) -> tuple[Schedule, str]:
    """A time and the reminder's text, in either order."""
    words = _FILLER.sub("", " ".join(words[: 2 * MAX_TEXT_CHARS].split()))
    plain, local = _plain(words), now.astimezone(zone or UTC_ZONE)
    try:
        for start in (0, *(space.end() for space in _LATER_START.finditer(plain))):
            when, end = _scan(plain, start, When(local.date()))
            if end > start and (start == 0 or not plain[end:].strip(".!。 ")):
                moment = _resolve(when, local, is_zone_known=zone is not None)
                text = words[:start] if start else _FILLER.sub("", words[end:])
                return Schedule(moment, when.rule, plain[start:end]), text.strip()
    except (ValueError, OverflowError):
        raise ToolError(_("There is no such date or time.")) from None
    raise ToolError(
        _(
            "I could not tell when. Try: /remind in 10 minutes tea, /remind tomorrow at 8am "
            "call Mum, or /remind every weekday at 7:30 stand up"
        )
    )


def read_time(words: str, now: datetime, zone: ZoneInfo | None) -> Schedule | None:
    """Words that are a time and nothing else. None unless all of them have one reading."""
    plain, local = (
        _plain(" ".join(words[:MAX_TIME_CHARS].split())).strip(".。 "),
        now.astimezone(zone or UTC_ZONE),
    )
    if len(words) > MAX_TIME_CHARS:
        return None
    with suppress(ValueError, OverflowError):
        if _FULL_TIME.match(plain):
            given = datetime.fromisoformat(plain)
            if not zone and not given.tzinfo:
                raise NeedsZone
            return Schedule(
                given.replace(tzinfo=given.tzinfo or zone).astimezone(local.tzinfo), "", plain
            )
    for phrase in (plain, f"in {plain}", f"at {plain}", plain.removesuffix(" from now")):
        with suppress(ValueError, OverflowError):
            when, end = _scan(phrase, 0, When(local.date()))
            if phrase and end == len(phrase) and not _could_be_either_half(when):
                return Schedule(
                    _resolve(when, local, is_zone_known=zone is not None), when.rule, plain
                )
    return None


def times_in(message: str, now: datetime, zone: ZoneInfo) -> Iterator[Schedule]:
    """Each time that a message mentions, wherever in it."""
    plain, local, at = _plain(" ".join(message[:MAX_TEXT_CHARS].split())), now.astimezone(zone), 0
    while start := _WORD_START.search(plain, at):
        at = start.end()
        with suppress(ValueError, OverflowError):
            when, end = _scan(plain, start.start(), When(local.date()))
            if end > start.start():
                at = end
                yield Schedule(
                    _resolve(when, local, is_zone_known=True),
                    when.rule,
                    plain[start.start() : end].strip(),
                )


def _plain(words: str) -> str:
    """Without full-width forms. Character by character, so that positions stay the same."""
    return "".join(
        one if len(same := unicodedata.normalize("NFKC", one)) > 1 else same for one in words
    )


def _could_be_either_half(when: When) -> bool:
    """Such as "tomorrow at 3"."""
    is_bare = when.clock is not None and when.period is None and not when.is_exact
    return bool(
        is_bare and when.clock and 0 < when.clock[0] < 7 and (when.day or when.rule or when.delay)
    )


def _scan(text: str, at: int, when: When) -> tuple[When, int]:
    """Each kind of piece is read once, so a second time is part of the reminder's text."""
    readers = list(READERS)
    while found := next(((m, entry) for entry in readers if (m := entry[0].match(text, at))), None):
        match, entry = found
        entry[1](match, when)
        readers.remove(entry)
        at = match.end()
        if when.clock and _NOT_AFTER_CLOCK.match(text, at):
            break
        if when.delay and not (when.delay.days or when.delay.months or when.delay.years):
            break
    return when, at


def _resolve(when: When, now: datetime, *, is_zone_known: bool) -> datetime:
    has_time = when.clock is not None or when.period is not None
    if when.delay is not None and not has_time:
        # Days follow the wall clock; hours are elapsed time, whatever the clocks do.
        days = relativedelta(years=when.delay.years, months=when.delay.months, days=when.delay.days)
        return ((now + days).astimezone(UTC) + (when.delay - days)).astimezone(now.tzinfo)
    if not is_zone_known:
        raise NeedsZone
    day = (now + when.delay).date() if when.delay else when.day
    midnight = datetime.combine(day or now.date(), time(), now.tzinfo)
    hour, minute = when.clock or (when.period or DEFAULT_HOUR, 0)
    if hour > 24 or minute > 59:
        raise ValueError(hour)
    moment = midnight + timedelta(hours=_hour_of_day(hour, when), minutes=minute)
    if when.rule or moment > now:
        return moment
    is_open = when.period is None and not when.is_exact and 0 < hour < 12
    if (
        is_open
        and midnight.date() == now.date()
        and not when.roll
        and moment + timedelta(hours=12) > now
    ):
        return moment + timedelta(hours=12)  # "At 7", said at noon, is this evening.
    return moment + (when.roll or relativedelta(days=0 if day else 1))


def _hour_of_day(hour: int, when: When) -> int:
    if when.is_exact or when.period is None or hour > 12:
        return hour
    if when.period >= 18 and (hour == 12 or hour < 4):
        return 24 + hour % 12  # The small hours of that night.
    if when.period >= 12:
        return hour if when.period == 12 and hour >= 10 else hour % 12 + 12
    return hour % 12 if when.period == 1 else hour
