"""`errand run`: listens to every platform, works through the inbox, and stops gracefully."""

import asyncio
import gc
import logging
import signal
from contextlib import suppress
from functools import partial

from bot import platforms
from bot.adapter import Adapter
from bot.app import App, open_app
from bot.core.clock import fire_due
from bot.core.worker import Worker
from bot.store.leases import Leadership
from bot.support.background import cancel_all, keep_trying
from bot.support.settings import Settings, SetupError
from bot.web import monitoring

CHORES_SECONDS = 3600

log = logging.getLogger(__name__)


class Ingress:
    """One platform's way in."""

    def __init__(self, app: App, adapter: Adapter) -> None:
        self.adapter = adapter
        self.connected = asyncio.Event()
        self._leadership = Leadership(app.store, adapter.name)

    async def run(self) -> None:
        adapter = self.adapter
        await keep_trying(adapter.name, adapter.connect)
        self.connected.set()
        log.info("Connected", extra={"platform": adapter.name})
        listen = (
            partial(self._leadership.run, adapter.listen) if adapter.exclusive else adapter.listen
        )
        try:
            await keep_trying(adapter.name, listen)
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
    async with open_app(settings, App, patience=None) as app:
        adapters = [app.add_adapter(name) for name in names]
        gc.freeze()  # What start-up made lives for good, so the collector may skip it.
        await serve(app, adapters, _stop_signal())


async def serve(app: App, adapters: list[Adapter], stop: asyncio.Event) -> None:
    worker = Worker(app)
    ingresses = [Ingress(app, adapter) for adapter in adapters]
    listening = [asyncio.create_task(ingress.run()) for ingress in ingresses]
    listening.append(asyncio.create_task(keep_trying("Reminders", partial(fire_due, app))))
    jobs = worker.take_tickets, worker.keep_leases, worker.hear_interrupts, partial(_chores, app)
    working = [asyncio.create_task(keep_trying("The worker", job)) for job in jobs]
    working.append(asyncio.create_task(_offer_claim(app, ingresses)))
    try:
        async with monitoring.serving(app, [ingress.is_alive for ingress in ingresses]):
            await _until_stopped(listening[: len(ingresses)], stop)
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
                if not left:
                    ended.result()
                    return
                log.error("A platform has stopped: %s", ended.exception())
    finally:
        stopping.cancel()


async def _chores(app: App) -> None:
    while True:
        await app.inbox.tidy()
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
