"""When a recurring reminder is due, by dateutil's RFC 5545 rules."""

import itertools
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from dateutil.rrule import rrulestr

_ELAPSED = re.compile(r"FREQ=(MINUTELY|HOURLY)(?:;INTERVAL=(\d+))?")


def times_after(rule: str, start: str, zone: str, after: float, most: int) -> list[float]:
    """The next `most` times. Raises `ValueError` for a bad rule.

    A rule can take very long to find a date, so call this through `bot.support.isolate`.
    """
    return list(itertools.islice(_times(rule, start, ZoneInfo(zone), after), most))


def _times(rule: str, start: str, zone: ZoneInfo, after: float) -> Iterator[float]:
    first = datetime.fromisoformat(start)
    if elapsed := _ELAPSED.fullmatch(rule):
        # "Every two hours" is elapsed time, whatever the clocks do.
        step = int(elapsed[2] or 1) * (60 if elapsed[1] == "MINUTELY" else 3600)
        if not step:
            raise ValueError("INTERVAL must be at least 1")
        origin = first.replace(tzinfo=zone).timestamp()
        skipped = max(int((after - origin) // step) + 1, 0)
        yield from itertools.count(origin + skipped * step, step)
    # Other rules follow the wall clock: 7:00 stays 7:00 across a daylight-saving change.
    # A time that the change skips fires an hour later, and one that it repeats fires once.
    local_after = datetime.fromtimestamp(after, zone).replace(tzinfo=None) - timedelta(hours=2)
    for local in rrulestr(_with_local_end(rule, zone), dtstart=first).xafter(local_after):
        if (moment := local.replace(tzinfo=zone).timestamp()) > after:
            yield (after := moment)


def _with_local_end(rule: str, zone: ZoneInfo) -> str:
    def localise(until: re.Match[str]) -> str:
        if not until[2]:
            return f"UNTIL={until[1]}T235959"  # The last day counts.
        end = datetime.fromisoformat(until[1] + until[2])
        return f"UNTIL={end.astimezone(zone) if end.tzinfo is UTC else end:%Y%m%dT%H%M%S}"

    return re.sub(r"UNTIL=(\d{8})(T\d{6}Z?)?", localise, rule)
