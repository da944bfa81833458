"""Every feature. A new one is a field here, which is all that /export and /forget need."""

from dataclasses import dataclass

from bot.features.access import Access
from bot.features.conversations import Conversations
from bot.features.disk import Disk
from bot.features.linking import Links
from bot.features.person import Feature, Person, Profiles
from bot.features.reminders.stored import Reminders
from bot.features.traces import Traces
from bot.features.usage import Usage
from bot.platforms import Platforms
from bot.store.connection import Store
from bot.support.settings import Settings


@dataclass(frozen=True)
class Features:
    """In the order of erasing. Turns under way are ended first, as they could write to the rest.
    The link goes late, as an erase that is repeated after a crash finds the rest through it."""

    conversations: Conversations
    reminders: Reminders
    profiles: Profiles
    traces: Traces
    access: Access
    usage: Usage
    links: Links
    disk: Disk

    @classmethod
    def on(cls, store: Store, settings: Settings, platforms: Platforms) -> "Features":
        return cls(
            Conversations(store, settings),
            Reminders(store),
            Profiles(store),
            Traces(store),
            Access(store, settings, platforms),
            Usage(store, settings),
            Links(store),
            Disk(store),
        )

    async def export(self, person: Person) -> dict[str, object]:
        found = {name: await feature.export(person) for name, feature in self._all().items()}
        return {"account": person.account, **{name: data for name, data in found.items() if data}}

    async def erase(self, person: Person) -> None:
        for feature in self._all().values():
            await feature.erase(person)

    async def keeps_words_of(self, person: Person) -> bool:
        has_history = await self.conversations.histories.names(person.id)
        return bool(
            person.profile.fields or person.link or has_history or await self.reminders.of(person)
        )

    def _all(self) -> dict[str, Feature]:
        return vars(self)
