"""One user's trouble, or one failure, reaches nobody else. benchmarks/neighbours.py times this."""

import asyncio
import re
import tempfile
from pathlib import Path

import psutil
import pytest

from bot.support import scratch
from bot.support.settings import SetupError
from tests.fakes.model import calls, question_in, results_in, usage, words
from tests.fakes.redis_server import lapse_leases
from tests.fakes.telegram import GROUP, refusal
from tests.fakes.world import until

PLUGIN = """
from bot import File, ToolContext, tool
from bot.support.isolate import isolated

@tool
async def keep(context: ToolContext, name: str, value: str) -> None:
    "Keep a field."
    await context.person.set(name, value)

@tool
def make_file(n: int) -> File:
    "Make a file."
    return File(f"{n}.txt", b"x")

@tool
async def spin() -> None:
    "Keep a child process busy."
    await isolated(exec, "open('spinning', 'w'); sum(range(10**12))", seconds=100)
"""


@pytest.fixture
def plugins(world):
    (world.folder / "plugin.py").write_text(PLUGIN)
    return {"ERRAND_PLUGINS": world.folder}


def texts(platform, chat):
    return [one.text for one in platform.shown(chat)]


async def test_a_crowded_group_waits_in_redis_and_holds_no_worker(world, store):
    await world.start(ERRAND_MAX_TURNS=1, TELEGRAM_MESSAGES_PER_SECOND=30)
    for member in range(100, 140):
        await world.telegram.say(member, "/ask hi", GROUP)
    await world.telegram.say(1, "hi")
    await until(lambda: world.telegram.shown(1))
    assert await until(lambda: store.call("ZCARD", "errand:parked:telegram"))
    assert len(world.telegram.shown(GROUP)) < 40
    await until(lambda: sum(one.is_final for one in world.telegram.shown(GROUP)) > 5)


async def test_with_every_turn_hung_commands_still_answer_even_in_the_same_chat(world, monkeypatch):
    monkeypatch.setattr("bot.store.admission.OVERTAKE_SECONDS", 0)
    await world.start(ERRAND_MAX_TURNS=2)
    world.model.script = lambda body: [asyncio.Event()]
    for user in range(1, 5):
        await world.telegram.say(user, "hi")
    await until(lambda: len(world.model.requests) == 2)
    for user, text in (1, "/calc 6*7"), (4, "/new"), (5, "/calc 6*7"):
        await world.telegram.say(user, text)
    await until(lambda: texts(world.telegram, 1) == texts(world.telegram, 5) == ["6*7 = 42"])
    await until(lambda: texts(world.telegram, 4) == ["⏹ Stopped.", "Started a new conversation."])
    assert len(world.model.requests) == 2


async def test_during_an_outage_one_answer_at_a_time_is_tried_again(world, store, monkeypatch):
    monkeypatch.setattr("bot.engine.retries.FIRST_PAUSE_SECONDS", 0)
    app, tries, rounds = await world.start(), [], []
    wake = app.inbox.wake
    monkeypatch.setattr(app.inbox, "wake", lambda *arguments: rounds.append(1) or wake(*arguments))

    async def down(method, _params):
        return tries.append(1) or refusal(502, "Bad Gateway") if method == "sendMessage" else None

    world.telegram.fault = down
    for user in range(1, 41):
        await world.telegram.say(user, "/help")
    await until(lambda: len(tries) >= 43)
    assert len(tries) <= 40 + len(rounds)
    world.telegram.fault = None
    await world.idle()
    assert {len(world.telegram.shown(user)) for user in range(1, 41)} == {1}


async def test_after_three_days_an_answer_is_given_up_and_the_chat_goes_on(world, caplog):
    await world.start()

    async def down(_method, params):
        return refusal(502, "Bad Gateway") if "old" in params.get("text", "") else None

    world.telegram.fault = down
    await world.telegram.say(1, "old", date=1)
    assert (await world.ask("new")).text == "Re: new"
    assert "given up" in caplog.text


async def test_a_platform_that_is_absent_keeps_its_messages_and_stops_no_linked_account(
    world, store
):
    await world.start("telegram discord")
    await world.ask(
        re.search(r"/link \w+", (await world.ask("/link")).text)[0], 7, on=world.discord
    )
    await world.ask("/remind in 1 hour tea", 7, on=world.discord)
    world.model.will([asyncio.Event()])
    await world.discord.say(7, "plum")
    await until(lambda: world.model.requests)
    await world.stop()
    await store.call("DEL", "errand:serving:discord")  # As time would.
    await world.start("telegram")
    await world.make_reminders_due()
    await world.telegram.say(1, "pear")
    await until(lambda: "Re: pear" in texts(world.telegram, 1))
    await world.stop()
    await world.start("telegram discord")
    await until(lambda: {"Re: plum", "⏰ tea"} <= {*texts(world.discord, 7)})


async def test_a_second_bot_is_refused_until_the_first_has_stopped(world, monkeypatch):
    monkeypatch.setattr("bot.store.leases.TERM_SECONDS", 2)
    await world.start()
    other = {"TELEGRAM_BOT_TOKEN": "7770001:stand-in-other-secret"}
    await world.start(wait=False, **other)
    with pytest.raises(SetupError, match="ERRAND_DATA_DIR"):
        await world._running.pop()[1]
    await world.stop()
    await world.start(**other)
    assert (await world.ask("hi")).text == "Re: hi"


