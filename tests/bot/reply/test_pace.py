from dataclasses import dataclass

from bot.adapter import Pace
from bot.messages import Place
from bot.reply.pace import Pacer

GROUP, OTHER = Place("a", "1"), Place("a", "2")
AMPLE = 1e9  # An overall pace that no test can use up.


@dataclass
class Platform:
    pace: Pace
    name: str = "a"


async def test_previews_leave_part_of_a_chats_allowance_to_final_answers_on_any_replica(store):
    platform = Platform(Pace(AMPLE, shared=((5, 3600),)))
    one, other = Pacer(store, platform), Pacer(store, platform)
    delays = [
        await pacer.delay_for_preview(GROUP, is_draft=False) for pacer in (one, other, one, other)
    ]
    assert [bool(delay) for delay in delays] == [False, False, False, True]
    assert [await pacer.book(GROUP, "") for pacer in (one, other)] == [("all", 0)] * 2
    assert not await one.delay_for_preview(Place("a", "1", token="t"), is_draft=False)
    assert not await one.delay_for_preview(OTHER, is_draft=False)


async def test_previews_give_way_when_the_overall_pace_is_used_up(store):
    pacer = Pacer(store, Platform(Pace(1 / 3600)))
    for chat in "123":
        await pacer.book(Place("a", chat), "")
    assert await pacer.delay_for_preview(Place("a", "4"), is_draft=True)


async def test_a_chat_that_was_told_to_wait_does(store):
    pacer = Pacer(store, Platform(Pace(AMPLE)))
    await pacer.hold(GROUP, 3600)
    assert await pacer.delay_for_preview(GROUP, is_draft=False)
    assert not await pacer.delay_for_preview(OTHER, is_draft=False)


async def test_a_crowded_chat_queues_in_order_and_takes_no_overall_slots(store):
    pacer = Pacer(store, Platform(Pace(1 / 3600, shared=((1, 3600),))))
    bookings = [await pacer.book(GROUP, "") for _ in range(10)]
    assert [(kind, round(seconds / 3600)) for kind, seconds in bookings] == [
        ("all", 0),
        *(("chat", n) for n in range(1, 10)),
    ]
    assert await pacer.book(OTHER, "") == ("all", 0)
