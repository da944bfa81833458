"""A real Redis server for one test run."""

import subprocess
import time

import redis

from bot.store.embedded import find_server
from tests.fakes.web import free_port

DURABLE = ("--appendonly", "yes", "--appendfsync", "always")  # As Errand ships it.


class RedisServer:
    def __init__(self, folder, *options):
        self.folder, self.options, self.port = folder, options, free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        command = [find_server()[1], "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(
            [*command, *self.options], cwd=self.folder, stdout=subprocess.DEVNULL
        )
        while True:
            assert self.process.poll() is None, "Redis did not start"
            try:
                with redis.Redis.from_url(self.url) as client:
                    client.ping()
                return
            except redis.ConnectionError:
                time.sleep(0.02)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


async def lapse_leases(store):
    """What time would do after a crash, without the wait."""
    await store.redis.delete("errand:leader:telegram")
    for held in await store.redis.xpending_range("errand:tickets", "workers", "-", "+", 100):
        await store.redis.xclaim(
            "errand:tickets", "workers", "gone", 0, [held["message_id"]], idle=60_000
        )
