"""Plays each kind of trouble that one user can make, while an innocent user asks once a second.

The innocent ask for the very thing that the trouble uses up, from the moment that it begins.
"""

import argparse
import asyncio
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.stage import UNLIMITED, WATCHED, staged
from tests.fakes import discord, documents, telegram
from tests.fakes.model import calls, question_in, results_in, words
from tests.fakes.world import until

SECONDS = 12
ALLOWANCE_MS = 1000
CRASH_SECONDS = 20
PLUGIN = """
import time
from bot import tool

@tool
def nap(seconds: int) -> None:
    "Sleep."
    time.sleep(seconds)
"""
SLOW_RULE = {"when": "2022-01-01T00:00 FREQ=MINUTELY;INTERVAL=5;BYSECOND=0"}
CALLS = {
    "nap": [("nap", {"seconds": 0})],
    "hang": [("nap", {"seconds": 600})] * 10,
    "slow rules": [("set_reminder", {"text": str(n)} | SLOW_RULE) for n in range(8)],
}
TABLE = f"| a | {'x ' * 10_000}|\n|-|-|\n" + "|1|2|\n" * 3300


def script(body):
    question = question_in(body)
    if question in CALLS and not results_in(body):
        return calls(*CALLS[question])
    replies = {
        "wait": [asyncio.Event()],
        "slowly": [*words("Half "), 4, *words("whole.")],
        "table": [{"content": TABLE}],
        "long": [{"content": "Some **bold** words.\n\n" * 200}],
    }
    return replies.get(question, "An answer.")


async def crowd(send, count):
    for user in range(1, count + 1):
        await send(user)


def crowded_group(stage):
    if stage.platform.name == "telegram":
        return crowd(partial(stage.platform.say, text="/calc 1+1", chat=telegram.GROUP), 560)
    return crowd(partial(stage.platform.slash, name="calc", expression="1+1"), 560)


def crowded_channel(stage):
    say = partial(stage.platform.say, text=f"<@{discord.APP}> /calc 1+1", chat=discord.CHANNEL)
    return crowd(say, 560)


async def outage(stage):
    tries = []

    async def down(method, _params):
        if method.startswith("send"):
            return tries.append(time.monotonic()) or telegram.refusal(502, "Bad Gateway")
        return None

    stage.world.telegram.fault = down
    await crowd(partial(stage.world.telegram.say, text="hello"), 3000)
    await until(lambda: stage.redis.zcard("errand:retries:telegram"), 300, to_be=3000)
    await asyncio.sleep(10)
    return f"{sum(one > time.monotonic() - 10 for one in tries) / 10} tries a second"


def hung_model(stage):
    return crowd(partial(stage.platform.say, text="wait"), 520)


def hung_plugins(stage):
    return crowd(partial(stage.platform.say, text="hang"), 4)


async def in_topics(send, count):
    for topic in range(2, count + 2):
        await send(message_thread_id=topic, is_topic_message=True)


def heavy_sums(stage):
    text = "/calc " + "+".join(["root(7^9000,7)"] * 200)
    return in_topics(partial(stage.platform.say, 1, text), 20)


def heavy_pdfs(stage):
    stage.platform.files["heavy"] = documents.pdf("A drawing", strokes=1_000_000)
    file = {"file_id": "heavy", "file_unique_id": "heavy", "file_name": "heavy.pdf"}
    return in_topics(partial(stage.platform.say, 1, document=file), 9)


async def slow_rules(stage):
    await stage.time("slow rules", 1)
    due = await stage.redis.zrange("errand:due:telegram", 0, -1)
    await stage.redis.zadd("errand:due:telegram", dict.fromkeys(due, 0))
    return f"{len(due)} were set"


def long_table(stage):
    return in_topics(partial(stage.platform.say, 1, "table"), 5)


def tiny_file(stage):
    return stage.time(lambda user: stage.platform.attach(user, "a.txt", b"plum", "text/plain"))


def reminder(stage):
    return stage.time("/remind in 1 second tea", is_last=lambda shown: "⏰" in shown.text)


def saying(text):
    return lambda stage: stage.time(text)


PACED = {"TELEGRAM_MESSAGES_PER_SECOND": 30}
# The trouble, the platforms, what the innocent do, and settings.
CASES = [
    (crowded_group, "telegram", saying("/calc 1+1"), PACED),
    (crowded_group, "discord", saying("/calc 1+1"), PACED),
    (crowded_channel, "discord", saying("/calc 1+1"), PACED),
    (outage, "discord telegram", saying("hello"), {}),
    (hung_model, "telegram", saying("/calc 1+1"), {}),
    (hung_plugins, "telegram", saying("nap"), {}),
    (hung_plugins, "telegram", tiny_file, {}),
    (heavy_sums, "telegram", saying("/calc 1+1"), {}),
    (heavy_pdfs, "telegram", tiny_file, {}),
    (slow_rules, "telegram", reminder, {"ERRAND_TIMEZONE": "UTC"}),
    (long_table, "telegram", saying("long"), {}),
]


async def play(trouble, platforms, ask, settings):
    """Whether the innocent were spared."""
    async with staged(platforms, **settings) as stage:
        stage.world.model.script = script
        usual = statistics.median([await ask(stage) for _ in range(5)])
        troubling, asked = asyncio.create_task(trouble(stage)), []
        while len(asked) < SECONDS or not troubling.done():
            asked.append(asyncio.create_task(ask(stage)))
            await asyncio.sleep(1)
        slowest = max(await asyncio.gather(*asked))
        name = f"{trouble.__name__}, {stage.platform.name}"
        print(f"{name:30}{usual:8.0f}{slowest:9.0f}  {troubling.result() or ''}", flush=True)
        return slowest - usual <= ALLOWANCE_MS


async def crashes():
    async with staged() as stage:
        world = stage.world
        world.model.script, world.model.requests = script, []
        answers = [stage.answer_in(user) for user in range(1, 61)]
        await crowd(partial(stage.platform.say, text="slowly"), 60)
        for kills in (1, 2):
            await until(lambda: len(world.model.requests), to_be=60 * kills)
            world.kill(world.processes[-1])
            world.spawn(WATCHED, **UNLIMITED)
        killed = time.perf_counter()
        seconds = max(await asyncio.gather(*answers)) - killed
        print(f"After two kills with 60 answers under way, the last came in {seconds:.1f} s")
        return seconds <= CRASH_SECONDS


async def main(names):
    print(f"{'ms':30}{'usual':>8}{'slowest':>9}")
    with tempfile.TemporaryDirectory() as plugins:
        Path(plugins, "nap.py").write_text(PLUGIN)
        spared = [
            await play(trouble, platforms, ask, settings | {"ERRAND_PLUGINS": plugins})
            for trouble, platforms, ask, settings in CASES
            if not names or trouble.__name__ in names
        ]
    return all([*spared, await crashes() if not names or "crashes" in names else True])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    kinds = dict.fromkeys(case[0].__name__ for case in CASES)
    parser.add_argument("cases", nargs="*", help=", ".join([*kinds, "crashes"]))
    raise SystemExit(not asyncio.run(main(parser.parse_args().cases)))
