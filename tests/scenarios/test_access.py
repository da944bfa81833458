import asyncio
import re

from tests.fakes import discord
from tests.fakes.model import error, usage, words
from tests.fakes.telegram import GROUP, ME
from tests.fakes.world import API_KEY, until

CLOSED = {"ERRAND_ALLOWED": None, "ERRAND_ADMINS": "telegram:1, Discord：1"}


async def test_the_printed_claim_works_once(world, capsys):
    await world.start(ERRAND_ALLOWED=None)
    code = await world.app.features.access.claim_code(fresh=False)
    assert "wrong or used" in (await world.ask("/claim WRONG", 2)).text
    assert f"https://t.me/errand_bot?start={code}" in capsys.readouterr().out
    assert "You now own" in (await world.ask(f"/start {code}")).text
    assert "wrong or used" in (await world.ask(f"/claim {code}", 2)).text
    assert (await world.ask("hi")).text == "Re: hi"

    _, printed = await world.command("claim")
    assert "You now own" in (await world.ask(re.search("/claim .*", printed)[0].lower(), 2)).text
    assert "private" in (await world.ask("hi")).text


async def test_claim_codes_cannot_be_guessed(world):
    await world.start(ERRAND_ALLOWED=None)
    code = await world.app.features.access.claim_code(fresh=False)
    for minute in range(10):
        await world.ask("/claim WRONG", date=60 * minute + 1)
    assert "Too many tries" in (await world.ask(f"/claim {code}")).text


async def test_a_stranger_is_told_once_and_the_admin_can_let_them_in(world, platform):
    await world.start(platform.name, **CLOSED)
    assert f"{platform.name}:77" in (await world.ask("/search ferns", 77, on=platform)).text
    await platform.say(77, "hello")
    (request,) = await until(lambda: platform.shown(1))
    await world.ask("/help", on=platform)
    assert len(platform.shown(77)) == 1
    assert not world.model.requests + world.services.calls
    assert (
        "Allowed" in (await world.answer_to(platform.press(1, request, "Allow"), on=platform)).text
    )
    assert "You can use this bot" in platform.shown(77)[-1].text
    assert (await world.ask("hi", 77, on=platform)).text == "Re: hi"
    assert "Only an admin" in (await world.ask("/allow 78", 77, on=platform)).text


async def test_a_group_grant_holds_only_there_and_deny_beats_it(world):
    await world.start(**CLOSED)
    await world.ask("/allow", chat=GROUP)
    assert (await world.ask("/ask hi", 2, chat=GROUP)).text == "Re: hi"
    assert "private" in (await world.ask("hi", 2)).text
    theirs = world.telegram.message(3, "spam", GROUP)
    assert "telegram:3" in (await world.ask("/deny", chat=GROUP, reply_to_message=theirs)).text
    assert "private" in (await world.ask("/ask hi", 3, chat=GROUP)).text
    mine = world.telegram.message(ME["id"], "An answer", GROUP)
    assert "Give an id" in (await world.ask("/deny", chat=GROUP, reply_to_message=mine)).text
    assert "cannot be denied" in (await world.ask("/deny 1")).text


async def test_a_role_grant(world):
    await world.start("discord", ERRAND_ALLOWED=f"discord:{discord.ROLE}")
    text, where = f"<@{discord.APP}> hi", {"on": world.discord, "chat": discord.CHANNEL}
    assert (await world.ask(text, 2, roles=[discord.ROLE], **where)).text == "Re: hi"
    assert "private" in (await world.ask(text, 3, **where)).text


async def test_access_is_checked_again_when_a_turn_runs(world):

    await world.start(ERRAND_ADMINS="telegram:1")
    world.model.will([gate := asyncio.Event(), *words("Slow.")])
    await world.telegram.say(2, "first")
    await world.telegram.say(2, "second")
    await until(lambda: world.model.requests)
    await world.telegram.say(1, "/deny telegram:2")
    await until(lambda: world.telegram.shown(1))
    gate.set()
    await world.idle()
    assert "no longer have access" in world.telegram.shown(2)[-1].text
    assert len(world.model.requests) == 1


async def test_a_flood_is_refused_once_but_a_backlog_is_answered(world):
    await world.start(ERRAND_MESSAGES_PER_MINUTE=3)
    for number in range(20):
        await world.telegram.say(1, f"flood {number}", date=600)
        await world.telegram.say(2, f"backlog {number}", date=600 + 30 * number)
    await world.idle()
    texts = [one.text for one in world.telegram.shown(1)]
    assert sum("in a minute" in text for text in texts) == 1
    assert len(texts) == 4
    assert [one.text for one in world.telegram.shown(2)] == [f"Re: backlog {n}" for n in range(20)]


async def test_budgets(world):
    await world.start(
        ERRAND_DAILY_TOKENS="1,000", ERRAND_TOTAL_DAILY_TOKENS=3000, ERRAND_ADMINS="telegram:9"
    )
    world.model.script = lambda body: [*words("Ok."), usage(1500, 100)]
    await world.ask("hi")
    assert re.search(r"You have used up.*renews in \d+ h", (await world.ask("hi")).text)
    assert "1,600 of your 1,000" in (await world.ask("/usage")).text
    assert (await world.ask("/calc 1+1")).text == "1+1 = 2"
    await world.ask("hi", 2)
    assert "The bot has used up" in (await world.ask("hi", 3)).text
    assert (await world.ask("hi", 9)).text == "Ok."
    assert "Tokens today: 4,800" in (await world.ask("/stats", 9)).text


async def test_admins_hear_once_of_a_bad_key_which_is_never_shown(world):
    await world.start(ERRAND_ADMINS="telegram:9")
    world.model.script = lambda body: error(401, f"Incorrect API key provided: {API_KEY}")
    for user in (1, 2):
        assert (await world.ask("hi", user)).text == "⚠️ The model server refused the API key."
    (alert,) = world.telegram.shown(9)
    assert "refused the API key" in alert.text
    assert API_KEY not in alert.text
    assert len(world.model.requests) == 2


async def test_one_person_cannot_occupy_every_worker(world):
    await world.start(ERRAND_MAX_TURNS=25)
    world.model.script = lambda body: (
        "Ok." if "other" in str(body["messages"]) else [asyncio.Event()]
    )
    for topic in range(2, 30):
        await world.telegram.say(1, "hi", message_thread_id=topic, is_topic_message=True)
    await world.telegram.say(2, "other")
    await until(lambda: world.telegram.shown(2) and world.telegram.shown(1))
    assert "Too many messages are waiting" in world.telegram.shown(1)[0].text
