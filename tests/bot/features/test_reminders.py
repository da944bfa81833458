from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot import NeedsZone, ToolError
from bot.features.reminders import phrases
from bot.features.reminders.recurrence import times_after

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


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ("30分钟", "01-04 12:30"),
        ("20 minutes from now", "01-04 12:20"),
        ("Tomorrow 15:00.", "01-05 15:00"),
        ("2027-02-01T08:00Z", "02-01 09:00"),
        ("tomorrow at 8", "01-05 08:00"),
        ("tomorrow at 3", None),
        ("明天3点", None),
        ("in an hour and a half", None),
        ("three weeks from tomorrow", None),
        ("every day at 8am until Friday", None),
        ("2027-02-30 08:00", None),
        ("", None),
    ],
)
def test_a_tools_time_is_read_whole_or_not_at_all(when, expected):
    schedule = phrases.read_time(when, MONDAY_NOON, PARIS)
    assert (schedule and f"{schedule.start:%m-%d %H:%M}") == expected


@given(
    st.lists(
        st.sampled_from(
            ["tomorrow", "at 8pm", "in 2 days", "every", "Friday", "明天", "下午", "3点", "99", ":"]
        ),
        max_size=5,
    ),
    st.integers(0, 5),
)
def test_an_unknown_word_in_a_tools_time_is_never_skipped(words, at):
    assert (
        phrases.read_time(" ".join([*words[:at], "except", *words[at:]]), MONDAY_NOON, PARIS)
        is None
    )
    message = " ".join(words)
    assert all(one.wording in message for one in phrases.times_in(message, MONDAY_NOON, PARIS))
