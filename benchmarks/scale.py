"""Times the large cases at a tenth of their size and at their full size."""

import argparse
import asyncio
import os
import time

import msgspec

from benchmarks.stage import staged
from bot.features.reminders.stored import Reminder, Reminders
from bot.messages import Incoming, conversation_id, private_place
from bot.store.connection import Store
from bot.turns import Step, Turn
from tests.fakes import discord, documents, telegram
from tests.fakes.model import words

PARAGRAPH = (
    "Some **bold** words, `code`, 汉字 and a [link](https://a.example/).\n\n- one\n- two\n\n"
)
BOT_IDS = {"telegram": telegram.ME["id"], "discord": discord.APP}


def conversation(stage, user):
    account = f"{stage.platform.name}:{user}"
    return conversation_id(account, BOT_IDS[stage.platform.name], private_place(account))


def stored_turn(number):
    return msgspec.json.encode(
        Turn(str(number), "A question " * 8, steps=[Step("An answer " * 30)])
    )


async def history_of_turns(stage, size):
    user = next(stage.users)
    await stage.redis.rpush(
        f"errand:history:{conversation(stage, user)}", *map(stored_turn, range(size))
    )
    return await stage.median("hello", user)


async def answer_of_characters(stage, size):
    text = (PARAGRAPH * size)[:size] + "\n\nEND"
    stage.world.model.script = lambda body: words(text)
    return await stage.median(
        "hello", is_last=lambda shown: "END" in shown.text or shown.files, runs=3
    )


async def users_at_once(stage, size):
    stage.world.model.script = lambda body: "word " * 100
    return max(await asyncio.gather(*(stage.time("hello") for _ in range(size))))


async def stored_conversations(stage, size):
    for start in range(0, size, 1000):
        async with stage.redis.pipeline(transaction=False) as pipeline:
            for user in range(start, start + 1000):
                pipeline.rpush(f"errand:history:{conversation(stage, -user)}", stored_turn(user))
            await pipeline.execute()
    return await stage.median("hello")


async def reminders_due_at_once(stage, size):
    store, due = Store(stage.world.redis_url), time.time() + 1 + size / 2500
    users = [next(stage.users) for _ in range(size)]
    answers = [stage.answer_in(user) for user in users]
    for start in range(0, size, 500):
        await asyncio.gather(
            *(Reminders(store).add(_reminder(stage, u, due)) for u in users[start : start + 500])
        )
    await store.close()
    await asyncio.gather(*answers)
    return (time.time() - due) * 1000


def _reminder(stage, user, due):
    account = f"{stage.platform.name}:{user}"
    origin = Incoming("", account, conversation(stage, user), private_place(account), "", 0)
    return Reminder(f"r{user}", account, origin, "tea", due, "UTC")


async def text_of_megabytes(stage, size):
    content = ("A line of a log, 一行日志\n".encode() * 2**20)[
        : size * 2**20 // 32 * 31
    ].rpartition(b"\n")[0]
    return await stage.median(
        lambda user: stage.platform.attach(user, "a.log", content, "text/plain"), runs=3
    )


async def pdf_of_megabytes(stage, size):
    content = documents.pdf(*(os.urandom(5000).hex() for _ in range(size * 100)))
    return await stage.median(
        lambda user: stage.platform.attach(user, "a.pdf", content, "application/pdf"), runs=3
    )


CASES = {
    history_of_turns: 1000,
    answer_of_characters: 40_000,
    users_at_once: 2000,
    stored_conversations: 100_000,
    reminders_due_at_once: 10_000,
    text_of_megabytes: 20,
    pdf_of_megabytes: 20,
}


async def main(names):
    print(f"{'ms, and longest stall':34}{'Telegram':>16}{'Discord':>16}")
    for case, full in CASES.items():
        rows = {full // 10: [], full: []}
        for platform in BOT_IDS if not names or case.__name__ in names else ():
            async with staged(
                platform, ERRAND_CONTEXT_TOKENS=400_000 if case is history_of_turns else None
            ) as stage:
                for size, cells in rows.items():
                    cells.append(f"{await case(stage, size):10.0f}{stage.longest_stall():6.0f}")
        for size, cells in rows.items():
            if cells:
                print(f"{case.__name__:26}{size:>8}{''.join(cells)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=", ".join(case.__name__ for case in CASES))
    asyncio.run(main(parser.parse_args().cases))
