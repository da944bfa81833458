import asyncio
import json
import re

import pytest
from aiohttp import web

from bot.model.config import read_models
from bot.model.errors import Failure, from_body
from bot.support.settings import SetupError, read_settings
from tests.fakes import responses
from tests.fakes.model import FakeModel, calls, error, results_in, usage, words
from tests.fakes.web import free_port
from tests.fakes.world import API_KEY, until

SUM = ("calculate_math", {"expression": "6*7"})


def models_file(world, text):
    (path := world.folder / "models.toml").write_text(text)
    return {"ERRAND_MODELS_FILE": path}


@pytest.mark.parametrize("api", ["chat", "Responses", "functions"])
async def test_each_wire_makes_a_round_trip(world, api):
    await world.start(ERRAND_MODEL_API=api)
    older = [
        {"function_call": {"name": SUM[0], "arguments": '{"expression"'}},
        {"function_call": {"arguments": ':"6*7"}'}},
    ]
    world.model.will(older if api == "functions" else calls(SUM), "It is 42.")
    assert (await world.ask("sum")).text == "It is 42."
    assert world.model.results == ["The result is 42"]
    assert ("functions" in world.model.requests[0]) == (api == "functions")
    assert (await world.ask("next")).text == "Re: next"


async def test_responses_replays_reasoning_and_phase(world):
    await world.start(ERRAND_MODEL_API="responses")
    world.model.will(calls(SUM))
    await world.ask("sum")
    await world.ask("next")
    items = world.model.requests[-1]["input"]
    kinds = [item.get("type") or item["role"] for item in items]
    assert kinds == [
        "user",
        "reasoning",
        "function_call",
        "function_call_output",
        "reasoning",
        "assistant",
        "user",
    ]
    assert items[1]["encrypted_content"].startswith("sealed")
    assert items[5]["phase"] == "final_answer"
    assert "2,331" in (await world.ask("/usage")).text


def as_stream(events):
    body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return web.Response(text=body, content_type="text/event-stream")


async def test_responses_that_fail_are_cut_off_or_do_not_stream(world):
    await world.start(ERRAND_MODEL_API="responses")
    failed, short = (as_stream(responses.events(words(s), s)) for s in ("failed", "incomplete"))
    world.model.will(
        failed, short, web.json_response(responses.events(words("Whole."))[-1]["response"])
    )
    assert (await world.ask("one")).text.startswith("incomplete\n\nThe answer was cut off")
    assert (await world.ask("two")).text == "Whole."


async def test_a_gateway_that_points_to_responses_gets_it(world):
    await world.start()
    hint = "Function tools with reasoning_effort are not supported for m. Use /v1/responses."
    world.model.script = lambda body: error(400, hint) if "messages" in body else "Ok."
    assert (await world.ask("hi")).text == "Ok."


async def test_a_server_that_ignores_stream(world):
    await world.start()
    call = {"id": "a", "function": {"name": SUM[0], "arguments": SUM[1]}}
    for message in ({"content": None, "tool_calls": [call, call]}, {"content": "Whole."}):
        world.model.will(web.json_response({"choices": [{"message": message}]}))
    assert (await world.ask("hi")).text == "Whole."
    assert world.model.results == ["The result is 42"] * 2


async def test_a_mislabelled_stream_is_read_and_a_web_page_is_explained(world):
    await world.start()
    event = {"choices": [{"delta": {"content": "Hi."}, "finish_reason": "stop"}]}
    mislabelled = web.Response(
        text=f"data: {json.dumps(event)}\n\n", content_type="application/json"
    )
    world.model.will(mislabelled, web.Response(text="<html>", content_type="text/html"))
    assert (await world.ask("one")).text == "Hi."
    assert "address is wrong" in (await world.ask("two")).text


