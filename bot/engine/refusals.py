"""Tells a sender why their message was not queued."""

import logging

from bot.engine.command import Commands
from bot.engine.notices import Notices
from bot.features.access import Access
from bot.features.people import Standing
from bot.jobs import Answer
from bot.messages import Button, Incoming
from bot.store.admission import Verdict
from bot.store.connection import Store
from bot.store.throttle import Throttle
from bot.support import metrics
from bot.support.i18n import N_, _, language, match_language
from bot.support.text import escape, one_line, well_formed

MAX_TEXT_CHARS = 100_000
REFUSALS_PER_MINUTE = 30  # To one account.
STRANGER_REPLIES_PER_MINUTE = 60  # Over all strangers, who must not use up the outgoing pace.
REQUESTS_PER_HOUR = 20  # How many strangers the admins hear of.
WENT_WRONG = N_("Something went wrong on my side. Please try again.")

_FLOODS = {
    "too_fast": N_(
        "That is too many messages at once, so I am skipping them. Try again in a minute."
    ),
    "full": N_("Too many messages are waiting, so I am skipping new ones. Try again in a minute."),
}

log = logging.getLogger(__name__)


class Refusals:
    def __init__(self, store: Store, commands: Commands, access: Access, notices: Notices) -> None:
        self._commands, self._access, self._notices = commands, access, notices
        self._same_cause = Throttle(store, "refused", seconds=60)
        self._one_account = Throttle(store, "refusals", most=REFUSALS_PER_MINUTE, seconds=60)
        self._strangers = Throttle(store, "strangers", most=STRANGER_REPLIES_PER_MINUTE, seconds=60)
        self._requests = Throttle(store, "requests", most=REQUESTS_PER_HOUR, seconds=3600)

    async def explain(
        self, incoming: Incoming, standing: Standing | None, verdict: Verdict
    ) -> None:
        """With no standing, the sender could not even be looked up."""
        language.set(standing.language if standing else match_language(incoming.locale) or "en")
        try:
            if standing and not standing.is_allowed:
                words = await self._to_outsider(incoming, standing)
            else:
                words = await self._to_user(incoming, verdict if standing else "failed")
            await self._notices.reply(incoming, words)
        except Exception:
            log.exception("A refusal could not be explained")

    async def _to_user(self, incoming: Incoming, verdict: Verdict) -> str:
        command, _argument = self._commands.find(incoming.text)
        if verdict == "stopped":  # The turn itself says so, in its own message.
            return _("Stopped.") if incoming.placeholder else ""
        if command and command.only_interrupts:
            words = "" if incoming.pressed else _("There is nothing to stop.")
        elif verdict in _FLOODS:
            metrics.refusals.labels(verdict).inc()
            # Said once for each minute in which they were sent, as that is how they are counted.
            cause = f"{incoming.conversation}:{verdict}:{int(incoming.sent_at // 60)}"
            is_due = incoming.placeholder or await self._same_cause.allows(cause)
            words = _(_FLOODS[verdict]) if is_due else ""
        else:
            metrics.refusals.labels(verdict).inc()
            too_long = _("That is over the limit of {most} characters.", most=MAX_TEXT_CHARS)
            words = _(WENT_WRONG) if verdict == "failed" else too_long
        return words if words and await self._one_account.allows(incoming.account) else ""

    async def _to_outsider(self, incoming: Incoming, standing: Standing) -> str:
        account = incoming.account
        metrics.refusals.labels(standing.rank).inc()
        if not (await self._same_cause.allows(account) and await self._strangers.allows()):
            return ""
        is_asking = standing.rank == "stranger" and not incoming.anonymous
        if (
            is_asking
            and await self._access.requests.allows(account)
            and await self._requests.allows()
        ):
            await self._notices.tell_admins(lambda: _request_of(incoming))
        return _("This bot is private. Your id is `{id}`; an admin can let you in.", id=account)


def _request_of(incoming: Incoming) -> Answer:
    account, name = incoming.account, escape(one_line(well_formed(incoming.name), 64))
    return Answer(
        _("{name} (`{id}`) asks to use the bot.", name=name, id=account),
        (Button(_("Allow"), f"/allow {account}"), Button(_("Deny"), f"/deny {account}")),
    )
