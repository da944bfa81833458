"""The pieces that a time is said in, in English and Chinese. Each fills in part of a `When`.

General date parsers guess: one reads "at 7" as July. These read only what they are sure of.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from dateutil import parser
from dateutil.relativedelta import relativedelta

_UNITS = {
    "seconds": r"seconds?|secs?|s|秒钟?",
    "minutes": r"minutes?|mins?|m|分钟?",
    "hours": r"hours?|hrs?|h|小时|钟头",
    "days": r"days?|d|天|日",
    "weeks": r"weeks?|w|周|星期|礼拜",
    "months": r"months?|月",
    "years": r"years?|年",
}
_FREQUENCIES = ("SECONDLY", "MINUTELY", "HOURLY", "DAILY", "WEEKLY", "MONTHLY", "YEARLY")
_WORDS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_DAY_CODES = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")

_HAN = "[零〇一二两三四五六七八九十百]"
_SMALL = rf"(?:\d\d?|{_HAN}{{1,3}})"
_NUMBER = rf"(?:\d{{1,6}}(?:\.\d+)?|{_HAN}{{1,6}}|半|(?:{'|'.join(_WORDS)}|half an?|an?)(?= ))"
_UNIT = rf"(?:{'|'.join(_UNITS.values())})(?![a-z])"
_AMOUNT = rf"({_NUMBER}) ?个?(半)?({_UNIT})"
_AMOUNTS = rf"(?:{_AMOUNT}(?:,? and (?={_AMOUNT})| (?!an? ))?){{1,4}}"
_WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:days?)?\b"
_HAN_WEEKDAY = "[一二三四五六日天]"
_WEEK = "(?:周|星期|礼拜)"
_MONTH = (
    r"(?:(?:jan|febr?)(?:uary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|(?:sept?|oct|nov|dec)(?:[eo]m?ber)?)\b"
)
_DAYS_AHEAD = {"今": 0, "明": 1, "后": 2, "大后": 3, "today": 0, "tomorrow": 1}
# The hour that each means when no clock time goes with it.
_PERIODS = {"凌晨": 1, "morning|早|上午|清晨": 9, "noon|中午": 12, "下午": 15, "傍晚": 18, "": 20}


@dataclass
class When:
    today: date
    delay: relativedelta | None = None
    day: date | None = None
    roll: relativedelta | None = None
    """How far `day` moves on if that time has passed."""
    clock: tuple[int, int] | None = None
    is_exact: bool = False
    """The clock time says which half of the day it is in."""
    period: int | None = None
    rule: str = ""


Reader = Callable[[re.Match[str], When], None]
READERS: list[tuple[re.Pattern[str], Reader]] = []


def _reads(pattern: str) -> Callable[[Reader], Reader]:
    def register(reader: Reader) -> Reader:
        READERS.append((re.compile(rf"[\s,]*(?:{pattern})", re.IGNORECASE), reader))
        return reader

    return register


def _number(word: str) -> float:
    word = word.lower()
    if word in _WORDS:
        return _WORDS.index(word) + 1
    if word.startswith(("half", "半", "a")):
        return 1 if word.startswith("a") else 0.5
    if word[0].isdigit():
        return float(word)
    total = digit = 0
    for sign in word.replace("两", "二").replace("〇", "零"):
        if scale := {"十": 10, "百": 100}.get(sign):
            total, digit = total + (digit or 1) * scale, 0
        elif digit:  # "两三分钟" is two or three, not twenty-three.
            raise ValueError(word)
        else:
            digit = "零一二三四五六七八九".index(sign)
    return total + digit


def _unit(word: str) -> str:
    return next(unit for unit, names in _UNITS.items() if re.fullmatch(names, word, re.IGNORECASE))


def _weekdays(text: str) -> list[int]:
    """Monday is 0."""
    english = [
        _DAY_CODES.index(name[:2].upper()) for name in re.findall(_WEEKDAY, text, re.IGNORECASE)
    ]
    chinese = ("一二三四五六".find(name) % 7 for name in re.findall(_HAN_WEEKDAY, text))
    return english or list(chinese)


@_reads(r"(?:every|each|on) ?(weekday|workday|weekend)s?\b|每个?(工作日|周末)|(工作日)")
def _working_days(match: re.Match[str], when: When) -> None:
    is_weekend = re.search("end|末", match[0], re.IGNORECASE)
    when.rule = "FREQ=WEEKLY;BYDAY=" + ",".join(_DAY_CODES[5:] if is_weekend else _DAY_CODES[:5])


@_reads(
    rf"(?:every|each) {_WEEKDAY}(?:(?:, ?| and | ){_WEEKDAY})*"
    rf"|每个?{_WEEK}{_HAN_WEEKDAY}(?:[、,和]?{_WEEK}?{_HAN_WEEKDAY}(?!{_HAN}?点))*"
)
def _weekly(match: re.Match[str], when: When) -> None:
    when.rule = "FREQ=WEEKLY;BYDAY=" + ",".join(_DAY_CODES[day] for day in _weekdays(match[0]))


@_reads(rf"(?:every month|monthly) on the (\d\d?)(?:st|nd|rd|th)?|每个?月({_SMALL})[号日]")
def _monthly(match: re.Match[str], when: When) -> None:
    when.rule = f"FREQ=MONTHLY;BYMONTHDAY={_number(match[1] or match[2]):.0f}"


@_reads(rf"(?:every |each |每隔?)({_NUMBER})? ?个?({_UNIT})|(hour|dai|week|month|year)ly\b")
def _every(match: re.Match[str], when: When) -> None:
    if match[3]:
        when.rule = f"FREQ={match[3].upper()}LY"
        return
    count, unit = _number(match[1] or "1"), _unit(match[2])
    if unit == "hours" and count % 1:
        count, unit = count * 60, "minutes"
    interval = "" if count == 1 else f";INTERVAL={count:g}"
    when.rule = f"FREQ={_FREQUENCIES[list(_UNITS).index(unit)]}{interval}"
    if unit in ("seconds", "minutes", "hours"):
        when.delay = relativedelta() + timedelta(**{unit: count})


@_reads(
    rf"(?:on )?(?:(\d{{4}})[-/年])(\d\d?)[-/月](\d\d?)[日号]?T?|()({_SMALL})月({_SMALL})[日号]"
    rf"|(?:on )?(?P<words>(?:{_MONTH} \d\d?(?![\d:])(?:st|nd|rd|th)?"
    rf"|\d\d?(?:st|nd|rd|th)? {_MONTH})(?:,? \d{{4}})?)"
)
def _date(match: re.Match[str], when: When) -> None:
    if words := match["words"]:
        when.day = parser.parse(words, default=datetime.combine(when.today, time())).date()
    else:
        year, month, day = match.group(1, 2, 3) if match[1] else match.group(4, 5, 6)
        when.day = date(int(year or when.today.year), int(_number(month)), int(_number(day)))
    when.roll = None if re.search(r"\d{4}", match[0]) else relativedelta(years=1)


@_reads(
    rf"(?:in |after |过){_AMOUNTS}(?:[之以]?后)?|{_AMOUNTS}(?:[之以]?后|later|from now|(?<=[a-z ]))"
)
def _delay(match: re.Match[str], when: When) -> None:
    when.delay = relativedelta()
    for number, half, word in re.findall(_AMOUNT, match[0], re.IGNORECASE):
        count, unit = _number(number) + (0.5 if half else 0), _unit(word)
        if unit in ("months", "years"):
            when.delay += relativedelta(months=count * (12 if unit == "years" else 1))  # type: ignore[arg-type]
        else:
            when.delay += timedelta(**{unit: count})


@_reads(r"(?:the )?day after tomorrow|(today|tomorrow)\b|(今|明|大?后)(?:天|日|(?=[早晚]))")
def _near_day(match: re.Match[str], when: When) -> None:
    when.day = when.today + timedelta(_DAYS_AHEAD.get((match[1] or match[2] or "").lower(), 2))


@_reads(rf"(?:on |this |(next) )?{_WEEKDAY}|(?:(下)|本|这)?个?{_WEEK}{_HAN_WEEKDAY}")
def _weekday(match: re.Match[str], when: When) -> None:
    ahead = _weekdays(match[0])[0] - when.today.weekday()
    ahead = ahead + 7 if match[2] else (ahead - 1) % 7 + 1 if match[1] else ahead % 7
    when.day, when.roll = when.today + timedelta(ahead), relativedelta(weeks=1)


@_reads(
    r"(every |each |每)?(?:in the |this |at )?(?:(?:morning|afternoon|noon|evening|(to)?night)\b"
    rf"|凌晨|早[上晨]|上午|清晨|中午|下午|傍晚|晚上|夜里|(?<=[今明每])[早晚]|[早晚](?=\d|{_HAN}))"
)
def _period(match: re.Match[str], when: When) -> None:
    words = match[0].lower().replace("afternoon", "下午").replace("evening", "傍晚")
    when.period = next(hour for names, hour in _PERIODS.items() if re.search(names, words))
    when.rule = "FREQ=DAILY" if match[1] else when.rule
    when.day = when.today if match[2] else when.day


@_reads(
    r"(?:at )?(\d\d?)(?:[:.](\d\d))? ?([ap])\.?m\b\.?|(?:at )?(\d\d?):(\d\d)(?::\d\d)?"
    r"|at (\d\d?)(?:\.(\d\d))?(?: o'clock)?(?![\w/-])|(?:at )?midnight\b"
)
def _clock(match: re.Match[str], when: When) -> None:
    hour, minute = match[1] or match[4] or match[6] or "24", match[2] or match[5] or match[7] or "0"
    when.clock, when.is_exact = (int(hour), int(minute)), len(hour) == 2 and hour[0] == "0"
    if match[3]:
        if not 1 <= int(hour) <= 12:
            raise ValueError(hour)
        when.clock, when.is_exact = (int(hour) % 12 + 12 * (match[3] in "pP"), int(minute)), True


@_reads(
    rf"在?({_SMALL}) ?[点时]钟?(?:(半)|([一三])刻|(\d\d?|{_HAN}{{2,3}}|十|{_HAN}(?=分))分?|整)?"
)
def _chinese_clock(match: re.Match[str], when: When) -> None:
    minute = 30 if match[2] else 15 * _number(match[3]) if match[3] else _number(match[4] or "0")
    when.clock = int(_number(match[1])), int(minute)
