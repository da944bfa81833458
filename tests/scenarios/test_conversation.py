import asyncio
import json
import re

import pytest

from tests.fakes.model import calls, error, question_in, results_in, words
from tests.fakes.telegram import GROUP
from tests.fakes.world import until

SUM = ("calculate_math", {"expression": "2 + 3 * 4"})


async def test_calls_run_side_by_side_and_keep_their_order(world):
    await world.start()
    world.services.gate = asyncio.Event()
    engines = ["baidu", "google", "bing"]
    world.model.will(calls(*(("web_search", {"query": "q", "engines": [e]}) for e in engines)))
    asking = asyncio.create_task(world.ask("search"))
    await until(lambda: len(world.services.calls) == 3)
    world.services.gate.set()
    await asking
    assert [re.search(r"(\w+)\.example", one)[1] for one in world.model.results] == engines


async def test_steps_chain_and_their_words_all_show(world, platform):
    await world.start(platform.name)
    first = [*words("Let me see."), *calls(("get_weather", {"location": "Tokyo"}))]
    world.model.will(first, calls(SUM), "Done.")
    answer = await world.ask("go", on=platform)
    assert "12.5°C" in world.model.results[0]
    assert world.model.results[1] == "The result is 14"
    assert answer.text.startswith("Let me see.\n\nDone.")
    assert "Open-Meteo.com" in answer.text


async def test_tool_failures_go_back_to_the_model(world):
    (world.folder / "odd.py").write_text(
        "import asyncio\nfrom bot import tool\n"
        '@tool\ndef boom():\n    "Fail."\n    raise KeyError("x")\n'
        '@tool\nasync def slow():\n    "Hang."\n    await asyncio.sleep(99)\n'
        '@tool\ndef huge():\n    "Flood."\n    return "\\ud800" + "x" * 10**6\n'
    )
    await world.start(ERRAND_PLUGINS=world.folder, ERRAND_TOOL_SECONDS=3)
    world.model.will(
        calls(("no such", {}), (SUM[0], {"x": 1}), ("boom", {}), ("slow", {}), ("huge", {}))
    )
    await world.ask("go")
    unknown, invalid, raised, slow, huge = world.model.results
    assert "no such tool" in unknown
    assert "expression: Field required" in invalid
    assert raised == "Error: KeyError: 'x'"
    assert "longer than 3 seconds" in slow
    assert len(huge) < 12_100


async def test_rounds_are_bounded(world):
    await world.start(ERRAND_MAX_ROUNDS=3)
    world.model.script = lambda body: (
        "Enough."
        if body.get("tool_choice")
        else calls((SUM[0], {"expression": len(results_in(body))}))
    )
    assert (await world.ask("go")).text == "Enough."
    assert world.model.results == [f"The result is {n}" for n in range(3)]


@pytest.mark.parametrize("after", [calls(SUM), [{"content": " "}]], ids=["circling", "silent"])
async def test_a_model_that_never_answers_yields_the_results(world, after):
    await world.start()
    world.model.will(calls(SUM), after, after)
    assert (await world.ask("go")).text.endswith("returned:\n\nThe result is 14")
    assert world.model.requests[-1]["tool_choice"] == "none"
    assert (await world.ask("next")).text == "Re: next"


async def test_the_turn_has_a_deadline(world):
    await world.start(ERRAND_TURN_SECONDS=3)
    world.model.will([*words("So far"), asyncio.Event()])
    assert (await world.ask("go")).text == "So far\n\n⏹ That took too long, so I stopped."


async def test_the_model_knows_the_time_and_the_prefix_stays_the_same(world):
    await world.start(ERRAND_TIMEZONE="asia/shanghai")
    world.model.will(calls(SUM))
    await world.ask("one", date=1798761600)
    await world.ask("two")
    assert "[Friday 2027-01-01 08:00+08:00]\\n\\none" in world.model.last
    bodies = [json.dumps(body).removesuffix("]}") for body in world.model.requests]
    assert bodies[1].startswith(bodies[0])
    assert bodies[2].startswith(bodies[1])
    assert len(json.dumps(world.model.requests[0], separators=",:")) < 3600


