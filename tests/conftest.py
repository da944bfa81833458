import os

import pytest
from hypothesis import HealthCheck, settings

from bot import ToolContext
from bot.messages import Incoming, Place
from bot.store.cache import Cache
from bot.store.connection import Store
from bot.store.people import Person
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
    cache, person = Cache(store), Person(store, "telegram:1")
    place = Place("telegram", "1", private=True)
    incoming = Incoming("event", "telegram:1", "telegram:1:1", place, "", 0)
    async with open_session() as http:
        yield lambda variables=None, **fields: ToolContext(
            read_settings(variables or {}), http, cache, person, incoming, **fields
        )


@pytest.fixture
async def world(tmp_path, redis_server, store, monkeypatch):
    monkeypatch.setattr("bot.model.router.PAUSES", (0.01,) * 4)
    monkeypatch.setattr("bot.core.worker.DRAIN_SECONDS", 0.05)
    async with World(tmp_path, redis_server.url) as world:
        yield world
    assert not world.model.faults


@pytest.fixture(params=["telegram", "discord"])
def platform(request, world):
    return getattr(world, request.param)
