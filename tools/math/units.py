"""Unit conversion, by pint."""

import itertools
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import pint

from bot import ToolError
from bot.support.i18n import _
from tools.math.arithmetic import Number

MAX_CHARS = 300

_NAMES = {
    "公里": "km", "千米": "km", "米": "m", "厘米": "cm", "毫米": "mm", "英里": "mile", "英尺": "ft",
    "英寸": "inch", "海里": "nmi", "公斤": "kg", "千克": "kg", "克": "g", "吨": "tonne", "磅": "lb",
    "盎司": "oz", "斤": "jin", "两": "liang", "亩": "chinese_mu", "升": "l", "毫升": "ml",
    "加仑": "gallon", "平方米": "m**2", "公顷": "hectare", "小时": "hour", "分钟": "minute",
    "秒": "s", "天": "day", "摄氏度": "degC", "华氏度": "degF", "°c": "degC", "°f": "degF",
    "°": "degree", "kph": "km/hour", "kmh": "km/hour", "kwh": "kWh", "fl oz": "floz",
    "mpg": "mile/gallon", "mbps": "Mbit/s", "gbps": "Gbit/s",
}  # fmt: skip
# To pint these are coulombs, farads and barns.
_LIKELIER = {"c": "degC", "f": "degF", "k": "K", "kb": "kB", "mb": "MB", "gb": "GB", "tb": "TB"}
_LIKELIER |= {"C": "degC", "F": "degF", "KB": "kB", "Kb": "kbit", "Mb": "Mbit", "Gb": "Gbit"}
_UNIT = r"(?:[^\W\d]|°)(?:[^\W\d]|[°/* ](?=[^\W\d])|\^-?\d(?!\d)|\^\(-?\d\))*"
_TERM = re.compile(
    rf"\s*((?:[-+*/^().,\d\s]|(?<=\d)e(?=[-+]?\d)|\bpi\b)*+)({_UNIT})", re.IGNORECASE
)


@cache
def _registry() -> Any:
    registry: Any = pint.UnitRegistry(cache_folder=None)
    for definition in ("jin = 500 g", "liang = 50 g", "chinese_mu = 2000 / 3 * m ** 2"):
        registry.define(definition)
    return registry


def convert(source: str, target: str, evaluate: Callable[[str], Number]) -> str:
    """`source` is one or more amounts with units, such as "5 ft 3 in"."""
    source, target = source.strip(), target.strip()
    terms = list(_TERM.finditer(source[:MAX_CHARS]))
    if (
        "".join(term[0] for term in terms) != source
        or not re.fullmatch(_UNIT, target[:MAX_CHARS])
        or len(terms) > 4
    ):
        raise ToolError(_("Write a conversion like this: 5 km to miles"))
    if any(term[1].lstrip().startswith(("*", "/", "^")) for term in terms):
        raise ToolError(_("Write a conversion like this: 5 km to miles"))
    amounts = [evaluate(term[1].strip() or "1") for term in terms]
    readings = [list(_readings(name)) for name in (target, *(term[2] for term in terms))]
    for goal, *units in itertools.product(*readings):
        try:
            first, *rest = (
                _registry().Quantity(float(a), u) for a, u in zip(amounts, units, strict=True)
            )
            result = sum(rest, first).to(goal)
        except (pint.PintError, OverflowError):
            continue
        # The units are spelled out, since "ton" or "gallon" may not be the one that was meant.
        value = round(result.magnitude, 10) if "degree_" in str(goal) else result.magnitude
        return f"{value + 0.0:.12g} {goal}" + _remark(goal, *units)
    raise ToolError(
        _("I cannot convert {source} to {target}.", source=source[:60], target=target[:60])
    )


def _readings(name: str) -> Iterator[Any]:
    plain = re.sub(r"^degrees? (?=[cf])", "", name, flags=re.IGNORECASE).replace("^", "**")
    spellings = [_NAMES.get(plain.lower()), _LIKELIER.get(plain), plain, plain.lower()]
    for spelling in dict.fromkeys(filter(None, [*spellings, plain.lower().replace(" ", "_")])):
        try:
            yield _registry().parse_units(spelling)
        except Exception:  # pint's parser raises all kinds.
            continue


def _remark(*units: Any) -> str:
    regional = {"gallon", "pint", "quart", "cup", "fluid_ounce", "ton"}
    return (
        " " + _("(US measure)")
        if regional & set(re.findall(r"\w+", " ".join(map(str, units))))
        else ""
    )
