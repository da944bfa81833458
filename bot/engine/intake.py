"""Checks access, size and rate, and puts what passes in the inbox."""

import asyncio
import logging
from collections.abc import Sequence

from msgspec.structs import replace

from bot.engine.command import Command, Commands
from bot.engine.refusals import MAX_TEXT_CHARS, Refusals
from bot.features.catalogue import Features
from bot.features.people import People, Standing
from bot.jobs import ConversationId, Job, Trigger
from bot.messages import Incoming
from bot.platforms import Platforms
from bot.store.admission import Entry, Verdict
from bot.support.settings import Settings
from bot.support.text import well_formed

OUTSIDERS_PER_MINUTE = 5
MAX_BUSY = 20  # One person's conversations with a question under way, unless they are an admin.

log = logging.getLogger(__name__)


class Intake:
    def __init__(
        self,
        settings: Settings,
        platforms: Platforms,
        commands: Commands,
        people: People,
        features: Features,
        refusals: Refusals,
    ) -> None:
        self._settings, self._platforms, self._commands = settings, platforms, commands
        self._people, self._features, self._refusals = people, features, refusals
        self._inbox = features.conversations.inbox

    async def accept(self, events: Sequence[Incoming]) -> None:
        """An event that cannot be taken in holds up no other."""
        if not events:
            return
        prepared = await asyncio.gather(*map(self._prepare, events))
        verdicts = iter(await self._inbox.put([one for _, entries in prepared for one in entries]))
        refused = []
        for incoming, (standing, entries) in zip(events, prepared, strict=True):
            verdict, *_twin = [next(verdicts) for _entry in entries]
            if verdict not in ("queued", "repeat"):
                refused.append(self._refusals.explain(incoming, standing, verdict))
        await asyncio.gather(*refused)

    async def accept_due(self, incoming: Incoming, trigger: Trigger, *, hidden: bool) -> Verdict:
        """A reminder is free of the message rate. Access is checked when it runs."""
        standing = await self._people.standing(incoming)
        conversation = replace(_conversation(incoming, standing), hidden=hidden)
        job = Job(incoming.place.platform, trigger.is_task, False, incoming, conversation, trigger)
        entry = Entry.of(job, standing.person.id)
        entry.comes_again, entry.overtakes = True, not trigger.is_task
        entry.most_busy = _most_busy(job, standing)
        return (await self._inbox.put([entry]))[0]

    def job_for(self, incoming: Incoming, standing: Standing) -> Job:
        command, _argument = self._commands.find(incoming.text)
        conversation = _conversation(incoming, standing)
        if incoming.place.ephemeral and command and not command.personal:
            conversation = replace(conversation, hidden=True)
        needs_model, is_urgent = (
            (command.needs_model, command.urgent) if command else (False, False)
        )
        return Job(
            incoming.place.platform, needs_model, is_urgent, _storable(incoming), conversation
        )

    async def _prepare(self, incoming: Incoming) -> tuple[Standing | None, list[Entry]]:
        try:
            standing = await self._people.standing(incoming)
            return standing, await self._entries(incoming, standing)
        except Exception:
            log.exception("A message could not be taken in")
            return None, [Entry(well_formed(incoming.event))]

    async def _entries(self, incoming: Incoming, standing: Standing) -> list[Entry]:
        """The first is the message's own."""
        command, argument = self._commands.find(incoming.text)
        may_send = standing.is_allowed or await self._is_open_to(standing, command, argument)
        if len(incoming.text) > MAX_TEXT_CHARS or not may_send:
            return [Entry(incoming.event)]
        job = self.job_for(incoming, standing)
        entry = Entry.of(job, standing.person.id)
        # Counted by when it was sent, so that a backlog after downtime is no flood.
        entry.rate_key = f"{standing.person.id}:{int(incoming.sent_at // 60)}"
        entry.rate = {"admin": 0, "user": self._settings.messages_per_minute}.get(
            standing.rank, OUTSIDERS_PER_MINUTE
        )
        entry.is_urgent &= standing.is_allowed
        entry.most_busy = _most_busy(job, standing)
        entry.overtakes = not (job.needs_model or job.is_urgent)
        if command and command.interrupts and command.interrupts(incoming, argument):
            entry.interrupts = str(job.conversation), str(replace(job.conversation, hidden=True))
        if command and command.only_interrupts:
            entry.job = ""
        return [entry, *self._twins(job, command, standing)]

    async def _is_open_to(self, outsider: Standing, command: Command | None, argument: str) -> bool:
        if command and command.outlasts_access:
            return await self._features.keeps_words_of(outsider.person)
        return bool(command and command.takes_claim and argument)

    def _twins(self, job: Job, command: Command | None, standing: Standing) -> list[Entry]:
        """A job of its own in the hidden conversation comes after any late write there."""
        incoming, adapter = job.incoming, self._platforms[job.platform]
        if not (command and command.in_hidden_too and adapter.has_hidden_replies):
            return []
        unseen = replace(incoming, event=f"{incoming.event}!private", placeholder="", pressed="")
        hidden = replace(job.conversation, hidden=True)
        return [
            Entry.of(
                replace(job, incoming=unseen, conversation=hidden, is_silent=True),
                standing.person.id,
            )
        ]


def _most_busy(job: Job, standing: Standing) -> int:
    return MAX_BUSY if job.needs_model and not standing.is_admin else 0


def _conversation(incoming: Incoming, standing: Standing) -> ConversationId:
    """A linked second account leaves all its own conversations aside until it is unlinked."""
    link, place = standing.person.link, incoming.place
    if link is None or link.person == incoming.account:
        return ConversationId(incoming.conversation)
    if place.private and not place.thread:
        return ConversationId(link.conversation)
    return ConversationId(incoming.conversation, link.person)


def _storable(incoming: Incoming) -> Incoming:
    words = {name: well_formed(getattr(incoming, name)) for name in ("text", "quote", "name")}
    files = tuple(replace(file, name=well_formed(file.name)) for file in incoming.attachments)
    return replace(incoming, attachments=files, **words)
