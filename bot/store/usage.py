"""Tokens spent, in a hash for each day: `errand:usage:DATE`."""

from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

import msgspec

from bot.store.connection import Store
from bot.store.inbox import SCRIPT

# Fields beside the accounts' own.
EVERYONE, NON_ADMINS = "everyone", "non-admins"


class Bill(msgspec.Struct):
    day: str
    payers: list[str]
    tokens: int


def today(zone: ZoneInfo) -> str:
    return datetime.now(zone).date().isoformat()


def next_midnight(zone: ZoneInfo) -> datetime:
    return datetime.combine(datetime.now(zone).date() + timedelta(days=1), time(), zone)


async def charge(store: Store, bill: Bill) -> None:
    await store.run(SCRIPT, "charge", msgspec.json.encode(bill))


async def spending(store: Store, day: str) -> dict[str, int]:
    fields = await store.call("HGETALL", f"errand:usage:{day}")
    return {payer: int(tokens) for payer, tokens in fields.items()}
