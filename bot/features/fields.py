"""What plugins keep about a person. No value here can change how the bot treats anyone."""

from bot.features.person import Person
from bot.features.preferences import Preferences
from bot.store.profile import Section
from bot.toolkit.tool import ToolError

MAX_CHARS = 1_000_000  # For one person, as they are read with every message.


class PluginFields:
    def __init__(self, person: Person, preferences: Preferences) -> None:
        self.id = person.id
        self._fields, self._preferences = Section(person.profile, "field"), preferences

    def get(self, name: str) -> str:
        return self._fields.get(name) or self._preferences.as_text(name)

    async def set(self, name: str, value: str) -> None:
        value = str(value or "")
        kept = self._fields.items() | {name: value}
        is_growing = len(value) > len(self._fields.get(name))
        if is_growing and sum(map(len, [*kept, *kept.values()])) > MAX_CHARS:
            raise ToolError(f"Plugins may keep {MAX_CHARS} characters about one person.")
        await self._fields.set(name, value)