@pytest.mark.parametrize(
    "failure",
    [
        lambda: error(429, "Too many tokens per minute", **{"Retry-After": "0.1"}),
        lambda: web.Response(status=502, text="<html>Bad gateway</html>"),
        lambda: [*words("half an"), 0.05, None],
        lambda: [*words("half an"), b"[DONE]"],
        lambda: [*words("half an"), {"error": {"code": 502, "message": "upstream"}}],
        lambda: [*words("half an"), b"{not json"],
        lambda: [*words("half an"), asyncio.Event()],
        lambda: words('<tool_call>{"na'),
    ],
)
async def test_a_passing_failure_is_retried_and_its_half_answer_replaced(world, failure):
    await world.start(ERRAND_MODEL_SILENCE_SECONDS=3)
    world.model.will(failure())
    assert (await world.ask("hi")).text == "Re: hi"
    assert "calculate_math" not in str(world.telegram.calls)


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (
            429,
            {"type": "insufficient_quota", "code": "credit_balance_exhausted"},
            Failure.NO_CREDIT,
        ),
        (429, {"code": "1113", "message": "余额不足或无可用资源包"}, Failure.NO_CREDIT),
        (429, {"message": "Rate limit reached. Upgrade at /settings/billing"}, Failure.BUSY),
        (400, [{"error": {"message": "API key not valid."}}], Failure.BAD_KEY),
        (400, {"code": "context_length_exceeded"}, Failure.TOO_LONG),
        (500, {"type": "exceed_context_size_error"}, Failure.TOO_LONG),
        (400, {"code": 1261}, Failure.TOO_LONG),
        (
            400,
            "The input token count (9) exceeds the maximum number of tokens allowed",
            Failure.TOO_LONG,
        ),
        (400, {"message": "The model `old` has been decommissioned"}, Failure.NO_MODEL),
        (403, {"message": "Flagged by moderation"}, Failure.FILTERED),
        (422, {"detail": [{"msg": "Bad", "input": "my context length"}]}, Failure.REJECTED),
    ],
)
def test_failures_are_told_apart(status, body, kind):
    assert from_body(body, status).kind is kind


async def test_refused_options_are_dropped_or_renamed_and_remembered(world):
    table = """
        [main]
        options = { max_tokens = 50, temperature = 0.2, seed = 1 }
        headers = { X-Title = "E" }
    """
    await world.start(**models_file(world, table))

    def script(body):
        refused = [name for name in ("stream_options", "max_tokens", "temperature") if name in body]
        hint = " Use 'max_completion_tokens' instead." * (refused[:1] == ["max_tokens"])
        return error(400, f"Unsupported parameter: '{refused[0]}'.{hint}") if refused else "Ok."

    world.model.script = script
    await world.ask("one")
    assert (await world.ask("two")).text == "Ok."
    assert len(world.model.requests) == 5
    assert set(world.model.requests[-1]) == {
        "model",
        "stream",
        "max_completion_tokens",
        "seed",
        "tools",
        "messages",
    }
    assert world.model.headers[-1]["X-Title"] == "E"


async def test_a_model_without_tools_or_a_system_role_still_answers(world):
    await world.start(ERRAND_ADMINS="telegram:9")
    world.model.will(calls(SUM))
    await world.ask("sum")

    def script(body):
        if "tools" in body or "tool_calls" in str(body):
            return error(400, "gemma does not support tools")
        return (
            error(500, "System role not supported")
            if body["messages"][0]["role"] == "system"
            else "Ok."
        )

    world.model.script = script
    assert (await world.ask("one")).text == "Ok."
    await world.ask("two")
    assert len(world.model.requests) == 6
    assert "<tool_response>\\nThe result is 42" in world.model.last
    assert "You are Errand" in world.model.last
    assert len(world.telegram.shown(9)) == 1


