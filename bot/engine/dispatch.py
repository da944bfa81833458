"""Finds what a job asks for, and makes the checks that come before any command."""

from functools import partial

from msgspec.structs import replace

from bot.agent.chat import Chat
from bot.agent.occasion import Occasion
from bot.engine.command import Commands, Request
from bot.engine.notices import Notices
from bot.jobs import Answer, Outcome, Problem
from bot.support.i18n import _
from bot.support.text import escape, one_line
from bot.toolkit.tool import ToolError


async def dispatch(occasion: Occasion, commands: Commands, notices: Notices) -> Answer:
    try:
        if occasion.ticket.job.trigger:
            return await _fire(occasion, notices)
        answer = await _run_command(occasion, commands, notices)
    except Problem as problem:
        return problem.answer
    except ToolError as error:
        return Answer(escape(str(error)))
    return Answer(answer) if isinstance(answer, str) else answer


async def _fire(occasion: Occasion, notices: Notices) -> Answer:
    job, text = occasion.ticket.job, occasion.incoming.text
    if not occasion.standing.is_allowed:
        shown = escape(one_line(text, 100))
        await notices.tell(
            job.incoming.account,
            lambda: Answer(
                _(
                    "You have lost access where this reminder was set, so I paused it: {text}",
                    text=shown,
                )
            ),
        )
        return Answer("", outcome=Outcome.REFUSED)
    if not job.needs_model:
        return Answer(f"⏰ {escape(text)}")
    try:
        answer = await Chat(occasion).ask(text)
    except Problem as problem:
        answer = problem.answer
    if answer.outcome is Outcome.ANSWERED:
        return answer
    # Nobody has just asked, so a failure must say what it is about.
    return replace(answer, text=f"⏰ {escape(one_line(text, 200))}\n\n{answer.text}")


async def _run_command(occasion: Occasion, commands: Commands, notices: Notices) -> Answer | str:
    incoming, standing = occasion.incoming, occasion.standing
    command, argument = commands.find(incoming.text)
    # Access may have been withdrawn while the message waited.
    if not standing.is_allowed and not (
        command and (command.takes_claim or command.outlasts_access)
    ):
        raise Problem(_("You no longer have access to this bot."), Outcome.REFUSED)
    if command is None:
        raise Problem(_("I do not know that command. /help lists them."))
    if command.admin and not standing.is_admin:
        raise Problem(_("Only an admin can do that."))
    if command.confidential and not incoming.place.confidential:
        raise Problem(_("Please send that to me in a private chat."))
    request = Request(
        incoming,
        occasion.ticket.job.conversation,
        standing,
        Chat(occasion),
        occasion.reply.adapter,
        occasion.agent.features,
        notices,
        occasion.agent.settings,
        commands.menu,
        partial(occasion.reply.take_over, incoming.pressed),
    )
    return await command.handler(request, argument)
