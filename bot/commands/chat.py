"""Commands that start, steer and end a conversation."""

from bot.commands.registry import command
from bot.engine.command import Request
from bot.jobs import Answer
from bot.messages import Incoming
from bot.support.i18n import N_, _


def _always(_incoming: Incoming, _argument: str) -> bool:
    return True


@command("ask", N_("Ask a question"), N_("question"), required=True, needs_model=True)
async def ask(request: Request, typed: str) -> Answer | str:
    incoming = request.incoming
    if not (typed or incoming.quote or incoming.attachments or incoming.location):
        return _("What would you like to ask? For example: /ask Will it rain in Paris tomorrow?")
    if incoming.location and not request.chat.models:
        return await request.chat.run_tool("get_weather", location=incoming.location)
    return await request.chat.ask(typed)


@command(
    "new",
    N_("Start a new conversation"),
    personal=True,
    urgent=True,
    interrupts=_always,
    in_hidden_too=True,
)
async def new(request: Request, _argument: str) -> str:
    request.chat.clear()
    return _("Started a new conversation.")


@command(
    "stop",
    N_("Stop the answer that is being written"),
    personal=True,
    interrupts=_always,
    only_interrupts=True,
)
async def stop(_request: Request, _argument: str) -> str:
    """It gets here only from a local adapter, which has no inbox and where nothing runs."""
    return _("There is nothing to stop.")


@command("retry", N_("Answer the last question again"), needs_model=True)
async def retry(request: Request, _argument: str) -> Answer:
    return await request.chat.retry()


@command("approve", needs_model=True)
async def approve(request: Request, code: str) -> Answer:
    return await request.chat.settle(code, is_approved=True)


@command("decline", needs_model=True)
async def decline(request: Request, code: str) -> Answer:
    return await request.chat.settle(code, is_approved=False)
