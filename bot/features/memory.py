"""Lasting facts about a person."""

import time

from bot.features.person import Person
from bot.store.profile import Section
from bot.support.i18n import _
from bot.support.text import fold
from bot.toolkit.tool import ToolError

MAX_FACTS = 50
MAX_FACT_CHARS = 200


class Memory:
    def __init__(self, person: Person) -> None:
        self._facts = Section(person.profile, "fact")

    @property
    def facts(self) -> dict[str, str]:
        """By an id that never changes, oldest first."""
        return self._facts.items()

    def is_new(self, fact: str) -> bool:
        """Raises `ToolError` if it could not be saved."""
        if fold(fact) in map(fold, self.facts.values()):
            return False
        if not 0 < len(fact) <= MAX_FACT_CHARS:
            raise ToolError(_("A fact takes 1 to {most} characters.", most=MAX_FACT_CHARS))
        if len(self.facts) >= MAX_FACTS:
            raise ToolError(
                _("Memory holds {most} facts and is full. Drop one first.", most=MAX_FACTS)
            )
        return True

    async def save(self, fact: str) -> None:
        if self.is_new(fact):
            await self._facts.set(f"m{time.time_ns():x}", fact)

    async def drop(self, fact_id: str) -> None:
        await self._facts.set(fact_id, "")
