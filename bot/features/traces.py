"""What a person leaves in stores that are not theirs: the tools' cache, and adapters' notes."""

from bot.features.person import Feature, Person
from bot.messages import platform_of
from bot.store.cache import Cache
from bot.store.notes import StoredNotes


class Traces(Feature):
    async def export(self, person: Person) -> object:
        """Cached results are public pages and forecasts, so only the notes are theirs."""
        return {one: await self._notes(one).about(one) for one in person.owners}

    async def erase(self, person: Person) -> None:
        for owner in person.owners:
            await self._notes(owner).erase(owner)
            await Cache(self._store).erase(owner)

    def _notes(self, account: str) -> StoredNotes:
        return StoredNotes(self._store, platform_of(account))