async def test_reasoning_and_ids_go_back_only_to_the_server_that_made_them(world):
    await world.start(ERRAND_MODELS="other")
    signature = {"tool_calls": [{"extra_content": {"google": {"thought_signature": "SIG"}}}]}
    world.model.will(
        [
            {"reasoning_content": "PLAN"},
            {"reasoning_details": [{"data": "DET"}]},
            *calls(SUM),
            signature,
        ]
    )
    await world.ask("sum")
    secrets = ("PLAN", "SIG", "DET", "call_0")
    assert all(word in world.model.last for word in secrets)
    assert not any(word in str(world.telegram.calls) for word in secrets)
    world.model.will(error(400, "property 'reasoning_content' is unsupported"))
    await world.ask("again")
    assert "PLAN" not in world.model.last

    await world.ask("/model OTHER")
    await world.ask("again")
    assert not any(word in world.model.last for word in secrets)
    assert re.search(r'"tool_call_id": "[a-z0-9]{9}"', world.model.last)
    world.model.will(error(400, "The reasoning_content in the thinking mode must be passed back"))
    assert (await world.ask("more")).text == "Re: more"
    assert "tool_calls" not in world.model.last


async def test_an_overfull_context_is_shrunk_by_whole_turns(world):
    await world.start()
    for number in range(8):
        world.model.will(calls(SUM))
        await world.ask(f"q{number} " + "lorem " * 200)
    too_long = "This model's maximum context length is 2048 tokens."
    world.model.script = lambda body: (
        error(400, too_long) if len(json.dumps(body)) > 9000 else "Ok."
    )
    assert (await world.ask("hi")).text == "Ok."
    assert "q7" in str(world.model.requests[-3:])
    world.model.script = lambda body: error(400, too_long)
    assert "too long" in (await world.ask("hi")).text


async def test_a_server_that_cuts_prompts_silently_is_noticed(world):
    await world.start(ERRAND_ADMINS="telegram:9")
    world.model.script = lambda body: [*words("Ok."), usage(min(len(json.dumps(body)) // 4, 2048))]
    for number in range(12):
        await world.ask(f"q{number} " + "lorem " * 200)
    assert "cuts prompts at about 2048" in world.telegram.shown(9)[0].text
    assert len(world.model.last) < 2048 * 4


async def test_fallback_to_another_server_which_gets_no_foreign_key(world, serve):
    spare = FakeModel()
    table = f'[spare]\nbase_url = "{await serve(spare.routes())}/v1/chat/completions"'
    await world.start(ERRAND_FALLBACK_MODELS="spare", **models_file(world, table))
    world.model.script = lambda body: error(503, "Overloaded")
    assert (await world.ask("one")).text == "Re: one"
    assert (await world.ask("two")).text == "Re: two"
    assert len(world.model.requests) == 2, "a server that is down is skipped"
    assert API_KEY not in str(spare.headers)


async def test_an_unreachable_localhost_is_explained(world):
    await world.start(OPENAI_BASE_URL=f"http://localhost:{free_port()}/v1")
    assert re.search("cannot reach.*host.docker.internal", (await world.ask("hi")).text, re.DOTALL)


async def test_waiting_for_a_slot_counts_toward_no_deadline(world):
    await world.start(ERRAND_MODEL_CONCURRENCY=1, ERRAND_TURN_SECONDS=4)
    world.model.script = lambda body: [1, *words("Ok.")]
    for user in range(1, 7):
        await world.telegram.say(user, "hi")
    await until(lambda: world.model.requests)
    await world.idle()
    assert [world.telegram.shown(user)[0].text for user in range(1, 7)] == ["Ok."] * 6


async def test_cut_off_arguments_are_not_run(world):
    await world.start()
    world.model.will(
        [{"tool_calls": [{"function": {"name": SUM[0], "arguments": '{"expression":"12*'}}]}]
    )
    await world.ask("sum")
    assert "not run" in results_in(world.model.requests[-1])[0]


def test_the_wire_follows_the_address_and_a_bad_file_is_named(tmp_path):
    def api(**variables):
        return read_models(read_settings({"OPENAI_MODEL": "m"} | variables))[0]["m"].default_api

    assert api() == "responses"
    assert (
        api(ERRAND_MODEL_API="chat")
        == api(OPENAI_BASE_URL="https://api.openai.com.example/v1")
        == "chat"
    )
    (path := tmp_path / "m.toml").write_text("[m]\nbase_uri = 'x'")
    with pytest.raises(SetupError, match=r"ERRAND_MODELS_FILE, \[m\] base_uri"):
        api(ERRAND_MODELS_FILE=str(path))
