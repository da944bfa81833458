from datetime import datetime
from time import time
from zoneinfo import ZoneInfo

import pytest
from msgspec.structs import replace

from bot import ToolError
from bot.reminders import phrases
from bot.reminders.recurrence import times_after
from bot.reminders.schedule import NeedsZone
from tests.fakes.model import calls
from tests.fakes.telegram import GROUP, refusal
from tests.fakes.world import until

PARIS = ZoneInfo("Europe/Paris")
MONDAY_NOON = datetime(2027, 1, 4, 12, tzinfo=PARIS)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("in 5 seconds water the fern", "01-04 12:00:05 water the fern"),
        ("me in 1h30m to stretch", "01-04 13:30:00 stretch"),
        ("In half an hour 2 eggs", "01-04 12:30:00 2 eggs"),
        ("10m tea", "01-04 12:10:00 tea"),
        ("in 5 minutes a second look", "01-04 12:05:00 a second look"),
        ("call Ann in two days", "01-06 12:00:00 call Ann"),
        ("in 3 days at 9:30 rent", "01-07 09:30:00 rent"),
        ("tomorrow at 8 call Mum at 9", "01-05 08:00:00 call Mum at 9"),
        ("tomorrow morning run", "01-05 09:00:00 run"),
        ("tomorrow at 8am night shift", "01-05 08:00:00 night shift"),
        ("at 7 dinner", "01-04 19:00:00 dinner"),
        ("07:00 run", "01-05 07:00:00 run"),
        ("tonight at 9 bins", "01-04 21:00:00 bins"),
        ("at noon tomorrow lunch", "01-05 12:00:00 lunch"),
        ("next monday 2:30 PM dentist", "01-11 14:30:00 dentist"),
        ("on March 3rd at 5pm party", "03-03 17:00:00 party"),
        ("2027-02-01 08:15 tax", "02-01 08:15:00 tax"),
        ("明天早上8点 开会", "01-05 08:00:00 开会"),
        ("明天下午三点半提醒我开会", "01-05 15:30:00 开会"),
        ("今晚１１：３０　睡觉", "01-04 23:30:00 睡觉"),
        ("晚上12点 睡觉", "01-05 00:00:00 睡觉"),
        ("明天8点 晚上的票", "01-05 08:00:00 晚上的票"),
        ("一个半小时后 关火", "01-04 13:30:00 关火"),
        ("二十分钟后喝水", "01-04 12:20:00 喝水"),
        ("下周三9点一起吃饭", "01-13 09:00:00 一起吃饭"),
        ("3月8日 买花", "03-08 09:00:00 买花"),
        ("every weekday at 7 stand up", "01-04 07:00:00 stand up FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR"),
        ("every mon and thu at 6pm gym", "01-04 18:00:00 gym FREQ=WEEKLY;BYDAY=MO,TH"),
        ("every 2 hours drink", "01-04 14:00:00 drink FREQ=HOURLY;INTERVAL=2"),
        ("every evening at 8 read", "01-04 20:00:00 read FREQ=DAILY"),
        ("每天早上7点 跑步", "01-04 07:00:00 跑步 FREQ=DAILY"),
        ("每周一三五晚上8点 健身", "01-04 20:00:00 健身 FREQ=WEEKLY;BYDAY=MO,WE,FR"),
        ("每周日八点 打电话", "01-04 08:00:00 打电话 FREQ=WEEKLY;BYDAY=SU"),
        ("每月15号 交租", "01-04 09:00:00 交租 FREQ=MONTHLY;BYMONTHDAY=15"),
    ],
)
def test_times_as_people_say_them(typed, expected):
    schedule, text = phrases.read(typed, MONDAY_NOON, PARIS)
    assert f"{schedule.start:%m-%d %T} {text} {schedule.rule}".strip() == expected


def test_what_is_unclear_is_not_guessed():
    for typed in ("buy 2 eggs", "03/04 party", "at 25:00 x", "2027-02-30 x"):
        with pytest.raises(ToolError):
            phrases.read(typed, MONDAY_NOON, PARIS)
    with pytest.raises(NeedsZone):
        phrases.read("at 8 x", MONDAY_NOON, None)


@pytest.mark.parametrize(
    ("rule", "start", "expected"),
    [
        ("FREQ=DAILY", "2027-03-27T07:00", ["27 07:00+0100", "28 07:00+0200", "29 07:00+0200"]),
        ("FREQ=DAILY", "2027-03-27T02:30", ["27 02:30+0100", "28 03:30+0200", "29 02:30+0200"]),
        ("FREQ=DAILY", "2027-10-30T02:30", ["30 02:30+0200", "31 02:30+0200", "01 02:30+0100"]),
        ("FREQ=HOURLY", "2027-10-31T01:30", ["31 01:30+0200", "31 02:30+0200", "31 02:30+0100"]),
        ("FREQ=DAILY;UNTIL=20270202", "2027-02-01T07:00", ["01 07:00+0100", "02 07:00+0100"]),
    ],
)
def test_recurrence_across_clock_changes(rule, start, expected):
    times = times_after(rule, start, "Europe/Paris", MONDAY_NOON.timestamp(), 3)
    assert [f"{datetime.fromtimestamp(one, PARIS):%d %H:%M%z}" for one in times] == expected


async def make_due(world):
    """As if their time had come, and gone by three days ago."""
    for member in await world.app.store.call("ZRANGE", "errand:due", 0, -1):
        await world.app.reminders._change(
            *member.split(), lambda one: replace(one, due=time() - 3 * 86400)
        )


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
        "at": "2020-01-01T07:00",
        "repeat": "RRULE:FREQ=DAILY",
        "is_task": True,
    }
    world.model.will(
        calls(("set_reminder", task), ("set_reminder", task | {"repeat": "FREQ=MINUTELY"})), "Ok."
    )
    await world.ask("/ask daily", chat=GROUP, message_thread_id=7, is_topic_message=True)
    assert "at most every 30 minutes" in world.model.results[1]
    world.model.will(calls(("get_weather", {"location": "Beijing"})), "Cold.")
    await world.idle()
    fired = await world.answer_to(make_due(world), GROUP)
    assert fired.text.startswith("Cold.")
    assert {params["message_thread_id"] for params in world.telegram.sent("sendMessage")} == {7}
    assert "07:00 (UTC+8, every day)" in (await world.ask("/reminders")).text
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
    await make_due(world)
    await until(lambda: _is_paused(world))
    listed = await world.ask("/reminders")
    world.telegram.fault = None
    await world.telegram.press(1, listed, "▶ 1")
    await until(lambda: world.telegram.shown(1)[-1].text == "⏰ tea")


async def _is_paused(world):
    return '"paused":true' in str(
        await world.app.store.call("HVALS", "errand:reminders:telegram:1")
    )
