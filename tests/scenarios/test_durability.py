import asyncio
import re
import signal

import aiohttp
import pytest

from tests.fakes.model import calls, question_in, results_in, words
from tests.fakes.redis_server import DURABLE, RedisServer, lapse_leases
from tests.fakes.telegram import GROUP, refusal
from tests.fakes.web import free_port
from tests.fakes.world import until

SLOW_DOOR = '''
import os, time
from bot import tool

@tool(side_effects=True)
def open_door() -> str:
    """Open the door."""
    with open("opened", "a") as record:
        record.write("x")
    time.sleep(60)

@tool
def die() -> str:
    """End the process."""
    os._exit(1)
'''


async def test_after_kill_9_each_turn_goes_on_from_where_it_was(world, store):
    (world.folder / "door.py").write_text(SLOW_DOOR)
    hang = [asyncio.Event()]

    def script(body):
        if question_in(body) == "door":
            return f"Door: {results_in(body)[0]}" if results_in(body) else calls(("open_door", {}))
        return (
            "Bought once."
            if question_in(body) == "done"
            else [*words("Half "), *hang, *words("whole.")]
        )

    async def hold_back(method, params):
        return refusal(502, "Bad Gateway") if hang and params.get("chat_id") == 2 else None

    world.model.script, world.telegram.fault = script, hold_back
    bot = world.spawn(ERRAND_PLUGINS=world.folder)
    await world.telegram.press(3, await world.ask("door", 3), "Approve")
    await world.telegram.say(1, "/ask go", GROUP)
    await world.telegram.say(2, "done")
    (preview,) = await until(lambda: world.telegram.shown(GROUP))
    await until((world.folder / "opened").exists)
    await until(lambda: store.redis.hexists("errand:work:telegram:2@5550001", "answer"))
    await until(lambda: store.redis.hexists(f"errand:work:telegram:1@5550001/{GROUP}", "sent"))
    world.kill(bot)
    hang.clear()
    await lapse_leases(store)
    await world.start(ERRAND_PLUGINS=world.folder)
    await world.idle()
    assert [(one.id, one.text) for one in world.telegram.shown(GROUP)] == [
        (preview.id, "Half whole.")
    ]
    assert [one.text for one in world.telegram.shown(2)] == ["Bought once."]
    assert [question_in(body) for body in world.model.requests].count("done") == 1
    assert "unknown" in world.telegram.shown(3)[0].text
    assert (world.folder / "opened").read_text() == "x"


async def test_a_message_that_kills_its_worker_is_set_aside_and_no_other(world, store):
    (world.folder / "door.py").write_text(SLOW_DOOR)
    deaths = 0

    def script(body):
        if question_in(body) == "poison":
            return [0.2, *calls(("die", {}))]
        return [asyncio.Event()] if deaths < 2 else "Fine."

    world.model.script = script
    for user, text in enumerate(["a", "poison", "b"], 1):
        await world.telegram.say(user, text)
    while not world.telegram.shown(2):
        bot = world.spawn(ERRAND_PLUGINS=world.folder)
        await until(lambda bot=bot: bot.poll() is not None or world.telegram.shown(2))
        if bot.poll() is not None:
            deaths += 1
            await lapse_leases(store)
    await until(lambda: world.telegram.shown(1) and world.telegram.shown(3))
    assert deaths == 6
    assert [world.telegram.shown(user)[0].text for user in (1, 3)] == ["Fine.", "Fine."]
    assert "set it aside" in world.telegram.shown(2)[0].text


async def test_a_graceful_stop_hands_turns_back_without_blame(world, store):
    world.model.will([asyncio.Event()], [asyncio.Event()])
    await world.telegram.say(1, "hi")
    for count in (1, 2):
        await world.start()
        await until(lambda count=count: len(world.model.requests) == count)
        await world.stop()
        assert (await store.redis.xpending("errand:tickets:telegram:model", "workers"))[
            "pending"
        ] == 0
    assert not {"crashes", "holder"} & {*await store.redis.hkeys("errand:work:telegram:1@5550001")}
    await world.start()
    await world.idle()
    assert [one.text for one in world.telegram.shown(1)] == ["Re: hi"]


