"""Two accounts as one person."""

from bot.commands.registry import command
from bot.core.request import Problem, Request
from bot.messages import Answer, conversation_id, private_place
from bot.store import links, usage
from bot.store.throttle import Throttle
from bot.support.i18n import N_, _
from bot.support.text import escape, one_line

LINK_TRIES_PER_HOUR = 10


@command("link", N_("Link your Telegram and Discord accounts"), N_("code"), personal=True)
async def link(request: Request, code: str) -> str:
    app, incoming = request.app, request.incoming
    if not incoming.place.private or app.adapters.is_local(incoming.account):
        raise Problem(_("Please send that to me in a private chat."))
    if request.person.link:
        return _("You are linked to `{id}`. /unlink undoes that.", id=request.person.link.partner)
    if code:
        return await _redeem(request, code)
    main_chat = private_place(incoming.account)
    conversation = conversation_id(incoming.account, request.reply.adapter.bot_id, main_chat)
    code = await links.offer(app.store, links.Offer(incoming.account, incoming.name, conversation))
    return _(
        "Within {minutes} minutes, send this to me in a private chat on the other platform:\n\n"
        "`/link {code}`\n\nWhoever sends it will share your history and memory, "
        "so keep it to yourself.",
        minutes=links.CODE_SECONDS // 60,
        code=code,
    )


async def _redeem(request: Request, code: str) -> str:
    app, incoming = request.app, request.incoming
    if not await Throttle(
        app.store, f"link:{incoming.account}", most=LINK_TRIES_PER_HOUR, seconds=3600
    ).allows():
        return _("Too many tries. Try again in an hour.")
    code = code.split()[-1]  # On Discord, people paste the whole line into the option.
    offer = await links.find_offer(app.store, code)
    if offer and offer.account.partition(":")[0] == incoming.place.platform:
        return _("Send that code from your account on the other platform.")
    is_banned = offer and (await app.access.look_up(offer.account)).rank == "banned"
    day = usage.today(app.settings.timezone)
    if (
        not offer
        or is_banned
        or not await links.join(app.store, code, offer, incoming.account, day)
    ):
        return _(
            "That code is wrong, used or expired. Send /link on the other platform for a new one."
        )
    app.tell(offer.account, lambda: Answer(_now_linked(incoming.name, incoming.account)))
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
    app, account, joined = request.app, request.incoming.account, request.person.link
    if joined is None:
        return _("This account is not linked.")
    await links.part(app.store, account, joined)
    app.tell(joined.partner, lambda: Answer(_("You are no longer linked to `{id}`.", id=account)))
    return _("You are no longer linked to `{id}`.", id=joined.partner)
