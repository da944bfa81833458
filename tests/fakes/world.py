"""Every stand-in on one port, and bots that run against them, in this process or in their own."""

import asyncio
import inspect
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from time import time

from msgspec.structs import replace

from bot import service
from bot.app import open_app, start_adapter
from bot.platforms import configured
from bot.support.settings import read_settings
from tests.fakes import discord, telegram
from tests.fakes.model import FakeModel
from tests.fakes.services import FakeServices
from tests.fakes.web import serve_routes

ERRAND = str(Path(sys.executable).with_name("errand"))
API_KEY = "sk-stand-in-model-secret"


async def until(condition, seconds=40, to_be=None):
    """The deadline only keeps a broken test from hanging."""
    async with asyncio.timeout(seconds):
        while True:
            value = condition()
            value = await value if inspect.isawaitable(value) else value
            if value if to_be is None else value == to_be:
                return value
            await asyncio.sleep(0.005)


class World:
    def __init__(self, folder, redis_url):
        self.folder, self.redis_url = folder, redis_url
        self.telegram, self.discord = telegram.FakeTelegram(), discord.FakeDiscord()
        self.model, self.services = FakeModel(), FakeServices()
        self.processes, self._running = [], []

    async def __aenter__(self):
        parts = self.telegram, self.discord, self.model, self.services
        self._runner, self.url = await serve_routes([r for part in parts for r in part.routes()])
        self.discord.url = self.url
        return self

    async def __aexit__(self, *_):
        for _stop, task in self._running:
            task.cancel()
        await asyncio.gather(*(task for _, task in self._running), return_exceptions=True)
        for process in self.processes:
            self.kill(process)
        await self._runner.cleanup()

    def variables(self, platforms="telegram", **changes):
        """A change to None leaves that variable unset."""
        url = self.url
        variables = {
            "OPENAI_BASE_URL": f"{url}/v1",
            "OPENAI_API_KEY": API_KEY,
            "OPENAI_MODEL": "main",
            "OPEN_METEO_URL": url,
            "OPEN_METEO_GEOCODING_URL": url,
            "SEARXNG_URL": url,
            "TELEGRAM_API_URL": url,
            "DISCORD_API_URL": f"{url}/api/v10",
            "DISCORD_GATEWAY_URL": f"{url.replace('http', 'ws')}/gateway/",
            "TELEGRAM_BOT_TOKEN": telegram.TOKEN if "telegram" in platforms else None,
            "DISCORD_BOT_TOKEN": discord.TOKEN if "discord" in platforms else None,
            "REDIS_URL": self.redis_url,
            "ERRAND_DATA_DIR": self.folder / "data",
            "ERRAND_ALLOWED": "*",
            "ERRAND_SEARCH_PROVIDERS": "searxng",
            "ERRAND_HTTP_PORT": 0,
            "TELEGRAM_MESSAGES_PER_SECOND": 0,
        }
        return {name: str(v) for name, v in (variables | changes).items() if v is not None}

    async def start(self, platforms="telegram", *, wait=True, **changes):
        """Run a bot in this process, and return its `App`."""
        settings = read_settings(self.variables(platforms, **changes))
        stop, started = asyncio.Event(), asyncio.get_running_loop().create_future()

        async def run():
            async with open_app(settings) as app:
                adapters = [start_adapter(app, name) for name in configured(settings)]
                started.set_result(app)
                await service.serve(app, adapters, stop)

        self.telegram.listening.clear()
        self.discord.listening.clear()
        self._running.append((stop, task := asyncio.create_task(run())))
        await until(
            lambda: task.done() or (started.done() and (not wait or self._hears(platforms)))
        )
        self.app = task.result() if task.done() else started.result()
        return self.app

    async def stop(self):
        for stop, task in self._running:
            stop.set()
            await task
        self._running = []

    def spawn(self, command=(ERRAND, "run"), platforms="telegram", **changes):
        """Run `errand` as a process of its own."""
        with (self.folder / "log").open("ab") as log:
            process = subprocess.Popen(
                command,
                env={"PATH": os.environ["PATH"]} | self.variables(platforms, **changes),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.processes.append(process)
        return process

    async def command(self, *arguments, stdin="", platforms="", **changes):
        """Run `errand` to its end. Returns its status and all that it printed."""
        process = await asyncio.create_subprocess_exec(
            ERRAND,
            *arguments,
            env={"PATH": os.environ["PATH"]} | self.variables(platforms, **changes),
            cwd=self.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        output, _ = await process.communicate(stdin.encode())
        return process.returncode, output.decode()

    async def make_reminders_due(self):
        """As if their time had come, and gone by three days ago."""
        for index in await self.app.store.call("KEYS", "errand:due:*"):
            for member in await self.app.store.call("ZRANGE", index, 0, -1):
                await self.app.features.reminders._change(
                    *member.split(), lambda one: replace(one, due=time() - 3 * 86400)
                )

    def log(self):
        return (self.folder / "log").read_text()

    @staticmethod
    def kill(process):
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    async def ask(self, text, user=1, *, on=None, chat=None, **fields):
        """Send a message, and return the first message that answers it."""
        platform = on or self.telegram
        return await self.answer_to(
            platform.say(user, text, chat, **fields), chat or user, on=platform
        )

    async def answer_to(self, action, chat=1, *, on=None):
        platform = on or self.telegram
        before = list(platform.shown(chat))
        await action

        def news():
            return [one for one in platform.shown(chat) if one.is_final and one not in before]

        await until(news)
        await self.idle()
        return news()[0]

    async def idle(self):
        """Wait until the bot in this process has dealt with all that it was sent on Telegram."""

        async def is_idle():
            is_fetched = not self.telegram.pending or not self.telegram.listening.is_set()
            return is_fetched and not self.app.agent.background and not await self.app.inbox.depth()

        if self._running:
            await until(is_idle)

    def _hears(self, platforms):
        return all(getattr(self, name).listening.is_set() for name in platforms.split())
