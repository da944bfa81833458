"""Whom a feature keeps data about, and what every feature must offer."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import msgspec

from bot.store.connection import Store
from bot.store.profile import Profile


class Link(msgspec.Struct, frozen=True):
    partner: str
    person: str
    """The account that asked for the code. The two use its data."""
    conversation: str
    """Their one private conversation."""


@dataclass(frozen=True)
class Person:
    """One account, or two linked ones under the id of the first."""

    account: str
    """The one that is speaking."""
    profile: Profile
    link: Link | None = None

    @property
    def id(self) -> str:
        return self.profile.person

    @property
    def owners(self) -> list[str]:
        """A linked second account also owns what it had before. The first never sees that."""
        return list(dict.fromkeys([self.id, self.account]))


class Feature(ABC):
    def __init__(self, store: Store) -> None:
        self._store = store

    @abstractmethod
    async def export(self, person: Person) -> object:
        """All that it keeps about them, in types that msgspec can encode."""

    @abstractmethod
    async def erase(self, person: Person) -> None:
        """Safe to repeat. Whatever stays must be named in docs/guarantees.md."""


class Profiles(Feature):
    """Covers every section: preferences, personas, memory and plugins' fields."""

    async def export(self, person: Person) -> object:
        return {one: (await Profile.load(self._store, one)).sections() for one in person.owners}

    async def erase(self, person: Person) -> None:
        for owner in person.owners:
            await Profile(self._store, owner).erase()
