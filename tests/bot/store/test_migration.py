"""format1/store.json restores what commit f9069b5 had stored when it was killed."""

import asyncio
import json
import re
from pathlib import Path

import pytest
from redis.asyncio import Redis

from bot.store import migration
from bot.store.connection import Store
from bot.support.settings import SetupError
from tests.fakes.model import calls, question_in
from tests.fakes.telegram import GROUP
from tests.fakes.world import until

FOLDER = Path(__file__).with_name("format1")
SETTINGS = {"ERRAND_ALLOWED": None, "ERRAND_PLUGINS": FOLDER}


async def restore(store):
    await store.redis.flushall()
    for command in json.loads((FOLDER / "store.json").read_text()):
        await store.call(*command)


async def contents(store):
    """Without the times at which the migration ran."""
    found = {}
    for key in await store.redis.keys():
        read = {"string": "GET", "hash": "HGETALL", "set": "SMEMBERS"}.get(
            kind := await store.redis.type(key)
        )
        whole = (read, key) if read else ("LRANGE" if kind == "list" else "ZRANGE", key, 0, -1)
        value = await store.call(*whole, as_bytes=kind == "string")
        found[key] = (
            value | {"since": 0}
            if kind == "hash"
            else sorted(value)
            if key == "errand:files"
            else value
        )
    return found


async def test_work_under_way_goes_on(world, store):
    await restore(store)
    await world.start("telegram discord", **SETTINGS)
    await world.idle()
    made = {"made.bin": bytes(range(256))}
    shown = {
        user: [one.files or one.text for one in world.telegram.shown(user)] for user in (4, 6, 8)
    }
    assert shown == {
        4: ["Re: under way", made, "Re: waiting", "6*7 = 42"],
        6: ["Bought once.", made],
        8: ["⏰ tea"],
    }
    assert list(map(question_in, world.model.requests)) == ["under way", "waiting"]
    assert "no reminders" in (await world.ask("/reminders", 8)).text
    assert "08:00 (Europe/Paris): call" in (await world.ask("/timezone Paris", 8)).text
    await world.ask("/approve", 5)
    assert world.model.results == ["It rang."]
    assert "2060-01-01 07:00 (Asia/Tokyo, every day" in (await world.ask("/approve", 13)).text
    assert not await store.redis.keys("errand:files*")


async def test_what_people_had_is_there(world, store):
    await restore(store)
    await world.start("telegram discord", **SETTINGS)
    await world.idle()
    world.model.will(calls(("keep", {"name": "visits"}), ("keep", {"name": "model"})))
    await world.ask("hi", 7, on=world.discord)
    assert world.model.results == ["was 41", "was Roadster"]
    for words in ("plum", "Keeps bees", "pilot", "data:image/jpeg", "+09:00"):
        assert words in world.model.last
    assert re.search("2060-03-01 09:00.*every week.*fern", (await world.ask("/reminders", 2)).text)
    assert "°F" in (await world.ask("/weather Tokyo", 2)).text
    await world.ask("/ask again", 12, chat=GROUP)
    assert "pear" in world.model.last
    assert "private" in (await world.ask("/ask hi", 3, chat=GROUP)).text
    assert "Reminders set: 2" in (await world.ask("/stats")).text
    world.model.will(calls(("keep", {"name": "timezone"})))
    await world.ask("hi", 10)
    assert world.model.results == ["was Atlantis"]
    (task,) = await world.app.features.reminders.of(
        (await world.app.people.look_up("discord:11")).person
    )
    assert (task.is_task, task.hidden, task.origin.conversation) == (
        True,
        True,
        "discord:11@9001/9003",
    )


async def test_an_old_summary_counts_as_a_strangers_words(world, store):
    await restore(store)
    await world.start("telegram discord", **SETTINGS)
    await world.idle()
    assert (await world.app.features.conversations.histories.of("telegram:9"))[
        "telegram:9@5550001"
    ][0].untrusted


async def test_a_crash_at_any_write_and_replicas_that_start_together_give_the_same_data(
    store, redis_server, monkeypatch
):
    await restore(store)
    await migration.bring_up_to_date(store)
    expected, write, left = await contents(store), migration._write, [0]

    async def write_then_crash(*arguments):
        await write(*arguments)
        left[0] -= 1
        if left[0] == 0:
            raise ZeroDivisionError

    monkeypatch.setattr(migration, "KEYS_AT_ONCE", 10)
    monkeypatch.setattr(migration, "_write", write_then_crash)
    for writes in range(1, 7):
        await restore(store)
        left[0] = writes
        with pytest.raises(ZeroDivisionError):
            await migration.bring_up_to_date(store)
        await store.call("DEL", "errand:migration-lock")  # As time would.
        replicas = [Store(redis_server.url) for _ in range(3)]
        await asyncio.gather(*map(migration.bring_up_to_date, replicas))
        await asyncio.gather(*(replica.close() for replica in replicas))
        assert await contents(store) == expected


async def test_it_waits_for_a_live_old_replica_and_says_so(store, redis_server, caplog):
    await restore(store)
    async with Redis.from_url(redis_server.url) as old:
        await old.evalsha(await old.script_load("return 1"), 0)
        with pytest.raises(SetupError, match=r"0\.1\.0 still uses this Redis, from 127"):
            await migration.bring_up_to_date(store, patience=0)
        waiting = asyncio.create_task(migration.bring_up_to_date(store))
        await until(lambda: "has stopped. Waiting" in caplog.text)
        assert await store.call("MGET", "errand:format") == ["1"]
    await waiting
    assert await store.call("MGET", "errand:format") == ["2"]
