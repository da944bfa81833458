"""Looks a sender up."""

import asyncio
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from bot.features.access import Access, Rank
from bot.features.linking import Links
from bot.features.person import Person
from bot.features.preferences import Preferences
from bot.messages import Incoming
from bot.store.connection import Store
from bot.store.profile import Profile
from bot.support.i18n import match_language
from bot.support.settings import Settings


@dataclass(frozen=True)
class Standing:
    """All that decides how one sender is treated, here and now."""

    rank: Rank
    person: Person
    preferences: Preferences
    default_language: str
    default_zone: ZoneInfo

    @property
    def language(self) -> str:
        return self.preferences.language or self.default_language

    @property
    def zone(self) -> ZoneInfo:
        return self.preferences.own_zone or self.default_zone

    @property
    def is_admin(self) -> bool:
        return self.rank == "admin"

    @property
    def is_allowed(self) -> bool:
        return self.rank in ("admin", "user")


class People:
    def __init__(self, store: Store, settings: Settings, access: Access, links: Links) -> None:
        self._store, self._settings, self._access, self._links = store, settings, access, links

    async def standing(self, incoming: Incoming) -> Standing:
        return await self.look_up(
            incoming.account, (*incoming.groups, *incoming.roles), incoming.locale
        )

    async def look_up(
        self, account: str, scopes: tuple[str, ...] = (), locale: str = ""
    ) -> Standing:
        """One round trip, and a second for the few who are linked."""
        settings = self._settings
        link, rank, profile = await asyncio.gather(
            self._links.of(account),
            self._access.rank(account, scopes),
            Profile.load(self._store, account),
        )
        if link:
            rank, profile = await asyncio.gather(
                self._access.rank(account, scopes, link.partner),
                Profile.load(self._store, link.person),
            )
        person = Person(account, profile, link)
        language = match_language(locale) or settings.language
        return Standing(rank, person, Preferences(person, settings), language, settings.timezone)
