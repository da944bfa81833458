"""What is kept about a person: preferences, memories and the link between two accounts."""

from dataclasses import dataclass, field

import msgspec

from bot.store.connection import Script, Store

SCRIPT = Script(__file__)


class Link(msgspec.Struct, frozen=True):
    partner: str
    person: str
    """The account that asked for the code. The two use its data."""
    conversation: str
    """Their one private conversation."""


@dataclass
class Person:
    """One account, or two linked ones under the id of the first."""

    store: Store = field(repr=False)
    id: str
    fields: dict[str, str] = field(default_factory=dict, repr=False)
    link: Link | None = None

    def get(self, name: str) -> str:
        return self.fields.get(name, "")

    def starting_with(self, prefix: str) -> dict[str, str]:
        """The fields under `prefix`, by the rest of their names, in order."""
        names = sorted(name for name in self.fields if name.startswith(prefix))
        return {name.removeprefix(prefix): self.fields[name] for name in names}

    async def set(self, name: str, value: str) -> None:
        """Keep a preference for good. An empty value removes it."""
        if value == self.get(name):
            return
        if value:
            self.fields[name] = value
            await self.store.call("HSET", f"errand:person:{self.id}", name, value)
        else:
            del self.fields[name]
            await self.store.call("HDEL", f"errand:person:{self.id}", name)
