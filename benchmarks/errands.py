"""How many everyday requests a real model gets right through Errand, judged by the outcome.

    python -m benchmarks.errands http://localhost:8080/v1 MODEL

The key, if one is needed, comes from OPENAI_API_KEY. Telegram, weather and search are stand-ins.
"""

import argparse
import asyncio
import os
import statistics
import tempfile
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from benchmarks.errands_judge import ZONE, faults, read_errands
from benchmarks.errands_services import Meter, Services
from benchmarks.stage import UNLIMITED
from tests.fakes.redis_server import RedisServer
from tests.fakes.world import World, until

QUIET_SECONDS = 0.3  # An answer may come as several messages.


class Chat:
    def __init__(self, telegram, user, language, patience):
        self._telegram, self._user, self._patience = telegram, user, patience
        self._language = {"zh": "zh-hans"}.get(language, language)
        self.seconds = 0

    async def say(self, text):
        before, started = self._telegram.shown(self._user), time.perf_counter()

        def news():
            shown = self._telegram.shown(self._user)
            return [one.text for one in shown if one.is_final and one not in before]

        await self._telegram.say(self._user, text, language=self._language)
        await until(news, self._patience)
        self.seconds += time.perf_counter() - started
        await asyncio.sleep(QUIET_SECONDS)
        return "\n".join(news())


async def run_errand(errand, chat, meter, options):
    """Returns what was wrong with the outcome."""
    await chat.say(f"/timezone {ZONE}")
    meter.reset()
    answers, started = [], datetime.now(ZONE)
    for text in errand.say:
        answers.append(await chat.say(text))
        if options.transcripts:
            print(f"\n  user: {text}", *meter.take_lines(), f"  shown: {answers[-1]!r}", sep="\n")
    return faults(errand, answers, await chat.say("/reminders"), started, datetime.now(ZONE))


async def measure(errands, world, meter, options):
    rows = []
    for user, errand in enumerate(errands, 1000):
        chat = Chat(world.telegram, user, errand.client or errand.language, options.patience + 30)
        wrong = ["no answer"]
        with suppress(TimeoutError):
            wrong = await run_errand(errand, chat, meter, options)
        rows.append((errand, not wrong, chat.seconds, meter.tokens))
        verdict = f"WRONG: {'; '.join(wrong)}" if wrong else "right"
        print(
            f"{errand.id:24} {chat.seconds:6.1f} s {meter.tokens:6} tokens  {verdict}", flush=True
        )
    return rows


def report(rows):
    groups = {}
    for row in rows:
        errand = row[0]
        for name in ("held out" if errand.held_out else "open", errand.language, errand.kind):
            groups.setdefault(name, []).append(row)
    print("\n| Requests | Right | Median seconds | Median tokens |\n|---|---|---|---|")
    for name, group in [*sorted(groups.items()), ("all", rows)]:
        _, right, seconds, tokens = zip(*group, strict=True)
        score = f"{sum(right)} of {len(group)} ({sum(right) / len(group):.0%})"
        costs = f"{statistics.median(seconds):.1f} | {statistics.median(tokens):.0f}"
        print(f"| {name} | {score} | {costs} |")


async def main(errands, options):
    with tempfile.TemporaryDirectory() as folder, RedisServer(Path(folder)) as redis:
        world = World(Path(folder), redis.url)
        world.services = Services()
        async with world, Meter(options.url) as meter:
            settings = UNLIMITED | {
                "OPENAI_BASE_URL": meter.url,
                "OPENAI_MODEL": options.model,
                "OPENAI_API_KEY": os.environ.get("OPENAI_API_KEY"),
                "ERRAND_TURN_SECONDS": options.patience,
                "ERRAND_MODEL_SILENCE_SECONDS": options.patience,
            }
            bot = world.spawn(**settings | dict(pair.split("=", 1) for pair in options.set))
            await until(lambda: world.telegram.listening.is_set() or bot.poll() is not None, 120)
            if bot.poll() is not None:
                raise SystemExit(world.log())
            report(await measure(errands, world, meter, options))
            print(f"\nThe first request had {meter.first_request_bytes} bytes.")


def read_options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("url", help="the server's OPENAI_BASE_URL")
    parser.add_argument("model")
    parser.add_argument("--part", choices=("open", "held-out", "all"), default="open")
    parser.add_argument("--only", nargs="+", default=[""], help="parts of ids, such as sum or zh")
    parser.add_argument("--transcripts", action="store_true", help="print all that was said")
    parser.add_argument("--set", action="append", default=[], metavar="SETTING=VALUE")
    parser.add_argument("--patience", type=int, default=300, help="seconds for one answer")
    options = parser.parse_args()
    errands = [
        errand
        for errand in read_errands()
        if options.part in ("all", "held-out" if errand.held_out else "open")
        and any(part in errand.id for part in options.only)
    ]
    if not errands:
        parser.error("No request of that part has such an id.")
    return errands, options


if __name__ == "__main__":
    asyncio.run(main(*read_options()))
