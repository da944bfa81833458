"""One hash for each person, `errand:person:PERSON`, for small things that every message needs.

It is read in one command. Each feature that uses it has a section, and sees no other.
"""

from dataclasses import dataclass, field

from bot.store.connection import Store


@dataclass(frozen=True)
class Profile:
    store: Store = field(repr=False)
    person: str
    fields: dict[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    async def load(cls, store: Store, person: str) -> "Profile":
        return cls(store, person, await store.call("HGETALL", _key(person)))

    def sections(self) -> dict[str, dict[str, str]]:
        names = sorted({name.partition(":")[0] for name in self.fields})
        return {name: Section(self, name).items() for name in names}

    async def erase(self) -> None:
        self.fields.clear()
        await self.store.call("DEL", _key(self.person))


class Section:
    def __init__(self, profile: Profile, name: str) -> None:
        self._profile, self._prefix = profile, f"{name}:"

    def get(self, name: str) -> str:
        return self._profile.fields.get(self._prefix + name, "")

    def items(self) -> dict[str, str]:
        """In the order of their names."""
        fields = self._profile.fields
        names = sorted(name for name in fields if name.startswith(self._prefix))
        return {name.removeprefix(self._prefix): fields[name] for name in names}

    async def set(self, name: str, value: str) -> None:
        """Keep it for good. An empty value removes it."""
        if value == self.get(name):
            return
        profile, name = self._profile, self._prefix + name
        if value:
            profile.fields[name] = value
            await profile.store.call("HSET", _key(profile.person), name, value)
        else:
            del profile.fields[name]
            await profile.store.call("HDEL", _key(profile.person), name)


def _key(person: str) -> str:
    return f"errand:person:{person}"
