"""Words that nobody asked for. They go through the inbox, so they outlast crashes and outages."""

import logging
import secrets
import time
from collections.abc import Callable

from bot.features.access import Access
from bot.features.people import People
from bot.jobs import Answer, ConversationId, Job
from bot.messages import Incoming, Place, platform_of, private_place
from bot.reply.courier import Courier
from bot.store.admission import Entry
from bot.store.inbox import Inbox
from bot.store.leases import Presence
from bot.store.throttle import Throttle
from bot.support.i18n import _, language
from bot.support.text import escape, one_line

ALERT_EVERY_SECONDS = 24 * 3600

log = logging.getLogger(__name__)


class Notices:
    def __init__(self, inbox: Inbox, courier: Courier, people: People, access: Access) -> None:
        self._inbox, self._people, self._access = inbox, people, access
        self._alerts = Throttle(inbox.store, "alert", seconds=ALERT_EVERY_SECONDS)
        self.send_privately = courier.send_privately

    async def reply(self, to: Incoming, words: str) -> None:
        """With no words, only clear the message's placeholder."""
        if words or to.placeholder:
            await self._post(to.account, to.place, Answer(words), to.placeholder)

    async def tell(self, account: str, compose: Callable[[], Answer]) -> None:
        """In private. `compose` runs in the reader's language."""
        if await self._can_reach(account):
            ours = language.set((await self._people.look_up(account)).language)
            try:
                await self._post(account, private_place(account), compose())
            finally:
                language.reset(ours)

    async def tell_admins(self, compose: Callable[[], Answer]) -> None:
        for admin in await self._access.admins():
            await self.tell(admin, compose)

    async def alert(
        self, topic: str, words: str, cause: str = "", detail: str = "", **values: object
    ) -> None:
        """Tell the log and the admins of something to mend, once a day for each topic."""

        def compose() -> Answer:
            escaped = {name: escape(str(value)) for name, value in values.items()}
            quoted = f"\n\n> {escape(one_line(detail, 400))}" if detail else ""
            return Answer(f"⚠️ {_(words, **escaped)} {_(cause)}{quoted}")

        # One that no admin could hear, as from `errand doctor`, does not use up the day's.
        is_heard = any([await self._can_reach(one) for one in await self._access.admins()])
        if await self._alerts.allows(f"{topic}:{is_heard}"):
            log.warning("%s", f"{words.format(**values)} {cause}".strip())
            await self.tell_admins(compose)

    async def _can_reach(self, account: str) -> bool:
        return await Presence(self._inbox.store, platform_of(account)).is_taken()

    async def _post(
        self, account: str, place: Place, notice: Answer, placeholder: str = ""
    ) -> None:
        line, event = f"{account}!notices/{place.chat}", f"notice:{secrets.token_hex(8)}"
        incoming = Incoming(event, account, line, place, "", time.time(), placeholder=placeholder)
        job = Job(place.platform, False, False, incoming, ConversationId(line), notice=notice)
        await self._inbox.put([Entry.of(job)])
