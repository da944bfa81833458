"""How a person has asked the bot to act, in each of their conversations."""

from bot.features.person import Person
from bot.store.profile import Section
from bot.support.i18n import _
from bot.toolkit.tool import ToolError

MAX_PERSONA_CHARS = 4_000
MAX_PERSONAS = 100


class Persona:
    def __init__(self, person: Person, conversation: str) -> None:
        self._all, self._conversation = Section(person.profile, "persona"), conversation

    @property
    def words(self) -> str:
        return self._all.get(self._conversation)

    async def set(self, words: str) -> None:
        """No words remove it."""
        if len(words) > MAX_PERSONA_CHARS:
            raise ToolError(
                _("That is over the limit of {most} characters.", most=MAX_PERSONA_CHARS)
            )
        if words and not self.words and len(self._all.items()) >= MAX_PERSONAS:
            raise ToolError(
                _("You have personas in {most} conversations. Remove one first.", most=MAX_PERSONAS)
            )
        await self._all.set(self._conversation, words)