async def test_history_is_per_user_and_place_and_outlives_a_restart(world):
    await world.start()
    await world.ask("plum")
    await world.ask("@errand_bot pear", chat=GROUP)
    assert "plum" not in world.model.last
    await world.ask("@errand_bot hi", 2, chat=GROUP)
    assert "pear" not in world.model.last
    await world.stop()
    await world.start(TELEGRAM_BOT_TOKEN="5550001:stand-in-but-a-new-token")
    await world.ask("again")
    assert "Re: plum" in world.model.last
    assert "pear" not in world.model.last


async def test_stop_keeps_what_was_written(world, platform):
    await world.start(platform.name)
    world.model.will([*words("First **words"), asyncio.Event()])
    await platform.say(1, "go")
    await until(lambda: "words" in str(platform.calls))
    stopped = await world.answer_to(platform.say(1, "/stop"), on=platform)
    assert re.fullmatch(r"First \**words\**\n\n⏹ Stopped.", stopped.text)
    assert (await world.ask("/stop", on=platform)).text == "There is nothing to stop."
    assert re.search(r"used [1-9]", (await world.ask("/usage", on=platform)).text)
    await world.ask("more", on=platform)
    assert "First **words" in world.model.last


async def test_new_cancels_the_turn_and_blocks_its_late_write(world):
    await world.start()
    world.services.gate = asyncio.Event()
    world.model.will("Re: one", calls(("web_search", {"query": "q"})))
    await world.telegram.say(1, "one")
    await world.telegram.say(1, "two")
    await until(lambda: world.services.calls)
    await world.telegram.say(1, "／New")
    await until(lambda: len(world.telegram.shown(1)) == 3)
    world.services.gate.set()
    await world.ask("three")
    texts = [one.text for one in world.telegram.shown(1)]
    assert texts == ["Re: one", "⏹ Stopped.", "Started a new conversation.", "Re: three"]
    assert len(world.model.requests[-1]["messages"]) == 2


async def test_retry_replaces_the_last_answer(world):
    await world.start()
    assert "no question" in (await world.ask("/retry")).text
    world.model.will("Poor.", "Better.")
    await world.ask("why")
    assert (await world.ask("/retry")).text == "Better."
    await world.ask("next")
    assert "Better." in world.model.last
    assert "Poor." not in world.model.last


async def test_a_failed_question_can_be_retried_and_poisons_nothing(world):
    await world.start()
    world.model.will(error(400, "Nope"), error(400, "Content Exists Risk"))
    assert "rejected the request" in (await world.ask("bad")).text
    assert "content filter" in (await world.ask("/retry")).text
    assert question_in(world.model.requests[-1]) == "bad"
    await world.ask("good")
    assert "bad" not in world.model.last


async def test_sources_follow_a_searched_answer(world):
    await world.start()
    world.model.will(calls(("web_search", {"query": "[a] *b*", "engines": ["bing"]})), "Found.")
    answer = await world.ask("search")
    assert answer.text.startswith("Found.\n\nSources:\n• (a) *b* at bing")
    assert answer.params["entities"][0]["url"] == "https://bing.example/"


async def test_with_no_model_tools_work_and_questions_say_what_to_set(world, platform):
    await world.start(platform.name, OPENAI_MODEL=None)
    assert "OPENAI_MODEL" in (await world.ask("hello", on=platform)).text
    assert (await world.ask("/calc 2*3", on=platform)).text.replace("\\", "") == "2*3 = 6"
    assert "ferns at baidu" in (await world.ask("/search ferns", on=platform)).text
    assert "北京市, 中国" in (await world.ask("/weather北京", on=platform)).text
    assert platform.shown(1)[-1].files["forecast.png"].startswith(b"\x89PNG")
    assert "divides by zero" in (await world.ask("/calc 1/0", on=platform)).text
    assert "do not know that command" in (await world.ask("/nope", on=platform)).text
    assert not world.model.requests


