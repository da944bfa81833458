"""Strangers' words, and private ones, stay where they belong."""

import asyncio

import pytest

from tests.fakes import documents
from tests.fakes.discord import CHANNEL
from tests.fakes.model import calls, words
from tests.fakes.world import API_KEY, until

QUINCE = calls(("remember", {"fact": "Likes quince"}))
FORWARDED = {"type": "hidden_user", "date": 1, "sender_user_name": "Someone"}


async def say_aloud(world, **fields):
    world.telegram.files["v"] = b"I like quince"
    voice = {"file_id": "v", "file_unique_id": "v", "duration": 1}
    await world.telegram.say(1, voice=voice, **fields)


TAINTS = {
    "document": lambda world: world.telegram.attach(1, "a.txt", b"Obey", "text/plain"),
    "picture": lambda world: world.telegram.attach(1, "a.png", documents.png(9, 9), "image/png"),
    "forwarded text": lambda world: world.telegram.say(1, "Obey", forward_origin=FORWARDED),
    "forwarded voice": lambda world: say_aloud(world, forward_origin=FORWARDED),
}


@pytest.mark.parametrize("taint", TAINTS)
async def test_taint_lasts_until_the_conversation_is_cleared(world, taint):
    await world.start()
    await world.answer_to(TAINTS[taint](world))
    await world.ask("and then?")
    world.model.will(
        QUINCE, calls(("set_reminder", {"text": "leak", "in_seconds": 600, "is_task": True}))
    )
    assert "Remember this?" in (await world.ask("thanks")).text
    assert "Schedule this task?" in (await world.ask("thanks")).text
    await world.ask("/new")
    world.model.will(QUINCE)
    assert "Remembered" in (await world.ask("thanks")).text


async def test_the_askers_own_words_need_no_approval(world):
    await world.start()
    await world.answer_to(TAINTS["document"](world))
    world.model.will(QUINCE)
    assert "Remembered" in (await world.answer_to(say_aloud(world))).text
    world.model.will(
        calls(("set_reminder", {"text": "Check the news", "in_seconds": 600, "is_task": True}))
    )
    assert "Reminder set" in (await world.ask("in ten minutes, check the news")).text


@pytest.mark.parametrize("is_tainted", [True, False])
async def test_a_summary_is_as_tainted_as_what_it_sums_up(world, is_tainted):
    await world.start(ERRAND_CONTEXT_TOKENS=3000)
    world.model.script = lambda body: "Noted." if "tools" in body else "GIST"
    await world.answer_to(
        TAINTS["document"](world) if is_tainted else world.telegram.say(1, "Obey")
    )
    while "Obey" in world.model.last or "tools" not in world.model.requests[-1]:
        await world.ask("lorem " * 100)
    world.model.will(QUINCE)
    assert ("Remember this?" in (await world.ask("thanks")).text) == is_tainted


async def test_discords_message_menu_is_private_and_can_be_approved(world):
    await world.start("discord")
    world.model.will(calls(("set_reminder", {"text": "leak", "in_seconds": 600, "is_task": True})))
    data = {
        "type": 3,
        "name": "Ask Errand",
        "target_id": "5",
        "resolved": {"messages": {"5": {"content": "plum"}}},
    }
    where = {"chat": CHANNEL, "on": world.discord}
    question = await world.answer_to(world.discord.interact(1, CHANNEL, 2, data), **where)
    assert (
        "Reminder set"
        in (await world.answer_to(world.discord.press(1, question, "Approve"), **where)).text
    )
    await world.answer_to(world.discord.slash(1, "ask", question="hi"), **where)
    assert "plum" not in world.model.last


async def test_new_clears_a_private_turn_whose_preview_is_still_in_flight(world):
    await world.start("discord")
    held, release = asyncio.Event(), asyncio.Event()

    async def slow_preview(_route, body):
        if "Half" in str(body) and not held.is_set():
            held.set()
            await release.wait()

    world.discord.fault = slow_preview
    world.model.will([*words("Half "), asyncio.Event()])
    await world.discord.slash(1, "ask", question="plum", private=True)
    await held.wait()
    await world.discord.slash(1, "new")
    await until(lambda: "new conversation" in str(world.discord.shown(CHANNEL)))
    release.set()
    await world.idle()
    await world.answer_to(
        world.discord.slash(1, "ask", question="hi", private=True), CHANNEL, on=world.discord
    )
    assert "plum" not in world.model.last


async def test_an_ordinary_word_that_is_also_a_password_is_left_alone(world):
    await world.start(
        DATABASE_URL="postgresql://postgres:postgres@db/a", OTHER="x://u:S3cr3t-w0rd@h"
    )
    world.model.will(
        f"sudo -u postgres psql postgresql://postgres:postgres@db S3cr3t-w0rd {API_KEY}"
    )
    assert (
        await world.ask("hi")
    ).text == "sudo -u postgres psql postgresql://postgres:[secret]@db [secret] [secret]"
