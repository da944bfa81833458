from time import time

from msgspec.structs import replace

from tests.fakes.model import calls
from tests.fakes.telegram import GROUP, refusal
from tests.fakes.world import until


async def make_due(world):
    """As if their time had come, and gone by three days ago."""
    for member in await world.app.store.call("ZRANGE", "errand:due:telegram", 0, -1):
        await world.app.features.reminders._change(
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
