"""Who may use the bot."""

import secrets
from dataclasses import dataclass
from typing import Literal
from zoneinfo import ZoneInfo

import msgspec

from bot.messages import Incoming
from bot.platforms import Platforms
from bot.store import usage
from bot.store.connection import Store
from bot.store.people import SCRIPT, Link, Person
from bot.support.i18n import match_language
from bot.support.settings import Settings
from bot.support.text import fold

CLAIM_SECONDS = 7 * 86400
# No letters that look like digits. Twelve of these are 59 bits.
_CODE_LETTERS = "23456789ABCDEFGHJKMNPQRSTVWXYZ"

Rank = Literal["admin", "user", "stranger", "banned"]


def new_code() -> str:
    return "".join(secrets.choice(_CODE_LETTERS) for _ in range(12))


def read_code(typed: str) -> str:
    return "".join(filter(str.isalnum, fold(typed))).upper()[:32]


@dataclass(frozen=True)
class Standing:
    """All that decides how one sender is treated, here and now."""

    rank: Rank
    person: Person
    language: str
    zone: ZoneInfo
    spent: int
    spent_by_non_admins: int

    @property
    def is_admin(self) -> bool:
        return self.rank == "admin"

    @property
    def is_allowed(self) -> bool:
        return self.rank in ("admin", "user")


class Access:
    def __init__(self, store: Store, settings: Settings, platforms: Platforms) -> None:
        self._store, self._settings, self._platforms = store, settings, platforms

    async def standing(self, incoming: Incoming) -> Standing:
        return await self.look_up(
            incoming.account, (*incoming.groups, *incoming.roles), incoming.locale
        )

    async def look_up(
        self, account: str, scopes: tuple[str, ...] = (), locale: str = ""
    ) -> Standing:
        settings = self._settings
        encoded, grants, fields, spent = await self._store.run(
            SCRIPT, "look_up", usage.today(settings.timezone), account, *scopes
        )
        link = msgspec.json.decode(encoded, type=Link) if encoded else None
        preferences = dict(zip(fields[::2], fields[1::2], strict=True))
        person = Person(self._store, link.person if link else account, preferences, link)
        return Standing(
            self._rank(account, scopes, grants),
            person,
            person.get("language") or match_language(locale) or settings.language,
            ZoneInfo(zone) if (zone := person.get("timezone")) else settings.timezone,
            int(spent[0] or 0),
            int(spent[1] or 0),
        )

    def _rank(self, account: str, scopes: tuple[str, ...], grants: list[str | None]) -> Rank:
        own, _partners, *here = grants
        # Whoever is at the terminal can read the settings and the store anyway.
        if own == "owner" or account in self._settings.admins or self._platforms.is_local(account):
            return "admin"
        if "deny" in grants:
            return "banned"
        is_listed = not self._settings.allowed.isdisjoint(("*", account, *scopes))
        return "user" if is_listed or "allow" in (own, *here) else "stranger"

    async def grant(self, target: str, verdict: Literal["allow", "deny"]) -> None:
        await self._store.call("HSET", "errand:grants", target, verdict)

    async def admins(self) -> set[str]:
        return {*self._settings.admins, *await self._store.call("HVALS", "errand:owners")}

    async def claim_code(self, *, fresh: bool) -> str:
        """Replicas that start together all print the same code."""
        code = new_code()
        only_if_none = () if fresh else ("NX",)
        await self._store.call("SET", "errand:claim", code, *only_if_none)
        return str(await self._store.call("GETEX", "errand:claim", "EX", CLAIM_SECONDS) or code)

    async def claim(self, account: str, typed: str) -> bool:
        return bool(await self._store.run(SCRIPT, "claim", account, read_code(typed)))
