import asyncio
import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.fakes import discord
from tests.fakes.model import calls, error, results_in, words
from tests.fakes.telegram import GROUP, refusal
from tests.fakes.world import until


async def test_a_reminder_fires_once_with_two_replicas(world, platform):
    await world.start(platform.name)
    await world.start(platform.name, wait=False)
    assert "Reminder set" in (await world.ask("/remind in 1 second /forget *it*", on=platform)).text
    await until(lambda: len(platform.shown(1)) == 2)
    await world.idle()
    assert "no reminders" in (await world.ask("/reminders", on=platform)).text
    assert platform.shown(1)[1].text.replace("\\", "") == "⏰ /forget *it*"
    assert len(platform.shown(1)) == 3


async def test_the_zone_is_asked_for_and_then_the_reminder_is_set(world, platform):
    await world.start(platform.name)
    assert "Which time zone" in (await world.ask("/remind 明天早上8点 开会", on=platform)).text
    assert (
        "08:00 (Asia/Shanghai): 开会" in (await world.ask("/timezone shanghai", on=platform)).text
    )
    listed = await world.ask("/reminders", on=platform)
    assert (
        "no reminders"
        in (await world.answer_to(platform.press(1, listed, "✕ 1"), on=platform)).text
    )


async def test_a_recurring_task_runs_tools_late_but_once_in_its_topic(world):
    await world.start(ERRAND_TIMEZONE="UTC+8")
    task = {
        "text": "Beijing's weather",
        "when": "2020-01-01T07:00 RRULE:FREQ=DAILY",
        "is_task": True,
    }
    world.model.will(
        calls(("set_reminder", task), ("set_reminder", task | {"when": "every minute"})), "Ok."
    )
    await world.ask("/ask daily", chat=GROUP, message_thread_id=7, is_topic_message=True)
    assert "at most every 30 minutes" in world.model.results[1]
    world.model.will(calls(("get_weather", {"location": "Beijing"})), "Cold.")
    await world.idle()
    fired = await world.answer_to(world.make_reminders_due(), GROUP)
    assert fired.text.startswith("Cold.")
    assert {params["message_thread_id"] for params in world.telegram.sent("sendMessage")} == {7}
    assert "07:00 (UTC+8, every day, a task for me)" in (await world.ask("/reminders")).text
    assert "no reminders" in (await world.ask("/reminders", chat=GROUP - 1)).text
    assert len(world.telegram.shown(GROUP)) == 2


async def test_an_undeliverable_reminder_pauses_and_can_resume(world):
    await world.start()
    await world.ask("/remind in 1 hour tea")

    async def blocked(method, params):
        return (
            refusal(403, "Forbidden: bot was blocked") if "⏰" in params.get("text", "") else None
        )

    world.telegram.fault = blocked
    await world.make_reminders_due()
    await until(lambda: _is_paused(world))
    listed = await world.ask("/reminders")
    world.telegram.fault = None
    await world.telegram.press(1, listed, "▶ 1")
    await until(lambda: world.telegram.shown(1)[-1].text == "⏰ tea")


async def _is_paused(world):
    return '"paused":true' in str(
        await world.app.store.call("HVALS", "errand:reminders:telegram:1")
    )


async def test_a_task_stops_when_its_owner_loses_the_role_that_let_them_in(world):
    await world.start("discord", ERRAND_ALLOWED=f"discord:{discord.ROLE}")
    task = {"text": "report", "in_seconds": 60, "when": "FREQ=DAILY", "is_task": True}
    world.model.will(calls(("set_reminder", task)), "Ok.")
    where = {"on": world.discord, "chat": discord.CHANNEL}
    await world.ask(f"<@{discord.APP}> daily", roles=[discord.ROLE], **where)
    assert "It is time" in (await world.answer_to(world.make_reminders_due(), **where)).text
    world.discord.roles[1] = []
    await asyncio.sleep(1)  # Two firings in one second would be the same event.
    told = await world.answer_to(world.make_reminders_due(), on=world.discord)
    assert told.text.endswith("so I paused it: report")
    assert len(world.model.requests) == 3


async def test_a_reminder_stays_out_of_a_group_that_its_owner_has_left(world):
    await world.start()
    await world.ask("/remind in 1 hour tea", chat=GROUP)
    world.telegram.have_left.add(1)
    assert "paused it: tea" in (await world.answer_to(world.make_reminders_due())).text
    assert len(world.telegram.shown(GROUP)) == 1


async def test_a_task_that_finds_the_queue_full_is_tried_again(world, monkeypatch):
    monkeypatch.setattr("bot.store.admission.MAX_WAITING_MESSAGES", 1)
    monkeypatch.setattr("bot.engine.clock.AGAIN_SECONDS", 0.1)
    app, verdicts = await world.start(), []
    world.model.will(
        calls(("set_reminder", {"text": "report", "in_seconds": 600, "is_task": True}))
    )
    await world.ask("later")
    world.model.will([gate := asyncio.Event(), *words("Slow.")])
    await world.telegram.say(1, "slow")
    await until(lambda: "slow" in world.model.last)
    accept = app.intake.accept_due

    async def watched(*arguments, **options):
        verdicts.append(await accept(*arguments, **options))
        return verdicts[-1]

    monkeypatch.setattr(app.intake, "accept_due", watched)
    await world.make_reminders_due()
    await until(lambda: "full" in verdicts)
    gate.set()
    await until(lambda: "It is time" in world.telegram.shown(1)[-1].text)


async def test_the_model_passes_the_users_words_and_the_time_shows_once(world):
    await world.start(ERRAND_TIMEZONE="Asia/Shanghai")
    arguments = {
        "text": "开会",
        "when": "明天下午3点",
        "in_seconds": 5,
        "timezone": "America/New_York",
    }
    world.model.script = lambda body: (
        results_in(body)[0] if results_in(body) else calls(("set_reminder", arguments))
    )
    answer = await world.ask("明天下午3点提醒我开会")
    tomorrow = datetime.now(ZoneInfo("Asia/Shanghai")).date() + timedelta(days=1)
    assert answer.text.count(f"{tomorrow} 15:00 (Asia/Shanghai)") == answer.text.count("15:00") == 1
    assert not answer.buttons


@pytest.mark.parametrize(
    ("typed", "time"),
    [
        ("remind me tomorrow at 8am: tea", {"when": "2060-01-31T08:00"}),
        ("后天早上七点半叫我", {"when": "tomorrow 7:30 AM"}),
        ("20分钟后提醒我喝茶", {"in_seconds": 20}),
    ],
)
async def test_a_time_far_from_the_users_words_is_questioned(world, typed, time):
    await world.start(ERRAND_TIMEZONE="UTC")
    world.model.will(calls(("set_reminder", {"text": "tea", **time})))
    question = await world.ask(typed)
    assert re.search(
        "You said “tomorrow at 8am”|你说的是“(20分钟后|后天早上七点半)”", question.text
    )
    assert "no reminders" in (await world.ask("/reminders")).text
    await world.ask("/approve")
    assert "tea" in (await world.ask("/reminders")).text


async def test_a_task_that_fails_is_named_and_kept(world):
    await world.start()
    task = {"text": "report", "in_seconds": 600, "is_task": True}
    world.model.will(calls(("set_reminder", task)), "Ok.", error(400, "Nope"))
    await world.ask("later")
    assert (await world.answer_to(world.make_reminders_due())).text.startswith("⏰ report\n\n⚠️")
    assert "▶ 1" in (await world.ask("/reminders")).buttons
