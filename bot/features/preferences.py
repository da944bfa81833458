"""What each person has chosen. A stored value that makes no sense counts as no choice."""

from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from bot.features.person import Person
from bot.store.profile import Section
from bot.support.i18n import LANGUAGES
from bot.support.settings import Settings
from bot.support.units import UNITS


class Preferences:
    def __init__(self, person: Person, settings: Settings) -> None:
        self._chosen, self._settings = Section(person.profile, "preference"), settings

    @property
    def language(self) -> str:
        return code if (code := self._chosen.get("language")) in LANGUAGES else ""

    @property
    def unit(self) -> str:
        return unit if (unit := self._chosen.get("unit")) in UNITS else ""

    @property
    def model(self) -> str:
        return self._chosen.get("model")

    @property
    def own_zone(self) -> ZoneInfo | None:
        try:
            return ZoneInfo(name) if (name := self._chosen.get("timezone")) else None
        except (ZoneInfoNotFoundError, ValueError, OSError):
            return None

    @property
    def zone(self) -> ZoneInfo | None:
        """The host's own zone is no guide to the user's, so only one that was set counts."""
        is_set = "timezone" in self._settings.model_fields_set
        return self.own_zone or (self._settings.timezone if is_set else None)

    def as_text(self, name: str) -> str:
        return self._chosen.get(name)

    async def set_language(self, code: str) -> None:
        await self._chosen.set("language", code)

    async def set_unit(self, unit: str) -> None:
        await self._chosen.set("unit", unit)

    async def set_model(self, name: str) -> None:
        await self._chosen.set("model", name)

    async def set_zone(self, zone: ZoneInfo) -> None:
        await self._chosen.set("timezone", str(zone))
