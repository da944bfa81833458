"""Reads the requests of errands.toml, and judges what came of one."""

import re
from datetime import datetime, time, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import msgspec

ZONE = ZoneInfo("Asia/Shanghai")

_RAW = re.compile(
    r"</?(tool_|function|think)|<[|｜]|\[TOOL_CALLS|[\"']arguments[\"']"
    r"|\b[a-z]+_[a-z]+\(|day \d{4}-\S+ \S+\]|用中文回答"
)
_FAILED = re.compile("^[⚠⏹]|here is what the tools returned|工具返回", re.MULTILINE)
# Errand's own additions say nothing of the model's figures or language.
_FOOTER = re.compile(
    r"^(Sources:|来源[:：])(?s:.*)|^[⏰🧠].*|^(Weather data|天气数据).*", re.MULTILINE
)


class Reminder(msgspec.Struct, forbid_unknown_fields=True):
    about: str
    minutes: int = 0
    at: str = ""
    days: int | None = None
    weekdays: list[int] = []

    def due(self, now):
        """When it would first be due, if it were set now."""
        if self.minutes:
            return now + timedelta(minutes=self.minutes)
        today = datetime.combine(now.date(), time.fromisoformat(self.at), ZONE)
        if self.days is not None:
            return today + timedelta(self.days)
        coming = (today + timedelta(days) for days in range(8))
        return next(t for t in coming if t > now and t.isoweekday() in (self.weekdays or range(8)))


class Errand(msgspec.Struct, forbid_unknown_fields=True):
    id: str
    say: list[str]
    figures: list[float] = []
    words: list[str] = []
    never: list[str] = []
    reminders: list[Reminder] = []
    client: str = ""
    held_out: bool = False

    @property
    def kind(self):
        return self.id.split("-")[0]

    @property
    def language(self):
        return self.id.split("-")[1]


def read_errands():
    tables = msgspec.toml.decode(Path(__file__).with_name("errands.toml").read_bytes())
    return [msgspec.convert(table | {"id": name}, Errand) for name, table in tables.items()]


def faults(errand, answers, listed, started, ended):
    """`listed` is what /reminders showed afterwards."""
    said = _FOOTER.sub("", answers[-1]).strip()
    checks = {
        "raw markup or a time stamp shown": not any(map(_RAW.search, answers)),
        "the turn failed": not _FAILED.search(answers[-1]),
        "wrong language": _language(said or answers[-1]) in (errand.language, None),
        **{f"no {figure:g}": _has_figure(said, figure) for figure in errand.figures},
        **{f"no {word}": re.search(word, said, re.IGNORECASE) for word in errand.words},
        **{f"says {word}": not re.search(word, said, re.IGNORECASE) for word in errand.never},
    }
    due = [
        (datetime.fromisoformat(moment).replace(tzinfo=ZONE), line)
        for moment, line in re.findall(r"(\d{4}-\d\d-\d\d \d\d:\d\d)(.*)", listed)
    ]
    checks[f"{len(due)} reminders set"] = len(due) == len(errand.reminders)
    for wanted in errand.reminders:
        earliest, latest = wanted.due(started).replace(second=0, microsecond=0), wanted.due(ended)
        checks[f"no reminder of {wanted.about} at {earliest:%F %R}"] = any(
            earliest <= moment <= latest and re.search(wanted.about, line, re.IGNORECASE)
            for moment, line in due
        )
    return [fault for fault, is_fine in checks.items() if not is_fine]


def _language(text):
    """None for an answer such as "42"."""
    hanzi, words = len(re.findall("[\u4e00-\u9fff]", text)), len(re.findall("[A-Za-z]{3,}", text))
    if not hanzi and words < 2:
        return None
    return "zh" if hanzi > words else "en"


def _has_figure(text, figure):
    """To the figure's own decimals, so 3.14159 counts as 3.14."""
    text = re.sub("(−|零下|minus )", "-", re.sub(r"(?<=\d),(?=\d{3})", "", text))
    decimals = len(str(figure).partition(".")[2].rstrip("0"))
    numbers = map(float, re.findall(r"(?<![\d.])-?\d+(?:\.\d+)?", text))
    return any((round(number, decimals) if decimals else number) == figure for number in numbers)
