"""Ownership, access and figures."""

import asyncio
import re

from bot import platforms
from bot.commands.registry import command
from bot.engine.command import Request
from bot.jobs import Answer, Outcome, Problem
from bot.support.i18n import N_, _
from bot.support.text import fold


@command(
    "claim",
    N_("Become the bot's owner"),
    N_("code"),
    required=True,
    personal=True,
    takes_claim=True,
)
async def claim(request: Request, code: str) -> str:
    access, incoming = request.features.access, request.incoming
    if incoming.anonymous or request.adapter.is_local:
        return _("Please send that from your own account, in a private chat.")
    if not await access.claim_tries.allows(incoming.account):
        raise Problem(_("Too many tries. Try again in an hour."), Outcome.REFUSED)
    if await access.claim(incoming.account, code):
        return _("You now own this bot. /allow lets others in, and /help lists the commands.")
    if request.standing.is_admin:
        return _("You are already an admin.")
    raise Problem(
        _("That code is wrong or used. Your id is `{id}`.", id=incoming.account), Outcome.REFUSED
    )


@command(
    "allow", N_("Let a person, or this group, use the bot"), N_("id"), personal=True, admin=True
)
async def allow(request: Request, argument: str) -> str:
    targets = await _targets(request, argument)
    for target in targets:
        await request.features.access.grant(target, "allow")
        if await request.features.access.requests.reset(target):  # Only one who has asked is told.
            await request.notices.tell(
                target, lambda: Answer(_("You can use this bot now. Ask me anything."))
            )
    request.replace_pressed()
    return _("Allowed `{id}`.", id=targets[0])


@command("deny", N_("Shut a person, or this group, out"), N_("id"), personal=True, admin=True)
async def deny(request: Request, argument: str) -> str:
    targets = await _targets(request, argument)
    for target in targets:
        if not await request.features.access.grant(target, "deny"):
            return _("An admin cannot be denied.")
    request.replace_pressed()
    return _("Denied `{id}`.", id=targets[0])


async def _targets(request: Request, argument: str) -> tuple[str, ...]:
    """The id given; else the person replied to; else this group, under each id that it has had."""
    incoming = request.incoming
    target = re.sub(r"\s*:\s*", ":", fold(argument))
    platform, _colon, typed = target.rpartition(":")
    if (
        platform := platform or incoming.place.platform
    ) in platforms.installed() and target not in ("", "here"):
        kind = await asyncio.to_thread(platforms.load, platform)
        if not kind.is_local and (user := kind.read_id(typed)):
            return (f"{platform}:{user}",)
    if not target and incoming.quoted_account:
        return (incoming.quoted_account,)
    if target in ("", "here") and incoming.groups and not incoming.quote:
        return incoming.groups
    raise Problem(
        _("Give an id such as `telegram:123`, reply to the person, or send it alone in a group.")
    )


@command("stats", N_("Show how the bot is doing"), personal=True, confidential=True, admin=True)
async def stats(request: Request, _argument: str) -> str:
    features, cap = request.features, request.settings.total_daily_tokens
    spending = await features.usage.spending()
    spent = spending.by_account
    lines = [
        _("People who asked today: {count}", count=len(spent)),
        _("Tokens today: {count:,}", count=spending.everyone),
        _(
            "By non-admins: {count:,} of {cap}",
            count=spending.non_admins,
            cap=f"{cap:,}" if cap else "∞",
        ),
        _("Conversations with work: {count}", count=await features.conversations.inbox.depth()),
        _("Reminders set: {count}", count=await features.reminders.count()),
    ]
    top = sorted(spent, key=spent.__getitem__, reverse=True)[:5]
    return "\n".join([*lines, *(f"- `{account}`: {spent[account]:,}" for account in top)])
