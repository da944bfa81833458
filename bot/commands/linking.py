"""Two accounts as one person."""

from bot.commands.registry import command
from bot.engine.command import Request
from bot.features.linking import CODE_SECONDS, Offer
from bot.jobs import Answer, Problem
from bot.messages import conversation_id, platform_of, private_place
from bot.support.i18n import N_, _
from bot.support.text import escape, one_line


@command("link", N_("Link your Telegram and Discord accounts"), N_("code"), personal=True)
async def link(request: Request, code: str) -> str:
    incoming = request.incoming
    if request.adapter.is_local:
        raise Problem(_("That works only in a chat app."))
    if not incoming.place.private:
        raise Problem(_("Please send that to me in a private chat."))
    if request.person.link:
        return _("You are linked to `{id}`. /unlink undoes that.", id=request.person.link.partner)
    if code:
        return await _redeem(request, code)
    main_chat = private_place(incoming.account)
    conversation = conversation_id(incoming.account, request.adapter.bot_id, main_chat)
    code = await request.features.links.offer(Offer(incoming.account, incoming.name, conversation))
    return _(
        "Within {minutes} minutes, send this to me in a private chat on the other platform:\n\n"
        "`/link {code}`\n\nWhoever sends it will share your history and memory, "
        "so keep it to yourself.",
        minutes=CODE_SECONDS // 60,
        code=code,
    )


async def _redeem(request: Request, code: str) -> str:
    features, incoming = request.features, request.incoming
    if not await features.links.tries.allows(incoming.account):
        return _("Too many tries. Try again in an hour.")
    code = code.split()[-1]  # People paste the whole line into a slash command's option.
    offer = await features.links.find_offer(code)
    if offer and platform_of(offer.account) == incoming.place.platform:
        return _("Send that code from your account on the other platform.")
    is_banned = offer and await features.access.rank(offer.account) == "banned"
    if not offer or is_banned or not await features.links.join(code, offer, incoming.account):
        return _(
            "That code is wrong, used or expired. Send /link on the other platform for a new one."
        )
    await features.usage.pool(offer.account, incoming.account)
    await request.notices.tell(
        offer.account, lambda: Answer(_now_linked(incoming.name, incoming.account))
    )
    aside = _("What this account had before is set aside until then.")
    return f"{_now_linked(offer.name, offer.account)} {aside}"


def _now_linked(name: str, account: str) -> str:
    return _(
        "You are now linked to {name} (`{id}`), and share one history and memory. "
        "/unlink undoes that.",
        name=escape(one_line(name, 64)),
        id=account,
    )


@command("unlink", N_("Part your linked accounts"), personal=True, confidential=True)
async def unlink(request: Request, _argument: str) -> str:
    if (joined := request.person.link) is None:
        return _("This account is not linked.")
    await request.features.links.part(request.person)
    await request.notices.tell(joined.partner, lambda: Answer(_parted_from(request.person.account)))
    return _parted_from(joined.partner)


def _parted_from(account: str) -> str:
    return _("You are no longer linked to `{id}`.", id=account)
