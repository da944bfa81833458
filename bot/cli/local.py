"""Serves the person at this terminal, at once and in this process: no other could reach them."""

import asyncio
import secrets
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

from bot.app import App, open_app, start_adapter, wait_for_mcp
from bot.messages import File, Incoming, private_place
from bot.store.ticket import Ticket
from bot.support.i18n import language
from bot.support.settings import Settings
from bot.toolkit.context import ToolContext

MCP_PATIENCE_SECONDS = 15
_ADAPTER = "terminal"
_ACCOUNT = f"{_ADAPTER}:local"


async def chat(settings: Settings) -> None:
    under_way: list[Ticket] = []

    async def accept(events: Sequence[Incoming]) -> None:
        for incoming in events:
            job = app.intake.job_for(incoming, await app.people.standing(incoming))
            history = await app.features.conversations.histories.read(job.conversation)
            under_way[:] = [Ticket.unqueued(app.inbox, job, history)]
            await app.handler.handle(under_way[0])
            if job.is_urgent:
                await app.features.disk.clean()

    def stop_answer() -> None:
        for ticket in under_way:
            ticket.stop()

    async with open_app(settings) as app:
        if sys.stdin.isatty():
            with suppress(NotImplementedError):
                asyncio.get_running_loop().add_signal_handler(signal.SIGINT, stop_answer)
        else:
            await wait_for_mcp(app, MCP_PATIENCE_SECONDS)
        await start_adapter(app, _ADAPTER, accept).listen()


async def tool_context(app: App) -> ToolContext:
    start_adapter(app, _ADAPTER)
    standing = await app.people.look_up(_ACCOUNT)
    language.set(standing.language)
    place = private_place(_ACCOUNT)
    incoming = Incoming(secrets.token_hex(8), _ACCOUNT, _ACCOUNT, place, "", time.time())
    return app.agent.tool_context(standing, incoming, direct=True)


async def show_file(app: App, file: File) -> None:
    await app.platforms[_ADAPTER].send_file(private_place(_ACCOUNT), file)
