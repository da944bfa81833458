"""/export and /forget."""

import asyncio
import gzip
import json
import random

import pytest

from tests.fakes import documents
from tests.fakes.discord import CHANNEL
from tests.fakes.model import calls, usage, words
from tests.fakes.telegram import GROUP, refusal
from tests.fakes.world import until

PLUGIN = """
from bot import File, ToolContext, tool

@tool
async def keep(context: ToolContext) -> File:
    "Keep a field."
    await context.person.set("fruit", "damson")
    return File("a.txt", b"medlar")
"""
ON_TELEGRAM, ON_DISCORD = 424241, 424242
WORDS = (
    "plum",
    "pear",
    "Chengdu",
    "quince",
    "damson",
    "sloe",
    "pilot",
    "Tokyo",
    "data:image",
    "cherry",
)
# What docs/guarantees.md says is left: grants, spending, and counters that soon expire.
STAYS = {"grants", "usage", "pooled", "throttle", "rate", "pace", "crowd"}


async def dump(store):
    readers = {
        "string": ["GET"],
        "hash": ["HGETALL"],
        "set": ["SMEMBERS"],
        "list": ["LRANGE", 0, -1],
        "zset": ["ZRANGE", 0, -1],
        "stream": ["XRANGE", "-", "+"],
    }
    found = {}
    for key in await store.redis.keys():
        if reader := readers.get(await store.redis.type(key)):
            found[key] = f"{key} {await store.call(reader[0], key, *reader[1:], as_bytes=True)}"
    return found


async def use_every_feature(world):
    me, there = ON_TELEGRAM, {"user": ON_DISCORD, "on": world.discord}
    for account in f"telegram:{me}", f"discord:{ON_DISCORD}":
        await world.ask(f"/allow {account}")
    await world.ask("sloe", **there)
    await world.ask("/remind tomorrow at 8am lime", **there)
    await world.ask((await world.ask("/link", me)).text.split("\n")[2], **there)
    world.model.will(calls(("remember", {"fact": "Lives in Chengdu"}), ("keep", {})))
    for text in "plum", "/persona Be a pilot", "/timezone Tokyo", "/units f", "/search fig":
        await world.ask(text, me)
    await world.ask("/ask pear", me, chat=GROUP)
    await world.answer_to(world.telegram.attach(me, "a.png", documents.png(9, 9), "image/png"), me)
    await world.ask("/remind in 1 hour quince", **there)
    world.model.will(calls(("read_url", {"url": "https://cherry.example/"})))
    await world.answer_to(
        world.discord.slash(ON_DISCORD, "ask", question="hi", private=True),
        CHANNEL,
        on=world.discord,
    )


async def test_export_holds_everything_and_forget_leaves_only_what_the_manual_names(world, store):
    (world.folder / "keep.py").write_text(PLUGIN)
    await world.start(
        "telegram discord",
        ERRAND_PLUGINS=world.folder,
        ERRAND_ALLOWED=None,
        ERRAND_ADMINS="telegram:1",
    )
    await use_every_feature(world)
    there = {"user": ON_DISCORD, "on": world.discord}
    await world.ask("/export", **there)
    exported = str(json.loads(world.discord.shown(ON_DISCORD)[-1].files["errand-export.json"]))
    assert [word for word in WORDS if word not in exported] == []

    async def down(_method, params):
        return refusal(502, "Bad Gateway") if params.get("chat_id") == GROUP - 1 else None

    # One answer waits for its platform, with a file, and another is being written.
    world.telegram.fault = down
    world.model.will(calls(("keep", {})), "Parked plum.", [asyncio.Event()])
    await world.telegram.say(ON_TELEGRAM, "/ask parked", GROUP - 1)
    await until(lambda: store.call("EXISTS", "errand:retries:telegram"))
    await world.telegram.say(ON_TELEGRAM, "/ask slow plum", GROUP)
    await until(lambda: "slow plum" in world.model.last)
    await world.ask("/forget yes", **there)
    await until(lambda: store.call("EXISTS", f"errand:reserved:telegram:{ON_TELEGRAM}"), to_be=0)
    signs = (*WORDS, "fig", "lime", "medlar", str(ON_TELEGRAM), str(ON_DISCORD))
    left = {key: text for key, text in (await dump(store)).items() if any(s in text for s in signs)}
    assert {key.split(":")[1] for key in left} <= STAYS
    assert not [word for word in signs[:-2] if word in str(left)]
    assert "used 0" not in (await world.ask("/usage", **there)).text


