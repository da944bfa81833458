"""A person's histories, with their pictures, and the messages that wait or were set aside."""

import json

from bot.features.person import Feature, Person
from bot.store import history
from bot.store.connection import Store
from bot.store.media import Media
from bot.turns import decode_turn


class Conversations(Feature):
    def __init__(self, store: Store, media: Media) -> None:
        super().__init__(store)
        self._media = media

    async def export(self, person: Person) -> object:
        return {owner: await self._collect(owner) for owner in person.owners}

    async def erase(self, person: Person) -> None:
        for owner in person.owners:
            for conversation in await history.conversations_of(self._store, owner):
                await history.erase(self._store, conversation, with_queue=False)
            await self._media.erase(owner)
            await self._store.call("DEL", f"errand:places:{owner}", f"errand:set-aside:{owner}")

    async def _collect(self, owner: str) -> object:
        conversations = {
            name: list(map(decode_turn, await history.read(self._store, name)))
            for name in await history.conversations_of(self._store, owner)
        }
        pictures = [
            name for turns in conversations.values() for turn in turns for name in turn.pictures
        ]
        set_aside = await self._store.call("LRANGE", f"errand:set-aside:{owner}", 0, -1)
        return {
            "histories": {name: turns for name, turns in conversations.items() if turns},
            "pictures": await self._media.get(pictures),
            "messages_set_aside": [json.loads(message)["text"] for message in set_aside],
        }
