"""Joins two accounts into one person, and parts them again."""

import msgspec

from bot.store.access import new_code, read_code
from bot.store.connection import Store
from bot.store.people import SCRIPT, Link

CODE_SECONDS = 600


class Offer(msgspec.Struct):
    account: str
    name: str
    conversation: str


async def offer(store: Store, offered: Offer) -> str:
    """A code for the other account to send. It replaces this account's last one."""
    code = new_code()
    await withdraw(store, offered.account)
    await store.call("SET", f"errand:offer:{offered.account}", code, "EX", CODE_SECONDS)
    await store.call("SET", f"errand:code:{code}", msgspec.json.encode(offered), "EX", CODE_SECONDS)
    return code


async def withdraw(store: Store, account: str) -> None:
    if code := await store.call("GETDEL", f"errand:offer:{account}"):
        await store.call("DEL", f"errand:code:{code}")


async def find_offer(store: Store, typed: str) -> Offer | None:
    found = await store.call("GET", f"errand:code:{read_code(typed)}")
    return msgspec.json.decode(found, type=Offer) if found else None


async def join(store: Store, typed: str, first: Offer, second: str, day: str) -> bool:
    """False if the code has just been used, or either account is already linked."""
    links = [
        msgspec.json.encode(Link(partner, first.account, first.conversation))
        for partner in (second, first.account)
    ]
    arguments = read_code(typed), first.account, links[0], second, links[1], day
    return bool(await store.run(SCRIPT, "link", *arguments))


async def part(store: Store, account: str, link: Link) -> None:
    await store.call("HDEL", "errand:links", account, link.partner)
