"""Puts the parts together. None of them knows this module."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import aiohttp

from bot import commands
from bot.adapter import Adapter, MenuEntry
from bot.agent.agent import Agent
from bot.engine.handler import Handler
from bot.engine.intake import Intake
from bot.engine.notices import Notices
from bot.engine.refusals import Refusals
from bot.features.catalogue import Features
from bot.features.people import People
from bot.messages import Incoming
from bot.model.router import Router
from bot.model.transcriber import Transcriber
from bot.platforms import Platforms
from bot.reply.courier import Courier
from bot.store.cache import Cache
from bot.store.connection import Store
from bot.store.notes import StoredNotes
from bot.store.opening import PATIENCE_SECONDS, open_store
from bot.support.background import cancel_all
from bot.support.net import open_session
from bot.support.settings import Settings
from bot.toolkit.mcp import McpServer, read_servers
from bot.toolkit.toolbox import Toolbox

Accept = Callable[[Sequence[Incoming]], Coroutine[None, None, None]]


@dataclass(frozen=True)
class _Host:
    settings: Settings
    store: StoredNotes
    http: aiohttp.ClientSession
    menu: Mapping[str, MenuEntry]
    accept: Accept


class App:
    def __init__(self, settings: Settings, store: Store, http: aiohttp.ClientSession) -> None:
        self.settings, self.store = settings, store
        self.platforms = platforms = Platforms()
        self.features = features = Features.on(store, settings, platforms)
        self.people = people = People(store, settings, features.access, features.links)
        self.inbox = inbox = features.conversations.inbox
        courier = Courier(store, platforms, features.conversations.files)
        notices = Notices(inbox, courier, people, features.access)
        router, toolbox = Router(settings, http, notices.alert), Toolbox(settings)
        self.agent = Agent(
            settings,
            http,
            platforms,
            features,
            Cache(store),
            router,
            Transcriber(settings, http),
            toolbox,
        )
        known = commands.gather(router.offered)
        refusals = Refusals(store, known, features.access, notices)
        self.intake = Intake(settings, platforms, known, people, features, refusals)
        self.handler = Handler(self.agent, people, known, courier, notices)
        servers = read_servers(settings.mcp_config) if settings.mcp_config else {}
        self.mcp = [
            McpServer(name, config, toolbox, http, notices.alert)
            for name, config in servers.items()
        ]


def start_adapter(app: App, name: str, accept: Accept | None = None) -> Adapter:
    """By default its events go to the inbox."""
    notes, menu = StoredNotes(app.store, name), app.handler.commands.menu
    host = _Host(app.settings, notes, app.agent.http, menu, accept or app.intake.accept)
    return app.platforms.start(name, host)


async def wait_for_mcp(app: App, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            for server in app.mcp:
                await server.tried.wait()


@asynccontextmanager
async def open_app(
    settings: Settings, patience: float | None = PATIENCE_SECONDS
) -> AsyncIterator[App]:
    async with open_store(settings, patience) as store, open_session() as http:
        app = App(settings, store, http)
        connections = [asyncio.create_task(server.run()) for server in app.mcp]
        try:
            yield app
        finally:
            await app.agent.background.close(seconds=1)
            await asyncio.gather(
                cancel_all(connections), *(one.close() for one in app.platforms.values())
            )
