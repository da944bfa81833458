"""A person's histories, their pictures and files, and messages that wait or were set aside."""

from bot.features.person import Feature, Person
from bot.store.blobs import Files, Pictures
from bot.store.connection import Store
from bot.store.history import Histories
from bot.store.inbox import Inbox
from bot.store.throttle import Throttle
from bot.support.settings import Settings

EXPORTS_PER_HOUR = 10


class Conversations(Feature):
    def __init__(self, store: Store, settings: Settings) -> None:
        super().__init__(store)
        self.inbox = Inbox(store)
        self.histories = Histories(store, settings.history_days * 86400)
        self.pictures = Pictures(store, settings.media_megabytes * 2**20)
        self.files = Files(store)
        self.exports = Throttle(store, "export", most=EXPORTS_PER_HOUR, seconds=3600)

    async def export(self, person: Person) -> object:
        return {owner: await self._collect(owner) for owner in person.owners}

    async def erase(self, person: Person) -> None:
        for owner in person.owners:
            # The inbox first, so that a turn under way can no longer write.
            for part in self.inbox, self.histories, self.pictures, self.files:
                await part.erase(owner)

    async def _collect(self, owner: str) -> object:
        histories = await self.histories.of(owner)
        names = [name for turns in histories.values() for turn in turns for name in turn.pictures]
        return {
            "histories": histories,
            "pictures": await self.pictures.data_urls(names),
            "messages_set_aside": await self.inbox.set_aside(owner),
        }
