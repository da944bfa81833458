"""`errand run`: listens to every platform, works through the inbox, and stops gracefully."""

import asyncio
import gc
import logging
import signal
from contextlib import suppress
from functools import partial

from bot import platforms
from bot.adapter import Adapter
from bot.app import App, open_app, start_adapter
from bot.engine.clock import fire_due
from bot.engine.worker import Worker
from bot.store.leases import Leadership, Presence, StoreInUse
from bot.support import scratch
from bot.support.background import cancel_all, first_of, keep_trying
from bot.support.settings import Settings, SetupError
from bot.web import monitoring

CHORES_SECONDS = 600

log = logging.getLogger(__name__)


class Ingress:
    """One platform's way in."""

    def __init__(self, app: App, worker: Worker, adapter: Adapter) -> None:
        self.adapter = adapter
        self.connected = asyncio.Event()
        self._app, self._worker = app, worker
        self._leadership = Leadership(app.store, adapter.name)

    async def run(self) -> None:
        adapter = self.adapter
        await keep_trying(adapter.name, adapter.connect)
        await Presence(self._app.store, adapter.name, adapter.bot_id).run(self._serve)

    async def _serve(self) -> None:
        adapter, app = self.adapter, self._app
        log.info("Connected", extra={"platform": adapter.name})
        self._worker.open(adapter.name)
        listen = (
            partial(self._leadership.run, adapter.listen) if adapter.exclusive else adapter.listen
        )
        clock = partial(fire_due, adapter.name, app.features.reminders, app.intake)
        self.connected.set()
        try:
            await first_of(keep_trying(adapter.name, listen), keep_trying("Reminders", clock))
        finally:
            self.connected.clear()

    async def is_alive(self) -> bool:
        if not self.connected.is_set():
            return False
        if self._leadership.is_held or not self.adapter.exclusive:
            return self.adapter.is_listening()
        return await self._leadership.is_taken()


async def run(settings: Settings) -> None:
    if not (names := platforms.configured(settings)):
        raise SetupError(
            f"Set {platforms.token_variables()}, in the environment or in .env. "
            "On a terminal, plain `errand` asks for them."
        )
    async with open_app(settings, patience=None) as app:
        adapters = [start_adapter(app, name) for name in names]
        gc.freeze()  # What start-up made lives for good, so the collector may skip it.
        await serve(app, adapters, _stop_signal())


async def serve(app: App, adapters: list[Adapter], stop: asyncio.Event) -> None:
    worker = Worker(app.inbox, app.handler, app.settings.max_turns)
    ingresses = [Ingress(app, worker, adapter) for adapter in adapters]
    listening = [asyncio.create_task(ingress.run()) for ingress in ingresses]
    jobs = (
        worker.keep_leases,
        worker.hear_stops,
        app.features.disk.keep_clean,
        partial(_chores, app, worker),
    )
    working = [asyncio.create_task(keep_trying("The worker", job)) for job in jobs]
    working.append(asyncio.create_task(_offer_claim(app, ingresses)))
    try:
        async with monitoring.serving(app.settings, app.inbox, [one.is_alive for one in ingresses]):
            await _until_stopped(listening, stop)
    finally:
        await asyncio.gather(cancel_all(listening), worker.drain())
        await cancel_all(working)


async def _until_stopped(running: list[asyncio.Task[None]], stop: asyncio.Event) -> None:
    """A platform with a wrong token ends the bot only if it was the last one."""
    stopping = asyncio.create_task(stop.wait())
    left: set[asyncio.Task[object]] = {*running}
    try:
        while not stop.is_set():
            done, _pending = await asyncio.wait({*left, stopping}, return_when="FIRST_COMPLETED")
            left -= done
            for ended in done - {stopping}:
                if not left or isinstance(ended.exception(), StoreInUse):
                    ended.result()
                    return
                log.error("A platform has stopped: %s", ended.exception())
    finally:
        stopping.cancel()


async def _chores(app: App, worker: Worker) -> None:
    while True:
        await asyncio.to_thread(scratch.sweep)
        await app.features.conversations.pictures.drop_expired()
        await app.features.conversations.files.drop_expired()
        for lane in worker.lanes:
            await app.inbox.tidy(lane)
        await asyncio.sleep(CHORES_SECONDS)


async def _offer_claim(app: App, ingresses: list[Ingress]) -> None:
    if await app.features.access.admins():
        return
    code = await app.features.access.claim_code(fresh=False)
    print(f"This bot has no owner yet. To become it, send the bot: /claim {code}", flush=True)

    async def print_link(ingress: Ingress) -> None:
        await ingress.connected.wait()
        if link := ingress.adapter.claim_link(code):
            print(f"Or open {link}", flush=True)

    await asyncio.gather(*map(print_link, ingresses))


def _stop_signal() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        with suppress(NotImplementedError):  # On Windows, Ctrl-C cancels the main task instead.
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop
