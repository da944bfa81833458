"""Ownership, access and figures."""

import asyncio
import re

from bot import platforms
from bot.commands.registry import command
from bot.core.request import Problem, Request
from bot.messages import Answer
from bot.store import usage
from bot.store.throttle import Throttle
from bot.support.i18n import N_, _
from bot.support.text import fold

CLAIM_TRIES_PER_HOUR = 10


@command(
    "claim",
    N_("Become the bot's owner"),
    N_("code"),
    required=True,
    personal=True,
    takes_claim=True,
)
async def claim(request: Request, code: str) -> str:
    app, incoming = request.app, request.incoming
    if incoming.anonymous or app.adapters.is_local(incoming.account):
        return _("Please send that from your own account, in a private chat.")
    if not await Throttle(
        app.store, f"claim:{incoming.account}", most=CLAIM_TRIES_PER_HOUR, seconds=3600
    ).allows():
        request.outcome = "refused"
        return _("Too many tries. Try again in an hour.")
    if await app.access.claim(incoming.account, code):
        return _("You now own this bot. /allow lets others in, and /help lists the commands.")
    if request.standing.is_admin:
        return _("You are already an admin.")
    request.outcome = "refused"
    return _("That code is wrong or used. Your id is `{id}`.", id=incoming.account)


@command(
    "allow", N_("Let a person, or this group, use the bot"), N_("id"), personal=True, admin=True
)
async def allow(request: Request, argument: str) -> str:
    targets = await _targets(request, argument)
    for target in targets:
        if not (await request.app.access.look_up(target)).is_admin:
            await request.app.access.grant(target, "allow")
        # Only someone who has asked is told.
        if await Throttle(request.app.store, f"asked:{target}", seconds=0).reset(""):
            request.app.tell(
                target, lambda: Answer(_("You can use this bot now. Ask me anything."))
            )
    request.reply.take_over(request.incoming.pressed)
    return _("Allowed `{id}`.", id=targets[0])


@command("deny", N_("Shut a person, or this group, out"), N_("id"), personal=True, admin=True)
async def deny(request: Request, argument: str) -> str:
    targets = await _targets(request, argument)
    for target in targets:
        if (await request.app.access.look_up(target)).is_admin:
            return _("An admin cannot be denied.")
        await request.app.access.grant(target, "deny")
    request.reply.take_over(request.incoming.pressed)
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
    app = request.app
    spent = await usage.spending(app.store, usage.today(app.settings.timezone))
    everyone, non_admins = spent.pop(usage.EVERYONE, 0), spent.pop(usage.NON_ADMINS, 0)
    cap = app.settings.total_daily_tokens
    lines = [
        _("People who asked today: {count}", count=len(spent)),
        _("Tokens today: {count:,}", count=everyone),
        _("By non-admins: {count:,} of {cap}", count=non_admins, cap=f"{cap:,}" if cap else "∞"),
        _("Conversations with work: {count}", count=await app.inbox.depth()),
        _("Reminders set: {count}", count=await app.reminders.count()),
    ]
    top = sorted(spent, key=spent.__getitem__, reverse=True)[:5]
    return "\n".join([*lines, *(f"- `{account}`: {spent[account]:,}" for account in top)])
