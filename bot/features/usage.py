"""Tokens spent, and the daily budgets. Admins have none."""

import asyncio
import random
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

import msgspec

from bot.features.people import Standing
from bot.features.person import Feature, Person
from bot.store.connection import Script, Store
from bot.support.deadline import clock_paused
from bot.support.i18n import _
from bot.support.settings import Settings
from bot.support.zones import zone_label

_SCRIPT = Script(__file__)
_EVERYONE, _NON_ADMINS = "everyone", "non-admins"  # Payers beside the accounts.


class OverBudget(Exception):
    """The message is for the user."""


class _Bill(msgspec.Struct):
    id: str
    day: str
    payers: list[str]
    budgets: list[tuple[str, int]]


@dataclass(frozen=True)
class Spending:
    everyone: int
    non_admins: int
    by_account: dict[str, int]


class Usage(Feature):
    def __init__(self, store: Store, settings: Settings) -> None:
        super().__init__(store)
        self._settings = settings

    async def reserve(self, standing: Standing, estimate: int) -> Callable[[int], None]:
        """Charge for a request before it is made. What is returned takes the real cost."""
        bill = self._bill(standing, estimate)
        encoded = msgspec.json.encode(bill)

        def settle(tokens: int) -> None:  # Not awaited, so that a cancelled turn can pay too.
            self._store.run(_SCRIPT, "settle", encoded, tokens - estimate)

        verdict = self._store.run(_SCRIPT, "reserve", encoded)
        if not any(most for _payer, most in bill.budgets):
            return settle
        try:
            while (payer := await verdict) == "wait":
                with clock_paused():
                    await asyncio.sleep(random.uniform(0.2, 0.8))
                verdict = self._store.run(_SCRIPT, "reserve", encoded)
        except asyncio.CancelledError:
            settle(0)
            raise
        if payer == _NON_ADMINS:
            words = _("The bot has used up its token budget for today.")
        elif payer:
            words = _("You have used up today's token budget.")
        else:
            return settle
        raise OverBudget(f"{words} {self.renewal(standing.zone)}")

    async def check(self, standing: Standing) -> None:
        """Raises `OverBudget` if no request could be made now."""
        (await self.reserve(standing, 0))(0)

    async def pool(self, *accounts: str) -> None:
        """Two accounts that have been linked share what they have spent."""
        await self._store.run(_SCRIPT, "pool", self._today(), *sorted(accounts))

    async def spent(self, account: str) -> int:
        return int(await self._store.call("HGET", f"errand:usage:{self._today()}", account) or 0)

    async def spending(self) -> Spending:
        fields = await self._store.call("HGETALL", f"errand:usage:{self._today()}")
        spent = {payer: int(tokens) for payer, tokens in fields.items() if int(tokens)}
        return Spending(spent.pop(_EVERYONE, 0), spent.pop(_NON_ADMINS, 0), spent)

    def renewal(self, zone: ZoneInfo) -> str:
        ours = self._settings.timezone
        midnight = datetime.combine(datetime.now(ours).date() + timedelta(days=1), time(), ours)
        hours, minutes = divmod(int((midnight - datetime.now(UTC)).total_seconds()) // 60 + 1, 60)
        return _(
            "It renews in {hours} h {minutes} min, at {time} ({zone}).",
            hours=hours,
            minutes=minutes,
            time=f"{midnight.astimezone(zone):%H:%M}",
            zone=zone_label(zone),
        )

    async def export(self, person: Person) -> object:
        return {"tokens_today": await self.spent(person.account)}

    async def erase(self, person: Person) -> None:
        """Spending stays until it expires, or erasing would renew a budget."""

    def _bill(self, standing: Standing, estimate: int) -> _Bill:
        """Linked accounts are both charged, so that each shows what the two have spent."""
        person, settings = standing.person, self._settings
        payers = [person.account, _EVERYONE, *([person.link.partner] if person.link else [])]
        budgets = [(person.account, 0 if standing.is_admin else settings.daily_tokens)]
        if not standing.is_admin:
            payers.append(_NON_ADMINS)
            budgets.append((_NON_ADMINS, settings.total_daily_tokens))
        return _Bill(f"{estimate}:{secrets.token_hex(6)}", self._today(), payers, budgets)

    def _today(self) -> str:
        return datetime.now(self._settings.timezone).date().isoformat()