async def test_forget_asks_first_and_its_button_is_the_askers_alone(world):
    await world.start()
    for user in (1, 2):
        await world.ask("plum", user)
    question = await world.ask("/forget this chat", chat=GROUP)
    assert "use /new" in question.text
    assert (
        "Erase all"
        in (
            await world.answer_to(world.telegram.press(2, question, "Erase everything"), GROUP)
        ).text
    )
    assert (
        "nothing"
        in (
            await world.answer_to(world.telegram.press(1, await world.ask("/forget"), "Keep it"))
        ).text
    )
    for user in (1, 2):
        await world.ask("hi", user)
        assert "plum" in world.model.last
    assert (
        "have erased your"
        in (
            await world.answer_to(world.telegram.press(1, question, "Erase everything"), GROUP)
        ).text
    )
    await world.ask("hi")
    assert "plum" not in world.model.last
    assert "have erased your" in (await world.ask("／Forget  ＹＥＳ。", 2)).text


async def test_forget_ends_answers_elsewhere_and_they_are_still_billed(world):
    await world.start()
    world.model.will([*words("Half "), usage(30_000, 0), *words("more "), asyncio.Event()])
    await world.telegram.say(1, "/ask go", GROUP)
    await until(lambda: "more" in str(world.telegram.shown(GROUP)))
    await world.ask("/forget yes")
    await until(lambda: world.app.features.usage.spent("telegram:1"), to_be=30_000)
    assert world.telegram.shown(GROUP) == []


async def test_new_and_forget_get_past_the_rate_and_a_full_queue(world, monkeypatch):
    monkeypatch.setattr("bot.store.admission.MAX_WAITING_MESSAGES", 3)
    await world.start(ERRAND_MESSAGES_PER_MINUTE=4)
    for text in [*"abcdef", "/new", "/forget yes"]:
        await world.telegram.say(1, text, date=600)
    await world.idle()
    shown = " ".join(one.text for one in world.telegram.shown(1))
    for words_ in "are waiting", "at once", "Started a new", "have erased":
        assert shown.count(words_) == 1


async def test_erased_words_leave_the_disk(world):
    def is_on_disk():
        files = (world.folder / "data").rglob("*")
        try:
            return any(path.is_file() and b"gooseberry" in path.read_bytes() for path in files)
        except FileNotFoundError:  # Redis is replacing its files.
            return None

    await world.start(REDIS_URL=None)
    await world.ask("gooseberry")
    await world.app.store.call("CONFIG SET", "save", "3600 1")  # As Compose's Redis has it.
    await world.app.store.call("SAVE")
    assert is_on_disk()
    await world.ask("/forget yes")
    await until(is_on_disk, to_be=False)


async def test_a_large_export_comes_privately_in_pieces_that_join(world, monkeypatch):
    monkeypatch.setattr("bot.commands.data.MAX_FILE_BYTES", 2000)
    await world.start()
    await world.ask(noise := random.Random(1).randbytes(1500).hex())
    assert "privately" in (await world.ask("/export", chat=GROUP)).text
    pieces = {name: data for one in world.telegram.shown(1) for name, data in one.files.items()}
    assert list(pieces)[:2] == ["errand-export.json.gz.001", "errand-export.json.gz.002"]
    assert noise in str(json.loads(gzip.decompress(b"".join(pieces.values()))))


@pytest.mark.parametrize("command", ["/new", "/forget yes"])
async def test_clearing_does_not_wait_for_questions_queued_behind_a_slow_one(
    world, monkeypatch, command
):
    monkeypatch.setattr("bot.store.admission.OVERTAKE_SECONDS", 0)
    await world.start()
    world.model.will([asyncio.Event()])
    for text in "abc":
        await world.telegram.say(1, text)
    await until(lambda: world.model.requests)
    await world.telegram.say(1, command)
    await world.telegram.say(1, "next")
    await until(lambda: len(world.telegram.shown(1)) == 5)
    shown = [one.text for one in world.telegram.shown(1)]
    assert (shown[:3], shown[4]) == (["⏹ Stopped."] * 3, "Re: next")
    assert len(world.model.requests) == len(world.model.requests[-1]["messages"]) == 2


async def test_someone_who_lost_access_can_export_and_erase_and_is_then_a_stranger(world):
    await world.start(ERRAND_ADMINS="telegram:9")
    await world.ask("plum")
    await world.ask("/deny 1", 9)
    await world.ask("/export")
    assert b"plum" in world.telegram.shown(1)[-1].files["errand-export.json"]
    assert "have erased" in (await world.ask("/forget yes")).text
    assert "private" in (await world.ask("/export")).text
