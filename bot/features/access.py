"""Who may use the bot."""

from typing import Literal

from bot.features.codes import TRIES_PER_HOUR, new_code, read_code
from bot.features.person import Feature, Person
from bot.platforms import Platforms
from bot.store.connection import Script, Store
from bot.store.throttle import Throttle
from bot.support.settings import Settings

CLAIM_SECONDS = 7 * 86400

_SCRIPT = Script(__file__)
Rank = Literal["admin", "user", "stranger", "banned"]


class Access(Feature):
    def __init__(self, store: Store, settings: Settings, platforms: Platforms) -> None:
        super().__init__(store)
        self._settings, self._platforms = settings, platforms
        self.claim_tries = Throttle(store, "claim", most=TRIES_PER_HOUR, seconds=3600)
        self.requests = Throttle(store, "asked", seconds=86400)
        """Strangers of whom the admins have heard."""

    async def rank(self, account: str, scopes: tuple[str, ...] = (), partner: str = "") -> Rank:
        """`scopes` are the group and roles of the place. A linked `partner` shares only bans."""
        grants = await self._store.call("HMGET", "errand:grants", account, partner, *scopes)
        own, _partners, *here = grants
        # Whoever is at the terminal can read the settings and the store anyway.
        if own == "owner" or account in self._settings.admins or self._platforms.is_local(account):
            return "admin"
        if "deny" in grants:
            return "banned"
        is_listed = not self._settings.allowed.isdisjoint(("*", account, *scopes))
        return "user" if is_listed or "allow" in (own, *here) else "stranger"

    async def grant(self, target: str, verdict: Literal["allow", "deny"]) -> bool:
        """False for an admin, whom neither changes."""
        if await self.rank(target) == "admin":
            return False
        await self._store.call("HSET", "errand:grants", target, verdict)
        return True

    async def admins(self) -> set[str]:
        return {*self._settings.admins, *await self._store.call("HVALS", "errand:owners")}

    async def claim_code(self, *, fresh: bool) -> str:
        """Replicas that start together all print the same code."""
        code = new_code()
        only_if_none = () if fresh else ("NX",)
        await self._store.call("SET", "errand:claim", code, *only_if_none)
        return str(await self._store.call("GETEX", "errand:claim", "EX", CLAIM_SECONDS) or code)

    async def claim(self, account: str, typed: str) -> bool:
        return bool(await self._store.run(_SCRIPT, "claim", account, read_code(typed)))

    async def export(self, person: Person) -> object:
        return await self._store.call("HGET", "errand:grants", person.account)

    async def erase(self, person: Person) -> None:
        """Grants and bans are the admins' decisions, and stay."""
