"""Properties of reading streams and of writing requests."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.model.assembly import Assembly
from bot.model.errors import ModelError
from bot.model.prompt import Prompt, fit
from bot.model.wires import WIRES, chat
from bot.turns import Call, Step, Turn
from tests.fakes import responses
from tests.fakes.model import check_messages, offered

TOOLS = frozenset({"alpha", "beta"})
arguments = st.dictionaries(
    st.text(max_size=4), st.text('a}{"\\北😀', max_size=6) | st.integers(), max_size=3
)


def read(deltas):
    assembly = Assembly(Prompt("", [Turn("", "")], [offered(name) for name in TOOLS]))
    previews = []
    for delta in deltas:
        chat.read({"choices": [{"delta": delta}]}, assembly)
        previews.append(assembly.text_so_far())
    chat.read({"choices": [{"finish_reason": "stop"}]}, assembly)
    return assembly.step("origin"), previews


def cut(data, text):
    points = sorted(data.draw(st.sets(st.integers(0, len(text)), max_size=8)))
    return [text[a:b] for a, b in zip([0, *points], [*points, len(text)], strict=True)]


@given(
    st.data(),
    st.lists(st.tuples(st.sampled_from(sorted(TOOLS)), arguments), min_size=1, max_size=4),
    st.sampled_from(["own", "zero", "none"]),
    st.sampled_from(["own", "same", "empty"]),
    st.sets(st.sampled_from(["id", "name"])),
)
def test_any_chunking_and_labelling_gives_the_same_calls(data, made, indexes, ids, repeated):
    streams = []
    for number, (name, given_arguments) in enumerate(made):
        index = {"own": {"index": number}, "zero": {"index": 0}, "none": {}}[indexes]
        call_id = {"own": f"id{number}", "same": "id", "empty": ""}[ids]
        stream = []
        for at, piece in enumerate(cut(data, json.dumps(given_arguments))):
            function = {"arguments": piece} | (
                {"name": name} if at == 0 or "name" in repeated else {}
            )
            label = {"id": call_id} if at == 0 or "id" in repeated else {}
            stream.append({"tool_calls": [index | label | {"function": function}]})
        streams.append(stream)
    deltas = [stream.pop(0) for stream in streams] if indexes == "own" else []
    while streams := [stream for stream in streams if stream]:
        # Calls with indexes of their own may interleave.
        deltas.append(
            streams[data.draw(st.integers(0, len(streams) - 1)) if indexes == "own" else 0].pop(0)
        )
    step, _ = read(deltas)
    assert [(call.name, json.loads(call.arguments)) for call in step.calls] == made


@pytest.mark.parametrize(
    ("raw", "answer"),
    [
        ("<think>PLAN</think>4", "4"),
        ("\n<thinking>PLAN `x`\n</thinking>\n\n4", "4"),
        ("plan</think>4", "4"),
        ("Use `<think>a</think>`:\n```\n</think><tool_call>\n```", None),
        ("A <think> tag opens a thought", None),
        ("a < b [c] \ud83d\ude00", "a < b [c] 😀"),
        ('{"name": "Ada"}', None),
    ],
)
@given(st.data())
def test_any_chunking_gives_the_same_text_and_shows_no_thought(raw, answer, data):
    step, previews = read([{"content": piece} for piece in cut(data, raw)])
    assert step.text == (answer or raw)
    assert not any("PLAN" in preview or ("PLAN" in raw and "<" in preview) for preview in previews)


def test_odd_shapes():
    function = {"name": "alpha", "arguments": ""}
    step, _ = read(
        [
            {
                "content": [{"type": "thinking", "thinking": []}, {"type": "text", "text": "Hi"}],
                "role": None,
            },
            {"tool_calls": [{"index": 0, "id": "a", "function": function}]},
            {"tool_calls": [{"index": 1, "id": "b", "function": {"name": "be"}}]},
            {
                "tool_calls": [
                    {"index": 1, "function": {"name": "ta", "arguments": '"{\\"x\\": 1}"'}}
                ]
            },
        ]
    )
    assert (step.text, [(c.name, c.arguments) for c in step.calls]) == (
        "Hi",
        [("alpha", "{}"), ("beta", '{"x": 1}')],
    )


origins = st.sampled_from(["here", "elsewhere"])
stored_calls = st.builds(
    Call,
    st.sampled_from(["", "a", "call_1"]),
    st.sampled_from(["alpha", "no such.tool"]),
    arguments.map(json.dumps),
    st.none() | st.integers(1, 900).map(lambda size: "r" * size),
)
rounds = st.builds(
    Step, st.sampled_from(["", "Hm."]), st.lists(stored_calls, min_size=1, max_size=3), origins
)
turns = st.builds(
    Turn, st.just("t"), st.text("q北", min_size=1, max_size=200), steps=st.lists(rounds, max_size=3)
)


@given(
    st.lists(turns, min_size=1, max_size=6),
    st.integers(0, 12_000),
    st.sampled_from(sorted(WIRES)),
    st.frozensets(st.sampled_from(["tools", "system", "foreign_calls"])),
)
def test_any_history_trimmed_anywhere_is_valid_on_each_wire(history, room, wire, quirks):
    closed = [turn.closed("Stopped.") for turn in history]
    closed[-1].steps.pop()
    try:
        prompt = fit(Prompt("System.", closed), room)
    except ModelError:
        assert room < 7 + closed[-1].size
        return
    assert prompt.size <= room
    body = WIRES[wire].write(prompt, "here", quirks)
    responses.check_input(body) if wire == "responses" else check_messages(body["messages"])
