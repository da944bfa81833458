"""The parts that every command shares, put together."""

import asyncio
import logging
import secrets
import sys
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import aiohttp

from bot.adapter import Adapter, MenuEntry, Refused
from bot.commands import menu
from bot.core import intake
from bot.features.access import Access
from bot.features.catalogue import Features
from bot.features.conversations import Conversations
from bot.features.fields import PluginFields
from bot.features.linking import Links
from bot.features.memory import Memory
from bot.features.people import People, Standing
from bot.features.person import Profiles
from bot.features.reminders.schedule import Scheduler
from bot.features.reminders.stored import Reminders
from bot.features.traces import Traces
from bot.features.usage import Usage
from bot.messages import Answer, Incoming, Place, private_place
from bot.model.router import Router
from bot.model.transcriber import Transcriber
from bot.platforms import Platforms
from bot.reply.pace import Pacer
from bot.reply.reply import Reply
from bot.store.cache import Cache
from bot.store.connection import Store
from bot.store.inbox import Inbox
from bot.store.media import Media
from bot.store.migration import bring_up_to_date
from bot.store.notes import StoredNotes
from bot.store.throttle import Throttle
from bot.store.ticket import Ticket
from bot.support.background import Background, cancel_all
from bot.support.i18n import _, language
from bot.support.net import open_session
from bot.support.settings import Settings, SetupError
from bot.support.text import escape, one_line
from bot.toolkit.context import ToolContext
from bot.toolkit.mcp import McpServer, read_servers
from bot.toolkit.toolbox import Toolbox

FILES_AT_ONCE = 8
PATIENCE_SECONDS = 5  # For Redis, when a person is waiting at the command line.
ALERT_EVERY_SECONDS = 24 * 3600

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Host:
    settings: Settings
    store: StoredNotes
    http: aiohttp.ClientSession
    menu: Mapping[str, MenuEntry]
    accept: Callable[[Sequence[Incoming]], Coroutine[None, None, None]]


class App:
    def __init__(self, settings: Settings, store: Store, http: aiohttp.ClientSession) -> None:
        self.settings, self.store, self.http = settings, store, http
        self.retention_seconds = settings.history_days * 86400
        self.inbox = Inbox(store, self.retention_seconds)
        self.adapters = Platforms()
        self.cache = Cache(store)
        self.media = Media(store, settings.media_megabytes * 2**20)
        self.features = features = Features(
            Conversations(store, self.media),
            Reminders(store),
            Profiles(store),
            Traces(store),
            Access(store, settings, self.adapters),
            Usage(store, settings),
            Links(store),
        )
        self.people = People(store, settings, features.access, features.links)
        self.router = Router(settings, http, self.alert)
        self.transcriber = Transcriber(settings, http)
        self.toolbox = Toolbox(settings)
        servers = read_servers(settings.mcp_config) if settings.mcp_config else {}
        self.mcp = [McpServer(name, config, self.toolbox, http) for name, config in servers.items()]
        self.background = Background()
        self.file_slots = asyncio.Semaphore(FILES_AT_ONCE)

    def add_adapter(self, name: str) -> Adapter:
        notes = StoredNotes(self.store, name)
        return self.adapters.start(
            name, _Host(self.settings, notes, self.http, self.menu, self.accept)
        )

    async def wait_for_mcp(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                for server in self.mcp:
                    await server.tried.wait()

    @cached_property
    def menu(self) -> Mapping[str, MenuEntry]:
        return menu(self.router.offered)

    async def accept(self, events: Sequence[Incoming]) -> None:
        if events:
            await intake.accept(self, events)

    def tool_context(self, standing: Standing, incoming: Incoming, **fields: Any) -> ToolContext:
        person, preferences = standing.person, standing.preferences
        scheduler = Scheduler(
            self.features.reminders, person, incoming, not self.adapters.is_local(person.account)
        )
        return ToolContext(
            self.settings,
            self.http,
            self.cache,
            incoming,
            PluginFields(person, preferences),
            preferences,
            Memory(person),
            scheduler,
            scheduled=bool(incoming.reminder),
            **fields,
        )

    def reply(
        self, place: Place, key: str, placeholder: str = "", ticket: Ticket | None = None
    ) -> Reply:
        adapter = self.adapters[place.platform]
        pacer = Pacer(self.store, adapter)
        return Reply(adapter, pacer, place, key, placeholder=placeholder, ticket=ticket)

    async def deliver_privately(self, account: str, answer: Answer) -> None:
        place = private_place(account)
        if place.platform not in self.adapters:
            raise Refused(_("that platform is not set up"))
        await self.reply(place, secrets.token_hex(8)).deliver(answer)

    def tell(self, account: str, compose: Callable[[], Answer]) -> None:
        """Send a notice in the background. `compose` runs in the reader's language."""

        async def send() -> None:
            language.set((await self.people.look_up(account)).language)
            await self.deliver_privately(account, compose())

        self.background.start(send())

    async def tell_admins(self, compose: Callable[[], Answer]) -> None:
        for admin in await self.features.access.admins():
            if admin.partition(":")[0] in self.adapters:
                self.tell(admin, compose)

    async def alert(
        self, topic: str, words: str, cause: str = "", detail: str = "", **values: object
    ) -> None:
        """Tell the log and the admins of something to mend, once a day for each topic."""

        def compose() -> Answer:
            escaped = {name: escape(str(value)) for name, value in values.items()}
            quoted = f"\n\n> {escape(one_line(detail, 400))}" if detail else ""
            return Answer(f"⚠️ {_(words, **escaped)} {_(cause)}{quoted}")

        if await Throttle(self.store, f"alert:{topic}", seconds=ALERT_EVERY_SECONDS).allows():
            log.warning("%s", f"{words.format(**values)} {cause}".strip())
            await self.tell_admins(compose)


_App = TypeVar("_App", bound=App)


@asynccontextmanager
async def open_store(
    settings: Settings, patience: float | None = PATIENCE_SECONDS
) -> AsyncIterator[Store]:
    async with AsyncExitStack() as stack:
        if settings.redis_url:
            store = Store(settings.redis_url)
        elif sys.platform == "win32":
            raise SetupError("On Windows, set REDIS_URL, or run Errand with Docker Compose.")
        else:
            from bot.store.embedded import EmbeddedRedis

            server = EmbeddedRedis(settings.data_dir)
            stack.push_async_callback(server.stop)
            await server.start()
            store = Store(server.url, server.revive)
        stack.push_async_callback(store.close)
        try:
            await asyncio.wait_for(store.open(), patience)
        except TimeoutError:
            raise SetupError(
                "REDIS_URL: Redis does not answer. Start it, or check the URL."
            ) from None
        await bring_up_to_date(store, patience)
        yield store


@asynccontextmanager
async def open_app(
    settings: Settings, kind: type[_App], patience: float | None = PATIENCE_SECONDS
) -> AsyncIterator[_App]:
    async with (
        open_store(settings, patience) as store,
        open_session() as http,
        AsyncExitStack() as stack,
    ):
        app = kind(settings, store, http)
        stack.push_async_callback(cancel_all, [asyncio.create_task(one.run()) for one in app.mcp])
        try:
            yield app
        finally:
            await app.background.close(seconds=1)
            await asyncio.gather(*(adapter.close() for adapter in app.adapters.values()))
