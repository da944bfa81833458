"""Time zones as people name them."""

import itertools
import re
from functools import cache
from importlib.resources import files
from zoneinfo import ZoneInfo

from bot.support.text import fold

# What users of this bot type that the zone database does not list.
_OTHER_NAMES = {
    "Asia/Shanghai": (
        "beijing",
        "china",
        "北京",
        "北京时间",
        "上海",
        "中国",
        "深圳",
        "广州",
        "成都",
        "杭州",
    ),
    "Asia/Hong_Kong": ("香港",),
    "Asia/Taipei": ("台北", "台湾"),
    "Asia/Tokyo": ("东京", "日本"),
    "Asia/Singapore": ("新加坡",),
    "Asia/Kolkata": ("india", "delhi", "mumbai"),
    "Europe/London": ("uk", "伦敦"),
    "America/New_York": ("纽约", "est", "edt"),
    "America/Los_Angeles": ("san francisco", "seattle", "洛杉矶", "pst", "pdt"),
}


def read_zone(typed: str) -> ZoneInfo | None:
    wish = fold(typed)
    if offset := re.fullmatch(r"(?:utc|gmt)? ?([+-]) ?(\d\d?)(?::?00)?", wish):
        hours = int(offset[1] + offset[2])
        # The database has these with the sign reversed.
        return ZoneInfo(f"Etc/GMT{-hours:+}") if -12 <= hours <= 14 else None
    other = (zone for zone, names in _OTHER_NAMES.items() if wish in names)
    name = next(other, None) or _zones_by_name().get(wish.replace(" ", "_"))
    return ZoneInfo(name) if name else None


@cache
def _zones_by_name() -> dict[str, str]:
    """By full name and by city, in lower case."""
    zones = files("tzdata").joinpath("zones").read_text(encoding="utf-8").split()
    by_city = {zone.rpartition("/")[2].lower(): zone for zone in zones}
    return by_city | {zone.lower(): zone for zone in zones}


def zone_label(zone: ZoneInfo | str) -> str:
    offset = re.fullmatch(r"Etc/GMT([+-]\d+)", str(zone))
    return f"UTC{-int(offset[1]):+}" if offset else str(zone)


def mentions_zone(text: str) -> bool:
    """Whether a message may name a time zone, or a place that stands for one."""
    if re.search(
        r"\b[A-Z]{1,3}T\b|(?i:\b(?:utc|gmt|time|timezone)\b)|时区|时间", text := text[:2000]
    ):
        return True
    words = re.findall(r"[a-z_/]+", text := fold(text))
    pairs = map(" ".join, itertools.pairwise(words))
    others = (name for names in _OTHER_NAMES.values() for name in names if not name.isascii())
    return any(map(read_zone, [*words, *pairs])) or any(name in text for name in others)
