"""The temperature units that a person can choose."""

from bot.support.text import fold

UNITS = ("celsius", "fahrenheit")
_SPELLINGS = {
    "celsius": ("c", "centigrade", "metric", "摄氏", "摄氏度"),
    "fahrenheit": ("f", "imperial", "华氏", "华氏度"),
}


def read_unit(typed: object) -> str:
    """The unit's own name, or what was typed if it is none."""
    word = fold(str(typed)).lstrip("° ")
    return next((unit for unit, spellings in _SPELLINGS.items() if word in spellings), word)
