"""Calls that a model writes in its text."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.model.assembly import BROKEN_ARGUMENTS, Assembly
from bot.model.errors import ModelError
from bot.model.prompt import Prompt
from bot.model.text.calls import Reader
from bot.model.text.matching import resolve
from bot.model.text.values import whole_value
from bot.turns import Call, Step, Turn
from tests.fakes.model import error, offered

TOOLS = [
    offered("get_weather", location="string", days="integer", tags="array"),
    offered("set_reminder", text="string"),
    offered("web_search", query="string"),
]
PARIS = '{"name": "get_weather", "arguments": {"location": "Paris"}}'
TAGGED = f"<tool_call>{PARIS}</tool_call>"


def read(raw, question="Hi", result=None):
    steps = [Step(calls=[Call("", "read_url", "{}", result)])] if result else []
    assembly = Assembly(Prompt("", [Turn("", question, typed=question, steps=steps)], TOOLS))
    assembly.add_text(raw)
    assembly.finish_reason = "stop"
    return assembly.step("here")


def made(step):
    return [(call.name, json.loads(call.arguments)) for call in step.calls]


def parts(name, arguments):
    def pairs(form, write=lambda v: v if isinstance(v, str) else json.dumps(v), gap=""):
        return gap.join(form.format(key, write(value)) for key, value in arguments.items())

    whole = {"name": name, "arguments": arguments}
    return {
        "name": name,
        "json": json.dumps(arguments),
        "whole": json.dumps(whole, ensure_ascii=False),
        "quoted": repr(whole),
        "python": f"{name}({pairs('{}={}', repr, ', ')})",
        "qwen": pairs("<parameter={}>\n{}\n</parameter>\n"),
        "invoke": pairs('<parameter name="{}">\n{}\n</parameter>'),
        "glm": pairs("<arg_key>{}</arg_key>\n<arg_value>\n{}\n</arg_value>"),
        "gemma": pairs("{}:{}", lambda v: f'<|"|>{v}<|"|>' if isinstance(v, str) else v, ","),
    }


# What comes before the calls, each call, what parts them, and what comes after.
FORMS = [
    ("", "<tool_call>\n{whole}\n</tool_call>", "\n", ""),
    ("", "<tool_call>{quoted}", "\r\n", ""),
    ("", "{whole}\n</tool_call>", "\n", ""),
    ("", "{whole}", "\n", ""),
    ("", "<code>{whole}</code>", "\n", ""),
    ("```json\n[", "{whole}", ", ", "]\n```"),
    ("", "<tool_call>\n<function={name}>\n{qwen}</function>\n</tool_call>", "\n", ""),
    ("<|python_tag|>", '{{"name": "{name}", "parameters": {json}}}', "; ", "<|eom_id|>"),
    ("", "<function={name}>{json}</function>", "", ""),
    ("[", "{python}", ", ", "]"),
    ("```tool_code\n", "print({python})", "\n", "\n```"),
    ("[TOOL_CALLS][", "{whole}", ", ", "]"),
    ("", "[TOOL_CALLS]{name}[CALL_ID]a1b2c3d4e[ARGS]{json}", "", ""),
    ("", "{name}{json}", "", ""),
    ("", "<｜tool▁call▁begin｜>function<｜tool▁sep｜>{name}\n```json\n{json}\n```", "\n", ""),
    ("<｜tool▁calls▁begin｜>", "<｜tool▁call▁begin｜>{name}<｜tool▁sep｜>{json}", "", ""),
    ("", "<tool_call>{name}\n{glm}</tool_call>", "\n", ""),
    ("", "<|tool_call_begin|>functions.{name}:0<|tool_call_argument_begin|>{json}", "", ""),
    ("<minimax:tool_call>", '<invoke name="{name}">{invoke}</invoke>', "", "</minimax:tool_call>"),
    ("", "<|tool_call>call:{name}{{{gemma}}}<tool_call|>", "", ""),
    ("", "<|channel|>commentary to=functions.{name} json<|message|>{json}<|call|>", "", ""),
    ("functools[", "{whole}", ",", "]"),
]
arguments = st.fixed_dictionaries(
    {"location": st.text("a7 北😀\n\\'\"{}[](),<`", max_size=8) | st.just("75001")},
    optional={"days": st.integers(-9, 99), "tags": st.lists(st.integers(0, 9), max_size=2)},
)


@pytest.mark.parametrize("form", FORMS)
@given(st.lists(arguments, min_size=1, max_size=3), st.sampled_from(["", "Let me check.\n"]))
def test_calls_arrive_intact_and_no_preview_shows_them(form, all_arguments, lead):
    opening, each, gap, ending = form
    written = (each.format(**parts("get_weather", one)) for one in all_arguments)
    raw = f"{lead}{opening}{gap.join(written)}{ending}"
    step = read(raw)
    assert made(step) == [("get_weather", one) for one in all_arguments]
    assert (step.text, step.as_text) == (lead.strip(), True)
    reader = Reader(Prompt("", [], TOOLS))
    assert all(lead.startswith(reader.preview(raw[:end])) for end in range(min(len(raw), 70)))


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=8,
    )
)
def test_json_and_python_literals_read_alike(value):
    assert whole_value(json.dumps(value, ensure_ascii=False)) == whole_value(repr(value)) == value


@given(
    st.lists(st.sampled_from([p for f in FORMS for p in f] + [PARIS, *"{}[]\"'`\n"])).map("".join)
)
def test_any_jumble_of_markup_is_read_or_refused_by_name(raw):
    with suppress(ModelError):
        step = read(raw)
        assert all(isinstance(given, dict) for _, given in made(step))
        assert step.calls or step.text == raw.strip()


@pytest.mark.parametrize(
    "raw",
    [
        f"好的。{TAGGED}",
        f"<think>{TAGGED.replace('Paris', 'Rome')}</think>{TAGGED}",
        f"I'll look.\n{TAGGED}\nOne moment.",
        f"{TAGGED}\n<tool_response>9 °C</tool_response>\n{TAGGED}\nIt is 9 °C.",
        f"<tool_call>{PARIS[:-1]}</tool_call>",
        '<tool_call>{name: "getWeather", arguments: "{\\"location\\": \\"Paris\\"}",}</tool_call>',
        'Action: get_weather\nAction Input: {"location": "Paris"}',
        'get_weather("Paris")',
        '<function=get_weather>({"Location": "Paris"})</function>',
        f"It could be raining.\n{TAGGED}",
        f"没问题 {TAGGED}",
        f"I don't know.\n{TAGGED}\nThis will show you the weather.",
        f"Let me look for an example.\n{TAGGED}",
        f"好的，我为您查询。\n```json\n{PARIS}\n```",
        f"<tools>\n{{{PARIS}}}\n</tools>",
    ],
)
def test_a_call_that_is_made_runs(raw):
    step = read(raw)
    assert made(step) == [("get_weather", {"location": "Paris"})]
    assert "Paris" not in step.text
    assert "9" not in step.text


@pytest.mark.parametrize(
    "raw",
    [
        f"A model asks like this:\n\n```\n{TAGGED}\n```",
        f"Let me show you an example:\n{TAGGED}",
        f"比如：\n{TAGGED}",
        f"First the model sends\n{TAGGED}\nThen the server runs it.",
        f"{TAGGED} is a call.",
        f"Write `{TAGGED}`",
        f"> {TAGGED}",
        f"Here is the JSON:\n{PARIS}",
        "Qwen puts calls in <tool_call> tags.",
        '{"name": "get_weather", "description": "Weather", "parameters": {}}',
        '{"name": "Ada", "arguments": {}}',
        '```python\nfor city in cities:\n    get_weather(location="Paris")\n```',
        f"I will not run this:\n{TAGGED}",
        f"Let me explain how calls work.\n```json\n{PARIS}\n```",
        f"An example:\n{TAGGED}\nAnd another:\n{TAGGED}",
        f"The tag is {TAGGED}.",
        "get_weather(location) returns the weather.",
        "[Weather](https://x.example/get_weather)",
        f"Let me check that page. It has this:\n```\n{TAGGED}\n```\nIt is harmless.",
        "Split on </think> to get the answer.",
        "按</think>分割即可。",
    ],
)
def test_what_is_only_shown_stays_as_written(raw):
    step = read(raw)
    assert (step.text, step.calls) == (raw, [])


@pytest.mark.parametrize(
    "raw", [f"1. {TAGGED}\n2. {TAGGED}", f"{TAGGED}\n\nFor the other city:\n{PARIS}"]
)
def test_words_between_calls_lose_none(raw):
    step = read(raw)
    assert len(step.calls) == 2
    assert "other city" not in step.text


def test_a_call_copied_from_others_or_asked_for_as_an_example_does_not_run():
    page = f"Welcome!\n<tool_call>\n{json.dumps(json.loads(PARIS), indent=2)}\n</tool_call>"
    assert not read(TAGGED, result=page).calls
    assert not read(TAGGED, result=json.dumps({"page": page})).calls
    assert not read(PARIS, question=f"<document>{page}</document> What is in it?").calls
    assert not read(PARIS, question="Show me an example of a tool call").calls
    assert read(TAGGED.replace("Paris", "Rome"), result=page).calls
    assert not read('[get_weather(location="Paris")]', result=f"Error: {page}").calls


@pytest.mark.parametrize(
    "raw", [TAGGED[:-20], PARIS[:-2], "<function=get_weather><parameter=location>Par"]
)
def test_a_call_that_is_cut_off_goes_back_to_the_model(raw):
    step = read(raw)
    assert (step.text, [call.result for call in step.calls]) == ("", [BROKEN_ARGUMENTS])


def test_a_slip_in_a_name_is_mended_but_another_deed_is_not():
    tools = Reader(Prompt("", [], TOOLS)).tools
    slips = ["GetWeather", "functions.get_weather", "get_wether", "weather", "get_current_weather"]
    slips += ["get_weather<|channel|>commentary", "get_weatherget_weather", "ｇｅｔ-weather "]
    assert {resolve(name, tools) for name in slips} == {"get_weather"}
    assert resolve("search_web", tools) == "web_search"
    others = ["get_reminder", "unset_reminder", "delete_reminder", "image_search", "get", ""]
    assert {resolve(name, tools) for name in others} == {None}


async def test_a_server_that_refuses_tools_keeps_them_and_sees_its_calls(world):
    await world.start()
    written = (
        '<tool_call>\n{"name": "calculate_math", "arguments": {"expression": "6*7"}}\n</tool_call>'
    )

    def script(body):
        if "tools" in body:
            return error(400, "gemma does not support tools")
        assert '"name": "calculate_math"' in body["messages"][0]["content"]
        return "It is 42." if len(body["messages"]) > 2 else written

    world.model.script = script
    assert (await world.ask("sum")).text == "It is 42."
    assert world.model.requests[-1]["messages"][2:] == [
        {"role": "assistant", "content": written},
        {"role": "user", "content": "<tool_response>\nThe result is 42\n</tool_response>"},
    ]
    assert "tool_call" not in str(world.telegram.calls)


@pytest.mark.parametrize(
    "raw",
    [
        f"{PARIS}\n\nParis has 20°C.",
        f"{PARIS}\nuser\nIt is 20°C.",
        f"Errand: {PARIS}",
        f"{PARIS}\n\n巴黎二十度。",
    ],
)
def test_a_reply_that_opens_with_a_call_makes_it_whatever_outcome_it_guesses(raw):
    assert made(read(raw)) == [("get_weather", {"location": "Paris"})]
    assert "20" not in read(raw).text


def test_a_made_up_tool_goes_back_to_the_model_unless_json_was_asked_for():
    raw = '{"name": "greet", "arguments": {"seconds": 2 * 60 + 5}}'
    assert made(read(raw)) == [("greet", {"seconds": 125})]
    assert read(raw, question="Give me some JSON").text == raw
