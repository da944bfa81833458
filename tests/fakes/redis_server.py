"""A real Redis server for one test run."""

import asyncio
import subprocess
import time
from contextlib import suppress

import redis.asyncio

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
    for lane in await store.redis.keys("errand:tickets:*"):
        for held in await store.redis.xpending_range(lane, "workers", "-", "+", 1000):
            await store.redis.xclaim(lane, "workers", "gone", 0, [held["message_id"]], idle=60_000)


class Sentinel:
    """A master, its replica, and a sentinel that watches them."""

    def __init__(self, folder):
        for name in ("master", "replica"):
            (folder / name).mkdir()
        self._master = RedisServer(folder / "master", "--repl-diskless-sync-delay", "0")
        following = "--replicaof", "127.0.0.1", str(self._master.port)
        self._replica = RedisServer(folder / "replica", *following)
        self._folder, self._port = folder, free_port()
        self.url = f"redis+sentinel://127.0.0.1:{self._port}/main/0"

    async def __aenter__(self):
        self._master.start()
        self._replica.start()
        await self._until(self._replica.port, "INFO", "'master_link_status': 'up'")
        (config := self._folder / "sentinel.conf").write_text(
            f"port {self._port}\nbind 127.0.0.1\n"
            f"sentinel monitor main 127.0.0.1 {self._master.port} 1\n"
            "sentinel down-after-milliseconds main 1500\n"
        )
        self._process = subprocess.Popen(
            [find_server()[1], config, "--sentinel"], cwd=self._folder, stdout=subprocess.DEVNULL
        )
        await self._until(self._port, "SENTINEL REPLICAS main", "'master-link-status', 'ok'")
        return self

    async def __aexit__(self, *_):
        self._process.kill()
        self._process.wait()
        self._master.kill()
        self._replica.kill()

    async def fail_over(self, *, is_planned):
        if is_planned:
            await self._until(self._port, "SENTINEL FAILOVER main", "OK")
        else:
            self._master.kill()
        await self._until(self._port, "SENTINEL GET-MASTER-ADDR-BY-NAME main", self._replica.port)

    async def count(self, pattern):
        """Of keys on the server that was the replica."""
        async with redis.asyncio.Redis.from_url(self._replica.url) as client:
            return len(await client.keys(pattern))

    @staticmethod
    async def _until(port, command, sign):
        async with redis.asyncio.Redis(
            host="127.0.0.1", port=port, decode_responses=True, protocol=2
        ) as client:
            while True:
                with suppress(redis.RedisError):
                    if str(sign) in str(await client.execute_command(*command.split())):
                        return
                await asyncio.sleep(0.05)
