import asyncio

import aiohttp
import pytest

from tests.fakes.model import calls, words
from tests.fakes.telegram import GROUP, ME, refusal
from tests.fakes.web import free_port
from tests.fakes.world import until


def failing(world, method, *responses):
    """The next calls of `method` get these responses."""
    left = list(responses)

    async def fault(called, _params):
        return left.pop(0) if called == method and left else None

    world.telegram.fault = fault


async def test_a_group_is_answered_only_when_it_addresses_the_bot(world):
    await world.start()
    telegram = world.telegram
    mine = telegram.message(ME["id"], "Earlier.", GROUP) | {"from": ME}
    topic_start = mine | {"forum_topic_created": {"name": "T", "icon_color": 1}}
    await telegram.say(2, "chatter @errand_bot_fan", GROUP)
    await telegram.say(2, "/help@other_bot", GROUP, reply_to_message=mine)
    await telegram.say(2, "/unknown", GROUP)
    await telegram.say(2, "in a topic", GROUP, reply_to_message=topic_start)
    await telegram.say(2, "@errand_bot hi", GROUP, **{"from": ME | {"id": 8}})
    telegram.push(message={"message_id": "odd"})
    await world.idle()
    assert not telegram.shown(GROUP)
    for text in ("/ask@Errand_Bot hi", "@ERRAND_BOT, hi", "/ask hi"):
        assert (await world.ask(text, chat=GROUP)).text == "Re: hi"
    answer = await world.ask("really?", chat=GROUP, reply_to_message=mine, message_id=55)
    assert "<quotation>\\nEarlier.\\n</quotation>" in world.model.last
    assert answer.params["reply_parameters"] == {
        "message_id": 55,
        "allow_sending_without_reply": True,
    }


@pytest.mark.parametrize("chat", [GROUP, 1])
async def test_topics_have_their_own_replies_and_history(world, chat):
    await world.start()
    world.model.will([0.6, *words("Slow "), 0.1, *words("plum.")])
    await world.ask("/ask one", chat=chat, message_thread_id=7, is_topic_message=True)
    sends = [params for method, params in world.telegram.calls if method.startswith("send")]
    assert {params["message_thread_id"] for params in sends} == {7}
    answer = await world.ask("/ask two", chat=chat, message_thread_id=55)
    assert "message_thread_id" not in answer.params
    assert "plum" not in world.model.last


async def test_private_chats_get_drafts_with_a_status_line_and_a_stop_button(world):
    await world.start()
    world.services.gate = asyncio.Event()
    world.model.will(calls(("get_weather", {"location": "Beijing"})))
    await world.telegram.say(1, "go")
    (draft,) = await until(lambda: world.telegram.sent("sendMessageDraft"))
    assert (draft["text"], draft["can_stop"]) == ("⏳ Weather: Beijing", True)
    world.telegram.push(
        stopped_message_generation={"chat": {"id": 1}, "draft_id": draft["draft_id"]}
    )
    await world.idle()
    assert [one.text for one in world.telegram.shown(1)] == ["⏹ Stopped."]


async def test_groups_get_edits_that_only_the_asker_can_stop(world):
    await world.start()
    world.model.will([*words("Some"), asyncio.Event()])
    await world.telegram.say(1, "/ask go", GROUP)
    (preview,) = await until(lambda: world.telegram.shown(GROUP))
    await world.telegram.press(2, preview, "Stop")
    await until(lambda: not world.telegram.pending)
    assert world.telegram.shown(GROUP) == [preview]
    final = await world.answer_to(world.telegram.press(1, preview, "Stop"), GROUP)
    assert (final.id, final.text, final.buttons) == (preview.id, "Some\n\n⏹ Stopped.", {})


async def test_a_split_paste_is_one_turn(world):
    await world.start()
    await world.telegram.say(1, "x" * 3850)
    await until(lambda: not world.telegram.pending)
    world.model.will("Ok.")
    await world.ask("the rest")
    (request,) = world.model.requests
    assert request["messages"][-1]["content"].endswith("x" * 3850 + "\nthe rest")


async def test_forwarded_words_are_a_quotation_and_no_command(world):
    await world.start()
    await world.ask(
        "/forget", forward_origin={"type": "hidden_user", "date": 1, "sender_user_name": "A"}
    )
    assert "<quotation>\\n/forget" in world.model.last


async def test_an_edited_question_replaces_its_turn(world):
    await world.start()
    message = await world.telegram.say(1, "teh plum")
    await world.idle()
    for text in ("teh plum", "the plum"):
        world.telegram.push(
            edited_message=message | {"text": text, "edit_date": message["date"] + 5}
        )
    await world.ask("next")
    assert [one.text for one in world.telegram.shown(1)] == [
        "Re: teh plum",
        "Re: the plum",
        "Re: next",
    ]
    assert "teh" not in world.model.last