async def test_another_replica_takes_over_listening(world):
    leader = world.spawn()
    await world.ask("one")
    await world.start(wait=False)
    world.kill(leader)
    assert (await world.ask("two")).text == "Re: two"


async def test_bad_records_affect_only_themselves(world, store, plugins):
    await world.start(**plugins)
    world.model.will(calls(("keep", {"name": "timezone", "value": "Paris"})))
    await world.ask("go")
    await store.call("HSET", "errand:person:telegram:1", "preference:timezone", "Paris")
    await store.call("RPUSH", "errand:history:telegram:1@5550001", "{")
    await store.call("HSET", "errand:reminders:telegram:1", "r", "{")
    await store.call("ZADD", "errand:due:telegram", 0, "telegram:1 r")
    await store.call("HSET", "errand:links", "telegram:2", "{")
    await store.call("SET", "errand:person:telegram:3", "no hash")
    await world.telegram.say(2, "hi")
    await world.telegram.say(3, "hi")
    await world.telegram.attach(4, "a.txt", b"words", "text/plain")
    world.telegram.pending[-1]["message"]["document"]["file_name"] = "\ud800.txt"
    assert (await world.ask("hi")).text == "Re: hi"
    assert "Reminder set" in (await world.ask("/remind in 1 second tea")).text
    await until(lambda: "⏰ tea" in texts(world.telegram, 1))
    assert (
        texts(world.telegram, 2)
        == texts(world.telegram, 3)
        == ["Something went wrong on my side. Please try again."]
    )
    assert texts(world.telegram, 4) == ["Re: <document>"]


async def test_an_answer_that_cannot_be_rendered_goes_as_plain_text(world, monkeypatch):
    await world.start()
    monkeypatch.setattr("adapters.telegram.render", lambda markdown: 1 / 0)
    world.model.will("**Five**")
    assert (await world.ask("hi")).text == "**Five**"


async def test_any_other_failure_sets_the_message_aside_and_says_so(world, monkeypatch):
    adapter = (await world.start()).platforms["telegram"]
    send = adapter.send
    monkeypatch.setattr(
        adapter,
        "send",
        lambda place, part, key: 1 / 0 if "plum" in part.text else send(place, part, key),
    )
    assert "went wrong" in (await world.ask("plum")).text
    assert (await world.ask("next")).text == "Re: next"
    assert "plum" in str(await world.app.inbox.set_aside("telegram:1"))


async def test_after_two_crashes_answers_still_run_side_by_side(world, store):
    gate = asyncio.Event()
    world.model.script = lambda body: [gate, *words("Ok.")]
    for user in range(1, 31):
        await world.telegram.say(user, "hi")
    for start in (1, 2, 3):
        bot = world.spawn()
        await until(lambda: len(world.model.requests), to_be=30 * start)
        if start < 3:
            world.kill(bot)
            await lapse_leases(store)
    gate.set()
    await until(lambda: all(texts(world.telegram, user) == ["Ok."] for user in range(1, 31)))


async def test_parallel_turns_and_rounds_overspend_by_one_request_at_most(world):
    await world.start(ERRAND_DAILY_TOKENS=10_000)
    world.model.script = lambda body: [
        0.05,
        *calls(("calculate_math", {"expression": len(results_in(body))})),
        usage(3000, 0),
    ]
    for topic in range(2, 17):
        await world.telegram.say(1, "go", message_thread_id=topic, is_topic_message=True)
    await until(lambda: len(world.telegram.shown(1)) == 15)
    await world.idle()
    assert ["used up" in text for text in texts(world.telegram, 1)] == [True] * 15
    assert len(world.model.requests) == 4
    assert "12,000 of" in (await world.ask("/usage")).text


async def test_what_is_past_a_limit_is_said(world, plugins, monkeypatch):
    monkeypatch.setattr("bot.model.assembly.MAX_ANSWER_CHARS", 20)
    await world.start(**plugins)
    world.model.script = lambda body: (
        "word " * 9 if results_in(body) else calls(*(("make_file", {"n": n}) for n in range(40)))
    )
    answer = await world.ask("go")
    assert "This one and the 7 after it were not run" in world.model.results[-1]
    assert sum("Not sent after all" in result for result in world.model.results) == 27
    assert sum(bool(one.files) for one in world.telegram.shown(1)) == 5
    assert "my limit of length" in answer.text
    assert answer.text.count("so I left out") == 1


async def test_kill_9_leaves_no_busy_child_and_no_attachment(world, plugins, monkeypatch):
    async def hang(method, _params):
        return await asyncio.Event().wait() if method == "getFile" else None

    world.telegram.fault = hang
    world.model.script = lambda body: calls(("spin", {})) if question_in(body) == "go" else "Ok."
    monkeypatch.setattr(tempfile, "tempdir", str(world.folder))
    bot = world.spawn(TMPDIR=world.folder, **plugins)
    await world.telegram.say(1, "go")
    await world.telegram.attach(2, "a.txt", b"plum", "text/plain")
    await until((world.folder / "spinning").exists)
    (upload,) = await until(lambda: list(Path(world.folder).glob("errand-*/file")))
    upload.write_bytes(b"pl")
    scratch.sweep()
    assert upload.exists()
    (child,) = psutil.Process(bot.pid).children()
    bot.kill()
    bot.wait()
    await until(lambda: not child.is_running() or child.status() == "zombie")
    scratch.sweep()
    assert not upload.parent.exists()
