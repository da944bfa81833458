"""Three replicas answer a stream of messages while they, and Redis, are killed and frozen."""

import argparse
import asyncio
import random
import signal
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

from tests.fakes.model import calls, question_in, results_in, words
from tests.fakes.redis_server import DURABLE, RedisServer
from tests.fakes.world import World, until

REPLICAS = 3
FAULTS = ("kill", "kill", "freeze", "kill", "freeze", "redis")
SECONDS_BETWEEN_FAULTS = 2.5


def chat_of(conversation):
    """Every fourth is a group, where previews are edited messages."""
    return -conversation if conversation % 4 == 0 else conversation


async def converse(world, chance, messages, conversations, seconds):
    sent = Counter()
    for _ in range(messages):
        user = chance.randint(1, conversations)
        await world.telegram.say(user, f"/ask {sent[user]}", chat_of(user))
        sent[user] += 1
        await asyncio.sleep(seconds / messages)
    return sent


async def disturb(world, redis, chance, faults):
    bots, waking = [world.spawn() for _ in range(REPLICAS)], []
    await world.telegram.listening.wait()
    for number in range(faults):
        await asyncio.sleep(chance.uniform(0.5, 1.5) * SECONDS_BETWEEN_FAULTS)
        victim = chance.randrange(REPLICAS)
        match FAULTS[number % len(FAULTS)]:
            case "kill":
                world.kill(bots[victim])
                bots[victim] = world.spawn()
            case "freeze":
                bots[victim].send_signal(signal.SIGSTOP)
                waking.append(asyncio.create_task(wake(bots[victim], chance.uniform(1, 14))))
            case "redis":
                redis.kill()
                await asyncio.sleep(chance.uniform(0, 3))
                await asyncio.to_thread(redis.start)
    await asyncio.gather(*waking)


async def wake(bot, seconds):
    await asyncio.sleep(seconds)
    bot.send_signal(signal.SIGCONT)


async def run(folder, *, seed, messages, conversations, faults):
    chance = random.Random(seed)

    def script(body):
        number = question_in(body)
        if int(number) % 5 == 0 and not results_in(body):
            return calls(("get_weather", {"location": "Tokyo"}))
        return [*words("Answer "), random.Random(number).uniform(0, 0.5), *words(f"#{number}#")]

    with RedisServer(folder, *DURABLE) as redis:
        async with World(folder, redis.url) as world:
            world.model.script = script

            def answers(user):
                shown = world.telegram.shown(chat_of(user))
                return [
                    int(one.text.split("#")[1]) for one in shown if one.is_final and "#" in one.text
                ]

            seconds = faults * SECONDS_BETWEEN_FAULTS
            sent, _ = await asyncio.gather(
                converse(world, random.Random(seed), messages, conversations, seconds),
                disturb(world, redis, chance, faults),
            )
            with suppress(TimeoutError):
                await until(lambda: all(len(set(answers(u))) == n for u, n in sent.items()), 90)
            await asyncio.sleep(2)  # Time for a repeat to show.
            firsts = {user: list(dict.fromkeys(answers(user))) for user in sent}
            shown = [one for user in sent for one in world.telegram.shown(chat_of(user))]
            return {
                "lost": sum(sent[user] - len(firsts[user]) for user in sent),
                "out of order": sum(first != sorted(first) for first in firsts.values()),
                "repeated": sum(len(answers(user)) - len(firsts[user]) for user in sent),
                "previews left behind": sum(not one.is_final for one in shown),
                "other notices": sum(one.is_final and "#" not in one.text for one in shown),
                "invalid histories": len(world.model.faults),
            }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"seed": 1, "messages": 5000, "conversations": 200, "faults": 60}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    with tempfile.TemporaryDirectory() as folder:
        counts = asyncio.run(run(Path(folder), **vars(parser.parse_args())))
    print(*(f"{name}: {count}" for name, count in counts.items()), sep="\n")
    raise SystemExit(bool(counts["lost"] or counts["out of order"]))


if __name__ == "__main__":
    main()
