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
APPROVAL_EVERY, REMINDER_EVERY = 7, 10
PLUGIN = """
from bot import tool

@tool(side_effects=True)
def ring(mark: str) -> None:
    "Ring a bell."
    with open("rung", "a") as record:
        print(mark, file=record)
"""
SETTINGS = {"platforms": "telegram discord", "ERRAND_MESSAGES_PER_MINUTE": 0}


def place_of(world, user):
    """Every third is on Discord. Of the rest, every fourth is a group, where previews are edits."""
    if user % 3 == 0:
        return world.discord, user
    return world.telegram, -user if user % 4 == 0 else user


async def say(world, user, text):
    platform, chat = place_of(world, user)
    with suppress(ConnectionError):  # Discord keeps a message that its gateway could not send.
        await platform.say(user, text, chat if chat < 0 else None)


def shown_to(world, user):
    platform, chat = place_of(world, user)
    return platform.shown(chat)


async def converse(world, chance, messages, conversations, seconds):
    """Returns how many questions each user asked, and the reminders that they set."""
    sent, reminders = Counter(), []
    for count in range(messages):
        user = chance.randint(1, conversations)
        await say(world, user, f"/ask {sent[user]} {user}")
        if sent[user] % APPROVAL_EVERY == 1:
            await say(world, user, "/approve")
        if count % REMINDER_EVERY == 0:
            await say(world, user, f"/remind in {chance.randint(1, 9)} seconds tea{count}")
            reminders.append((user, f"⏰ tea{count}"))
        sent[user] += 1
        await asyncio.sleep(seconds / messages)
    return sent, reminders


async def start(world, conversations):
    """A bot can catch up only on DMs that it has once seen, so each user first says hello."""
    (world.folder / "bell.py").write_text(PLUGIN)
    bots = [spawn(world) for _ in range(REPLICAS)]
    await world.discord.listening.wait()
    for user in range(1, conversations + 1):
        await say(world, user, "/start")
    await until(lambda: all(shown_to(world, user) for user in range(1, conversations + 1)))
    return bots


def spawn(world):
    return world.spawn(ERRAND_PLUGINS=world.folder, **SETTINGS)


async def disturb(world, bots, redis, chance, faults):
    waking = []
    for number in range(faults):
        await asyncio.sleep(chance.uniform(0.5, 1.5) * SECONDS_BETWEEN_FAULTS)
        victim = chance.randrange(REPLICAS)
        match FAULTS[number % len(FAULTS)]:
            case "kill":
                world.kill(bots[victim])
                bots[victim] = spawn(world)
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


def script(body):
    number, _user = (question := question_in(body)).split()
    if int(number) % APPROVAL_EVERY == 1 and not results_in(body):
        return calls(("ring", {"mark": question}))
    if int(number) % 5 == 0 and not results_in(body):
        return calls(("get_weather", {"location": "Tokyo"}))
    return [*words("Answer "), random.Random(number).uniform(0, 0.5), *words(f"#{number}#")]


def tally(world, sent, reminders):
    finals = {user: [one.text for one in shown_to(world, user) if one.is_final] for user in sent}
    answers = [
        [int(text.split("#")[1]) for text in texts if "#" in text] for texts in finals.values()
    ]
    firsts = [list(dict.fromkeys(numbers)) for numbers in answers]
    fired = [finals[user].count(text) for user, text in reminders]
    rung = Counter((world.folder / "rung").read_text().splitlines())
    return {
        "lost": sent.total() - sum(map(len, firsts)),
        "out of order": sum(first != sorted(first) for first in firsts),
        "reminders lost": fired.count(0),
        "side effects run twice": rung.total() - len(rung),
        "invalid histories": len(world.model.faults),
        "repeated": sum(map(len, answers)) - sum(map(len, firsts)) + sum(n > 1 for n in fired),
        "previews left behind": sum(
            not one.is_final for user in sent for one in shown_to(world, user)
        ),
        "approvals": len(rung),
        "reminders": len(reminders),
    }


def failures(counts):
    return {name: count for name, count in list(counts.items())[:5] if count}


async def run(folder, *, seed, messages, conversations, faults):
    with RedisServer(folder, *DURABLE) as redis:
        async with World(folder, redis.url) as world:
            world.model.script, bots = script, await start(world, conversations)
            (folder / "rung").touch()
            seconds = faults * SECONDS_BETWEEN_FAULTS
            talk, _ = await asyncio.gather(
                converse(world, random.Random(seed), messages, conversations, seconds),
                disturb(world, bots, redis, random.Random(seed), faults),
            )
            for _second in range(90):
                if not failures(tally(world, *talk)):
                    break
                await asyncio.sleep(1)
            await asyncio.sleep(2)  # Time for a repeat to show.
            return tally(world, *talk)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"seed": 1, "messages": 5000, "conversations": 200, "faults": 60}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    with tempfile.TemporaryDirectory() as folder:
        counts = asyncio.run(run(Path(folder), **vars(parser.parse_args())))
    print(*(f"{name}: {count}" for name, count in counts.items()), sep="\n")
    raise SystemExit(bool(failures(counts)))


if __name__ == "__main__":
    main()