async def test_a_replica_that_froze_and_wakes_writes_nothing(world, store):
    world.model.will([gate := asyncio.Event(), *words("Stale.")])
    frozen = world.spawn()
    await world.telegram.say(1, "hi")
    await until(lambda: world.model.requests)
    frozen.send_signal(signal.SIGSTOP)
    gate.set()
    await world.start()
    await world.idle()
    frozen.send_signal(signal.SIGCONT)
    frozen.terminate()
    await until(lambda: frozen.poll() == 0)
    await world.ask("next")
    assert "Stale" not in world.model.last + str(world.telegram.calls)
    assert [one.text for one in world.telegram.shown(1)] == ["Re: hi", "Re: next"]


async def test_stop_reaches_a_turn_on_another_replica(world):
    await world.start(ERRAND_MAX_TURNS=1)
    await world.start(ERRAND_MAX_TURNS=1, wait=False)
    world.model.script = lambda body: [asyncio.Event()]
    for user in (1, 2):
        await world.telegram.say(user, "hi")
    await until(lambda: len(world.model.requests) == 2)
    for user in (1, 2):
        await world.telegram.say(user, "/stop")
    await world.idle()
    assert [world.telegram.shown(user)[0].text for user in (1, 2)] == ["⏹ Stopped."] * 2


async def test_a_platform_outage_frees_its_workers_and_loses_nothing(world):
    await world.start("telegram discord", ERRAND_MAX_TURNS=1)

    async def down(method, _params):
        return refusal(502, "Bad Gateway") if method.startswith("send") else None

    world.telegram.fault = down
    await world.telegram.say(1, "one")
    await until(lambda: world.model.requests)
    await world.discord.say(1, "two")
    await until(lambda: world.discord.shown(1))
    world.telegram.fault = None
    await world.idle()
    assert [one.text for one in world.telegram.shown(1)] == ["Re: one"]
    assert len(world.model.requests) == 2


async def get(port, path):
    async with aiohttp.request("GET", f"http://127.0.0.1:{port}{path}") as response:
        return response.status, await response.text()


@pytest.mark.parametrize("trouble", ["gone", "full"])
async def test_while_redis_cannot_write_nothing_is_confirmed_and_health_fails(world, trouble):
    port = free_port()
    with RedisServer(world.folder, *DURABLE) as redis:
        app = await world.start("telegram discord", REDIS_URL=redis.url, ERRAND_HTTP_PORT=port)
        await world.ask("plum")
        assert await get(port, "/healthz") == (200, "ok")
        redis.kill() if trouble == "gone" else await app.store.redis.config_set("maxmemory", 1)
        await world.telegram.say(1, "one")
        await world.discord.say(1, "two")
        await until(lambda: app.store.last_outage > 0)
        assert (await get(port, "/healthz"))[0] == 503
        assert world.telegram.pending
        redis.start() if trouble == "gone" else await app.store.redis.config_set("maxmemory", 0)
        await until(lambda: world.discord.shown(1))
        await world.idle()
        assert [one.text for one in world.telegram.shown(1)] == ["Re: plum", "Re: one"]
        assert re.search(r'errand_turns_total.*"discord"} [1-9]', (await get(port, "/metrics"))[1])
        await world.stop()


async def test_every_key_that_a_chat_leaves_behind_expires(world, store):
    await world.start(ERRAND_HISTORY_DAYS=2, TELEGRAM_MESSAGES_PER_SECOND=30)
    await world.ask("hi")
    await world.ask("/units f")
    lifetimes = {key.split(":")[1]: await store.redis.ttl(key) for key in await store.redis.keys()}
    assert {kind for kind, ttl in lifetimes.items() if ttl == -1} == {"format", "tickets", "person"}
    assert 86400 < lifetimes["history"] <= 2 * 86400
