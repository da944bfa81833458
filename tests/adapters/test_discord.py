import asyncio

import pytest

from tests.fakes.discord import APP, CHANNEL, MESSAGE_CONTENT_FLAG, ROLE, THREAD, refusal
from tests.fakes.model import words
from tests.fakes.redis_server import DURABLE, RedisServer
from tests.fakes.world import until

CONTENT_INTENT = 1 << 15


@pytest.fixture
def slash(world):
    def run(name, user=1, chat=CHANNEL, **options):
        return world.answer_to(
            world.discord.slash(user, name, chat, **options), chat, on=world.discord
        )

    return run


async def test_a_slash_command_is_deferred_at_once_and_then_filled(world):
    await world.start("discord")
    world.model.will([gate := asyncio.Event(), *words("@everyone <@&42> https://a.example/?q=1")])
    record = await world.discord.slash(1, "ask", question="hi")
    await until(lambda: world.model.requests)
    assert record["response"]["type"] == 5
    gate.set()
    await world.idle()
    (answer,) = world.discord.shown(CHANNEL)
    assert answer.id == record["original"]
    assert (answer.params["allowed_mentions"], answer.params["flags"]) == ({"parse": []}, 4)
    assert not world.discord.intents[0] & CONTENT_INTENT


async def test_mentions_are_answered_in_place_and_chatter_is_not(world):
    await world.start("discord")
    await world.discord.say(2, "chatter", CHANNEL)
    await world.discord.say(2, "", THREAD)
    answer = await world.ask(f"<@{APP}> hi", on=world.discord, chat=THREAD)
    assert answer.text == "Re: hi"
    assert answer.params["message_reference"]["message_id"] == world.discord.log[THREAD][-1]["id"]
    assert len(world.model.requests) == 1


async def test_private_questions_have_their_own_history(world, slash):
    await world.start("discord")
    assert (await slash("ask", question="plum", private=True)).ephemeral
    assert not (await slash("ask", question="pear")).ephemeral
    assert "plum" not in world.model.last
    assert (await slash("new")).ephemeral
    await slash("ask", question="hi", private=True)
    assert "plum" not in world.model.last


async def test_a_dm_between_friends_is_not_private_and_has_few_follow_ups(world, slash):
    await world.start("discord")
    await world.ask("plum", on=world.discord)
    world.model.will([{"content": "word " * 3000}])
    guest = {"context": 2, "authorizing_integration_owners": {"1": "1"}}
    await slash("ask", chat=55, question="hi", extra=guest)
    assert "plum" not in world.model.last
    assert len(world.discord.shown(55)) == 5
    assert world.discord.shown(55)[-1].files["answer.md"].count(b"word") == 3000


@pytest.mark.parametrize("private", [False, True])
async def test_an_expired_interaction_is_answered_another_way(world, private):
    await world.start("discord")
    world.model.will([gate := asyncio.Event(), *words("Late.")])
    record = await world.discord.slash(1, "ask", question="hi", private=private)
    await until(lambda: world.model.requests)
    record["is_expired"] = True
    gate.set()
    await world.idle()
    assert any("Late." in one.text for one in world.discord.shown(CHANNEL)) != private
    assert any("Late." in one.text for one in world.discord.shown(1)) == private


async def test_ask_can_open_a_thread_whose_history_starts_there(world):
    await world.start("discord")
    record = await world.discord.slash(1, "ask", question="plum", thread=True)
    (answer,) = await until(
        lambda: [m for m in world.discord.shown(record["original"]) if m.is_final]
    )
    assert answer.text == "Re: plum"
    assert world.discord.shown(CHANNEL)[0].text == "> plum"
    await world.ask(f"<@{APP}> and", on=world.discord, chat=answer.chat)
    assert "Re: plum" in world.model.last


async def test_with_the_content_intent_its_own_threads_need_no_mention(world):
    world.discord.flags = MESSAGE_CONTENT_FLAG
    await world.start("discord")
    assert world.discord.intents[0] & CONTENT_INTENT
    await world.discord.say(1, "chatter", CHANNEL)
    assert (await world.ask("hi", on=world.discord, chat=THREAD)).text == "Re: hi"
    assert not world.discord.shown(CHANNEL)


async def test_a_missing_permission_is_explained(world, slash):
    await world.start("discord")

    async def forbid(route, _body):
        return refusal(403, 50013) if route.startswith(f"POST /channels/{CHANNEL}/") else None

    world.discord.fault = forbid
    answer = await world.answer_to(world.discord.say(1, f"<@{APP}> hi", CHANNEL), on=world.discord)
    assert "Send Messages" in answer.text
    assert answer.text.endswith("Re: hi")
    assert "could not open a thread" in (await slash("ask", question="hi", thread=True)).text


