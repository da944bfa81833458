import os

import pytest
from hypothesis import HealthCheck, settings

from bot import ToolContext
from bot.features.fields import PluginFields
from bot.features.memory import Memory
from bot.features.person import Person
from bot.features.preferences import Preferences
from bot.features.reminders.schedule import Scheduler
from bot.features.reminders.stored import Reminders
from bot.messages import Incoming, Place
from bot.store.cache import Cache
from bot.store.connection import Store
from bot.store.profile import Profile
from bot.support.net import open_session
from bot.support.settings import read_settings
from tests.fakes.redis_server import RedisServer
from tests.fakes.web import serve_routes
from tests.fakes.world import World

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_proxy_from_outside(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
async def store(redis_server):
    store = Store(redis_server.url)
    await store.redis.flushall()
    yield store
    await store.close()


@pytest.fixture
async def serve():
    """`await serve(routes)` starts an HTTP server on loopback and returns its URL."""
    runners = []

    async def start(routes):
        runner, url = await serve_routes(routes)
        runners.append(runner)
        return url

    yield start
    for runner in runners:
        await runner.cleanup()


@pytest.fixture
async def make_context(store):
    """`make_context({"SEARXNG_URL": url}, direct=True)` gives what a tool is called with."""
    cache, person = Cache(store), Person("telegram:1", Profile(store, "telegram:1"))
    place = Place("telegram", "1", private=True)
    incoming = Incoming("event", "telegram:1", "telegram:1:1", place, "", 0)
    scheduler = Scheduler(Reminders(store), person, incoming, can_be_reached=True)

    def make(variables=None, **fields):
        chosen = Preferences(person, settings := read_settings(variables or {}))
        kept = PluginFields(person, chosen), chosen, Memory(person), scheduler
        return ToolContext(settings, http, cache, incoming, *kept, **fields)

    async with open_session() as http:
        yield make


@pytest.fixture
async def world(tmp_path, redis_server, store, monkeypatch):
    monkeypatch.setattr("bot.model.router.PAUSES", (0.01,) * 4)
    monkeypatch.setattr("bot.engine.worker.DRAIN_SECONDS", 0.05)
    async with World(tmp_path, redis_server.url) as world:
        yield world
    assert not world.model.faults


@pytest.fixture(params=["telegram", "discord"])
def platform(request, world):
    return getattr(world, request.param)
