"""Lasting facts about a person, kept among their other fields."""

import time

from bot.store.people import Person
from bot.support.i18n import _
from bot.support.text import fold
from bot.toolkit.tool import ToolError

MAX_FACTS = 50
MAX_FACT_CHARS = 200
_PREFIX = "fact:"


def facts(person: Person) -> dict[str, str]:
    """By an id that never changes, oldest first."""
    return person.starting_with(_PREFIX)


async def save(person: Person, fact: str) -> None:
    known = facts(person)
    if fold(fact) in map(fold, known.values()):
        return
    if not 0 < len(fact) <= MAX_FACT_CHARS:
        raise ToolError(_("A fact takes 1 to {most} characters.", most=MAX_FACT_CHARS))
    if len(known) >= MAX_FACTS:
        raise ToolError(_("Memory holds {most} facts and is full. Drop one first.", most=MAX_FACTS))
    await person.set(f"{_PREFIX}m{time.time_ns():x}", fact)


async def drop(person: Person, fact_id: str) -> None:
    await person.set(_PREFIX + fact_id, "")