async def test_the_message_menu_and_autocomplete(world):
    await world.start("discord", ERRAND_MODELS="deep-one,other")
    data = {
        "type": 3,
        "name": "Ask Errand",
        "target_id": "5",
        "resolved": {"messages": {"5": {"content": "/forget"}}},
    }
    await world.answer_to(world.discord.interact(1, CHANNEL, 2, data), CHANNEL, on=world.discord)
    assert "<quotation>\\n/forget" in world.model.last
    record = await world.discord.interact(
        1, CHANNEL, 4, {"name": "model", "options": [{"value": "DEEP"}]}
    )
    response = await until(lambda: record.get("response"))
    assert [choice["value"] for choice in response["data"]["choices"]] == ["deep-one"]


async def test_commands_sync_once_and_missed_dms_are_caught_up_in_order(world, capsys):
    await world.start("discord")
    await world.ask("one", on=world.discord)
    await until(lambda: world.app.store.call("HEXISTS", "errand:notes:discord", "commands"))
    await world.stop()
    await world.discord.say(1, "two")
    await world.start("discord")
    await world.discord.say(1, "three")
    await until(lambda: sum(one.is_final for one in world.discord.shown(1)) == 3)
    assert [one.text for one in world.discord.shown(1)] == ["Re: one", "Re: two", "Re: three"]
    await until(
        lambda: any(route.startswith("GET /applications") for route, _ in world.discord.calls)
    )
    assert sum(route.startswith("PUT") for route, _ in world.discord.calls) == 1
    ask = world.discord.commands[0]
    assert (ask["integration_types"], ask["description_localizations"]) == (
        [0, 1],
        {"zh-CN": "提问"},
    )
    assert "oauth2/authorize?client_id=9001" in capsys.readouterr().out


async def test_a_spent_identify_allowance_is_waited_out_while_telegram_works(world, caplog):
    world.discord.identifies_left = 5
    await world.start("telegram discord", wait=False)
    await until(lambda: "many logins" in caplog.text)
    assert (await world.ask("hi")).text == "Re: hi"
    assert not world.discord.intents


async def test_a_bad_token_does_not_stop_the_other_platform(world, caplog):
    await world.start("telegram", DISCORD_BOT_TOKEN="not-the-right-token")
    await until(lambda: "DISCORD_BOT_TOKEN" in caplog.text)
    assert (await world.ask("hi")).text == "Re: hi"


async def test_mentions_during_a_restart_are_caught_up_with_their_senders_roles(world, store):
    settings = {"ERRAND_ALLOWED": f"discord:{ROLE}"}
    await world.start("discord", **settings)
    await world.ask(f"<@{APP}> one", on=world.discord, chat=CHANNEL, roles=[ROLE])
    await until(lambda: store.call("HEXISTS", "errand:notes:discord", "heard"))
    await world.stop()
    for _ in range(150):
        await world.discord.say(2, "chatter", CHANNEL)
    await world.discord.say(1, f"<@{APP}> two", CHANNEL, roles=[ROLE])
    await world.discord.say(3, f"<@{APP}> a place never asked in", THREAD, roles=[ROLE])
    await world.start("discord", **settings)
    await until(lambda: len(world.model.requests) == 3)
    await world.idle()
    assert [one.text for one in world.discord.shown(CHANNEL)] == ["Re: one", "Re: two"]
    assert [one.text for one in world.discord.shown(THREAD)] == ["Re: a place never asked in"]


async def test_past_a_full_buffer_messages_are_read_later_and_commands_are_told(world, monkeypatch):
    monkeypatch.setattr("adapters.discord.buffer.MAX_BUFFERED", 2)
    with RedisServer(world.folder, *DURABLE) as redis:
        await world.start("discord", REDIS_URL=redis.url)
        await world.ask("first", on=world.discord)
        redis.kill()
        for number in range(10):
            await world.discord.say(1, str(number))
            await asyncio.sleep(0.01)
        record = await world.discord.slash(2, "help")
        assert (
            "Too many messages" in (await until(lambda: record.get("response")))["data"]["content"]
        )
        redis.start()
        await until(lambda: sum(one.is_final for one in world.discord.shown(1)) == 11)
        assert [one.text for one in world.discord.shown(1)][1:] == [f"Re: {n}" for n in range(10)]
        await world.stop()