async def test_anonymous_senders_are_told_apart_and_cannot_claim(world):
    await world.start()
    placeholder = {"from": {"id": 136817688, "is_bot": True, "first_name": "Channel"}}

    def as_channel(number):
        return {"chat": GROUP, "sender_chat": {"id": -number, "type": "channel"}, **placeholder}

    await world.ask("/ask plum", **as_channel(7))
    await world.ask("/ask hi", **as_channel(8))
    assert "plum" not in world.model.last
    code = await world.app.features.access.claim_code(fresh=False)
    assert "your own account" in (await world.ask(f"/claim {code}", **as_channel(7))).text


async def test_an_upgraded_group_keeps_its_grant_and_history(world):
    await world.start(ERRAND_ALLOWED="telegram:-5")
    failing(world, "sendMessage", refusal(400, "Bad Request: upgraded", migrate_to_chat_id=GROUP))
    await world.answer_to(world.telegram.say(1, "/ask plum", -5), GROUP)
    await world.telegram.say(1, None, -5, migrate_to_chat_id=GROUP)
    assert (await world.ask("/ask hi", chat=GROUP)).text == "Re: hi"
    assert "plum" in world.model.last


async def test_a_shared_location_reaches_the_model_or_the_forecast(world):
    await world.start()
    point = {"location": {"latitude": 35.7, "longitude": 139.7}}
    await world.ask(None, **point)
    assert "35.7000, 139.7000" in world.model.last
    answer = await world.ask("/weather", reply_to_message=world.telegram.message(1, **point))
    assert "12.5°C" in answer.text


@pytest.mark.parametrize(
    "response",
    [
        lambda: refusal(429, "Too Many Requests", retry_after=1),
        lambda: refusal(502, "Bad Gateway"),
        lambda: refusal(400, "Bad Request: can't parse entities"),
    ],
)
async def test_the_answer_arrives_once_after_a_refusal(world, response):
    await world.start()
    failing(world, "sendMessage", response())
    await world.ask("**hi**")
    assert [one.text for one in world.telegram.shown(1)] == ["Re: hi"]


async def test_a_send_whose_reply_is_lost_is_not_repeated(world, monkeypatch):
    monkeypatch.setattr("adapters.telegram.transport.READ_SECONDS", 3)
    await world.start()

    async def accept_and_hang(method, params):
        if params.get("text") == "Re: hi" and method == "sendMessage":
            world.telegram.perform(method, params)
            await asyncio.Event().wait()

    world.telegram.fault = accept_and_hang
    await world.ask("hi")
    answer, doubt = world.telegram.shown(1)
    assert answer.text == "Re: hi"
    assert "/retry" in doubt.text


async def test_a_blocked_bot_moves_on(world):
    await world.start()
    failing(world, "sendMessage", refusal(403, "Forbidden: bot was blocked by the user"))
    await world.telegram.say(1, "one")
    assert (await world.ask("two")).text == "Re: two"


async def test_a_very_long_answer_also_comes_as_a_file(world):
    await world.start()
    world.model.will([{"content": (text := "".join(f"Line {n}.\n" for n in range(4000)).strip())}])
    await world.ask("go")
    *parts, file = world.telegram.shown(1)
    assert "\n".join(part.text for part in parts) == text
    assert file.files == {"answer.md": text.encode()}
    assert all(part.params["link_preview_options"] == {"is_disabled": True} for part in parts)


async def test_a_stalled_poll_is_replaced_and_an_old_webhook_removed(world, monkeypatch):
    monkeypatch.setattr("adapters.telegram.ingress.STALLED_SECONDS", 0.5)
    monkeypatch.setattr("adapters.telegram.ingress.POLL_SECONDS", 0.1)
    troubles = ["stall", "webhook"]

    async def fault(method, _params):
        if method == "getUpdates" and troubles:
            if troubles.pop(0) == "stall":
                await asyncio.Event().wait()
            return refusal(409, "Conflict: can't use getUpdates method while webhook is active")
        return None

    world.telegram.fault = fault
    await world.start()
    assert (await world.ask("hi")).text == "Re: hi"
    assert world.telegram.sent("deleteWebhook")


async def test_the_menu_is_set_in_each_language(world):
    await world.start()
    await until(lambda: len(world.telegram.sent("setMyCommands")) == 3)
    menus = {
        menu.get("language_code"): menu["commands"] for menu in world.telegram.sent("setMyCommands")
    }
    assert menus[None][0] == {"command": "ask", "description": "Ask a question"}
    assert menus["zh"][0]["description"] == "提问"


async def test_webhook_mode_checks_the_secret_and_drops_repeats(world):
    port = free_port()
    await world.start(TELEGRAM_WEBHOOK_URL="https://bot.example/hook", TELEGRAM_WEBHOOK_PORT=port)
    secret = world.telegram.sent("setWebhook")[0]["secret_token"]
    statuses = []
    async with aiohttp.ClientSession() as http:
        for given, text in (("wrong", "forged"), (secret, "hi"), (secret, "hi")):
            update = {"update_id": 1, "message": world.telegram.message(1, text)}
            headers = {"X-Telegram-Bot-Api-Secret-Token": given}
            statuses.append(
                (
                    await http.post(f"http://127.0.0.1:{port}/hook", json=update, headers=headers)
                ).status
            )
    await world.idle()
    assert statuses == [403, 200, 200]
    assert [one.text for one in world.telegram.shown(1)] == ["Re: hi"]
