"""Commands that start, steer and end a conversation."""

import msgspec

from bot.commands.direct import run_directly
from bot.commands.registry import command
from bot.core.conversation import Conversation, Work
from bot.core.request import Problem, Request
from bot.messages import EPHEMERAL, Answer
from bot.support.i18n import N_, _
from bot.support.text import fold


@command("ask", N_("Ask a question"), N_("question"), required=True)
async def ask(request: Request, typed: str) -> Answer | str:
    incoming = request.incoming
    if not (typed or incoming.quote or incoming.attachments or incoming.location):
        return _("What would you like to ask? For example: /ask Will it rain in Paris tomorrow?")
    if incoming.location and not request.app.router.offered:
        return await run_directly(request, "get_weather", location=incoming.location)
    replaces = ""
    if incoming.edited and request.history:
        # Platforms also report an edit when only a link preview or a reaction has changed.
        same = [turn for turn in request.history if turn.message_id == incoming.message_id]
        if same and same[-1].typed == typed:
            return ""
        if same and same[-1] is request.history[-1]:
            replaces = same[-1].id
    return await Conversation(request).answer(typed, replaces=replaces)


@command("new", N_("Start a new conversation"), personal=True, interrupts=True)
async def new(request: Request, _argument: str) -> str:
    conversation = request.public_conversation
    request.change_history(clear=(conversation, conversation + EPHEMERAL))
    return _("Started a new conversation.")


@command("stop", N_("Stop the answer that is being written"), personal=True, interrupts=True)
async def stop(_request: Request, _argument: str) -> str:
    """The inbox acts on it at once. It gets here only from the terminal, where nothing runs."""
    return _("There is nothing to stop.")


@command("retry", N_("Answer the last question again"))
async def retry(request: Request, _argument: str) -> Answer | str:
    if not request.history or request.history[-1].summary:
        return _("There is no question to answer again.")
    conversation, last = Conversation(request), request.history[-1]
    if conversation.resumed:
        return await conversation.carry_on(conversation.resumed)
    again = msgspec.structs.replace(last, id=request.incoming.event, steps=[], failed=False)
    request.change.approval = ""
    return await conversation.carry_on(Work(again, replaces=last.id))


@command("approve")
async def approve(request: Request, code: str) -> Answer:
    return await _resume(request, code, is_approved=True)


@command("decline")
async def decline(request: Request, code: str) -> Answer:
    return await _resume(request, code, is_approved=False)


async def _resume(request: Request, code: str, *, is_approved: bool) -> Answer:
    """A paused turn is kept under its conversation, which is why only its asker finds it."""
    conversation = Conversation(request)
    if conversation.resumed:
        return await conversation.carry_on(conversation.resumed)
    kept = await request.app.store.call("GET", f"errand:approval:{request.incoming.conversation}")
    work = msgspec.json.decode(kept, type=Work) if kept else None
    if work is None or fold(code) not in ("", work.approval):
        raise Problem(_("That request has expired, is already settled, or is not yours."))
    for call in work.turn.steps[-1].calls:
        if call.result is None and not is_approved:
            call.result = "The user declined this call. Do not try it again."
        elif call.result is None and (tool := request.tools.get(call.name)):
            call.started = tool.side_effects
    work.approved_round = len(work.turn.steps)
    request.replace_pressed()
    await request.reply.record(
        msgspec.structs.replace(request.change, approval=""),
        work=msgspec.json.encode(work).decode(),
    )
    return await conversation.carry_on(work)
