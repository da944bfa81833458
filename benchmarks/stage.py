"""A bot in its own process, with Redis as it ships, and a clock on its answers."""

import asyncio
import itertools
import statistics
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path

import psutil
from redis.asyncio import Redis

from tests.fakes.redis_server import DURABLE, RedisServer
from tests.fakes.world import World

WATCHED = (sys.executable, "-P", str(Path(__file__).with_name("watched.py")))
UNLIMITED = {
    "ERRAND_MESSAGES_PER_MINUTE": 0,
    "ERRAND_DAILY_TOKENS": 0,
    "ERRAND_TOTAL_DAILY_TOKENS": 0,
}


class Stage:
    def __init__(self, world, platform, bot, redis):
        self.world, self.platform, self.bot, self.redis = world, platform, bot, redis
        self.users = itertools.count(100_000)
        self._waiting = {}
        platform.on_show = self._shown

    def _shown(self, message):
        is_last, answered = self._waiting.get(message.chat, (None, None))
        if answered and message.is_final and is_last(message):
            del self._waiting[message.chat]
            answered.set_result(time.perf_counter())

    def answer_in(self, chat, is_last=bool):
        self._waiting[chat] = is_last, (answered := asyncio.get_running_loop().create_future())
        return answered

    async def time(self, text, user=None, is_last=bool):
        """Milliseconds to the answer. `text` may also be a function that sends something."""
        user = user or next(self.users)
        answered, sent = self.answer_in(user, is_last), time.perf_counter()
        await (text(user) if callable(text) else self.platform.say(user, text))
        return (await asyncio.wait_for(answered, 120) - sent) * 1000

    async def median(self, *arguments, runs=5, **options):
        times = []
        for _ in range(runs):
            await asyncio.sleep(0.05)
            times.append(await self.time(*arguments, **options))
        return statistics.median(times)

    def longest_stall(self):
        """In milliseconds, since the last call."""
        path = self.world.folder / "stalls"
        stalls = [float(line) for line in path.read_text().split()]
        path.write_text("")
        return max(stalls, default=0) * 1000

    def megabytes(self):
        return psutil.Process(self.bot.pid).memory_info().rss / 2**20


@asynccontextmanager
async def staged(platform="telegram", **settings):
    """Of several platforms, answers are timed on the first."""
    with tempfile.TemporaryDirectory() as name, RedisServer(Path(name), *DURABLE) as server:
        async with World(Path(name), server.url) as world, Redis.from_url(server.url) as redis:
            bot = world.spawn(WATCHED, platform, **UNLIMITED | settings)
            stage = Stage(world, getattr(world, platform.split()[0]), bot, redis)
            for name in platform.split():
                await getattr(world, name).listening.wait()
            await stage.time("warm up")
            await asyncio.sleep(1.5)
            stage.longest_stall()
            yield stage