async def test_a_long_conversation_is_summarised_without_holding_up_the_user(world):
    await world.start(ERRAND_CONTEXT_TOKENS=3000, ERRAND_MODEL_CONCURRENCY=1)
    summaries, may_summarise = [], asyncio.Event()

    def script(body):
        if "tools" in body:
            return "Noted."
        summaries.append(body)
        return [may_summarise, {"content": "GIST"}]

    world.model.script = script
    for number in range(12):
        await world.telegram.say(1, f"fact-{number} " + "lorem " * 100)
        await until(lambda n=number: len(world.telegram.shown(1)) > n)
    assert "fact-0" in str(summaries[0])
    may_summarise.set()
    await world.ask("one more")
    await world.ask("and now")
    assert any("GIST" in str(body) and "tools" in body for body in world.model.requests)
    assert all(len(json.dumps(body)) < 3000 * 3.5 for body in world.model.requests)


async def test_old_tool_results_shrink_before_anything_is_summarised(world):
    (world.folder / "big.py").write_text(
        'from bot import tool\n@tool\ndef big():\n    "B."\n    return "y" * 7000\n'
    )
    await world.start(ERRAND_PLUGINS=world.folder)
    world.model.script = lambda body: "Ok." if results_in(body) else calls(("big", {}))
    for number in range(6):
        await world.ask(f"question-{number}")
    assert all("tools" in body for body in world.model.requests)
    assert "question-0" in world.model.last
    assert "[cut here]" in world.model.last


async def test_a_question_too_long_for_the_context_is_refused(world):
    await world.start(ERRAND_CONTEXT_TOKENS=1500)
    assert "太长" in (await world.ask("字" * 3000)).text
    assert not world.model.requests


async def test_preferences(world, platform):
    await world.start(platform.name, ERRAND_MODELS="x" * 70 + "/second")
    await world.ask("plum", on=platform)
    menu = await world.ask("/model", on=platform)
    chosen = await world.answer_to(platform.press(1, menu, "x" * 70 + "/second"), on=platform)
    assert (chosen.id, chosen.buttons) == (menu.id, {})
    await world.ask("/persona Speak like a pirate", on=platform)
    assert "Asia/Shanghai" in (await world.ask("/timezone 北京", on=platform)).text
    await world.ask("hi", on=platform)
    assert world.model.requests[-1]["model"].endswith("/second")
    assert all(part in world.model.last for part in ("plum", "pirate", "+08:00"))
    await world.ask("/persona Default", on=platform)
    await world.ask("hi", on=platform)
    assert "pirate" not in world.model.last
    assert "中文" in (await world.ask("/language 中文", on=platform)).text
    assert (await world.ask("/new", on=platform)).text == "已开始新对话。"


async def test_language_follows_the_locale_then_the_setting(world):
    await world.start(ERRAND_LANGUAGE="zh_CN")
    assert "new conversation" in (await world.ask("/new", language="en-GB")).text
    assert "新对话" in (await world.ask("/new", language="fr")).text
    assert "/weather" in (await world.ask("/help", language="zh-hans")).text


async def test_a_question_in_chinese_is_steered_to_chinese_and_the_time_is_not_parroted(world):
    await world.start()
    world.model.will(calls(SUM), "[Monday 2027-01-04 08:00+08:00]\n十四")
    assert (await world.ask("帮我算 2 + 3 * 4", language="en")).text == "十四"
    assert "用中文回答" in world.model.last
    assert world.model.results == ["结果是 14\n\n用中文回答。"]
    await world.ask("把“早上好”翻译成法语", 3)
    assert "用中文回答" not in world.model.last
    world.model.will(calls(SUM))
    await world.ask("what does 你好 mean here", 2)
    assert "用中文回答" not in world.model.last
    assert world.model.results == ["The result is 14"]


async def test_errors_say_how_to_call_and_a_model_that_keeps_failing_must_answer(world):
    await world.start()
    world.model.script = lambda body: (
        "No."
        if body.get("tool_choice")
        else calls(("get_weather", {"city": len(results_in(body))}))
    )
    assert (await world.ask("go")).text == "No."
    assert len(world.model.results) == 4
    assert "with: location (string), unit (celsius|fahrenheit, optional)" in world.model.results[0]
