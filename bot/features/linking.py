"""Joins two accounts into one person, and parts them again."""

import msgspec

from bot.features.codes import TRIES_PER_HOUR, new_code, read_code
from bot.features.person import Feature, Link, Person
from bot.store.connection import Script, Store
from bot.store.throttle import Throttle

CODE_SECONDS = 600

_SCRIPT = Script(__file__)


class Offer(msgspec.Struct):
    account: str
    name: str
    conversation: str


class Links(Feature):
    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.tries = Throttle(store, "link", most=TRIES_PER_HOUR, seconds=3600)

    async def of(self, account: str) -> Link | None:
        found = await self._store.call("HGET", "errand:links", account)
        return msgspec.json.decode(found, type=Link) if found else None

    async def offer(self, offered: Offer) -> str:
        """A code for the other account to send. It replaces this account's last one."""
        code, call = new_code(), self._store.call
        await self._withdraw(offered.account)
        await call("SET", f"errand:offer:{offered.account}", code, "EX", CODE_SECONDS)
        await call("SET", f"errand:code:{code}", msgspec.json.encode(offered), "EX", CODE_SECONDS)
        return code

    async def find_offer(self, typed: str) -> Offer | None:
        found = await self._store.call("GET", f"errand:code:{read_code(typed)}")
        return msgspec.json.decode(found, type=Offer) if found else None

    async def join(self, typed: str, first: Offer, second: str) -> bool:
        """False if the code has just been used, or either account is already linked."""
        links = [
            msgspec.json.encode(Link(partner, first.account, first.conversation))
            for partner in (second, first.account)
        ]
        arguments = read_code(typed), first.account, links[0], second, links[1]
        return bool(await self._store.run(_SCRIPT, "join", *arguments))

    async def part(self, person: Person) -> None:
        if person.link:
            await self._store.call("HDEL", "errand:links", person.account, person.link.partner)

    async def export(self, person: Person) -> object:
        return person.link.partner if person.link else None

    async def erase(self, person: Person) -> None:
        for owner in person.owners:
            await self._withdraw(owner)
        await self.part(person)

    async def _withdraw(self, account: str) -> None:
        if code := await self._store.call("GETDEL", f"errand:offer:{account}"):
            await self._store.call("DEL", f"errand:code:{code}")
