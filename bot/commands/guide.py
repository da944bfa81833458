"""/start and /help."""

from bot.commands.admin import claim
from bot.commands.registry import command
from bot.engine.command import Request
from bot.jobs import Answer, Problem
from bot.support.i18n import N_, _


@command("start", N_("Say hello"), personal=True, takes_claim=True)
async def start(request: Request, code: str) -> Answer | str:
    # A claim link arrives as `/start CODE`.
    if code and not request.standing.is_admin:
        try:
            return await claim(request, code)
        except Problem:
            if not request.standing.is_allowed:
                raise
    return _(
        "Hello, I am Errand. Ask me anything: I can check the weather, do sums, search the web, "
        "read links and documents, and remind you of things. /help lists my commands."
    )


@command("help", N_("List the commands"), personal=True)
async def show_help(request: Request, _argument: str) -> str:
    lines = [
        f"/{entry.name}"
        + (f" *{_(entry.argument)}*" if entry.argument else "")
        + f": {_(entry.description)}"
        for entry in request.menu.values()
        if entry.description and (request.standing.is_admin or not entry.admin)
    ]
    return "\n".join([_("Write to me, or mention me in a group. Commands:"), "", *lines])
