"""Vendors' demands, and what servers tell of themselves."""

import asyncio
import json
from types import SimpleNamespace

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from bot.model import schemas
from bot.model.errors import Failure, ModelError, from_body
from bot.model.model import Asker
from bot.model.prompt import Prompt
from bot.model.router import Router
from bot.support.net import open_session
from bot.support.settings import read_settings
from bot.turns import Step, Turn
from tests.fakes.model import FakeModel, calls, error, offered

SUM = offered("sum", expression="string")


@pytest.fixture
async def connect(serve):
    """`await connect(pages)` gives a model whose server also has those pages."""
    async with open_session() as http:

        async def start(pages=None, name="main", **variables):
            fake, alerts, reserved = FakeModel(), [], []

            async def page(request):
                found = pages[request.path]
                return await found() if callable(found) else web.json_response(found)

            async def alert(_topic, words, **values):
                alerts.append(words.format(**values))

            async def reserve(tokens):
                reserved.append(tokens)
                return lambda _spent: None

            async def ask(*tools, turns=None):
                prompt = Prompt("System.", turns or [Turn("", "Hi")], tools)
                return await model.ask(prompt, Asker(reserve=reserve))

            url = await serve([*(web.route("*", p, page) for p in pages or ()), *fake.routes()])
            variables |= {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_MODEL": name}
            model = Router(read_settings(variables), http, alert).choose("")
            return SimpleNamespace(fake=fake, model=model, ask=ask, alerts=alerts, paid=reserved)

        yield start


def functions(body):
    return [tool["function"] for tool in body.get("tools", ())]


async def test_names_and_schemas_are_made_acceptable(connect):
    server = await connect()
    choice = {"oneOf": [{"type": "null"}, {"type": "integer"}], "description": "Row."}
    odd = offered("1password.get", rows="array", row=choice)

    def script(body):
        if "oneOf" in str(body):
            return error(400, "Invalid tool schema: oneOf is not supported")
        return calls((functions(body)[1]["name"], {})) if len(body["messages"]) == 2 else "Ok."

    server.fake.script = script
    step = await server.ask(SUM, odd)
    first, second = (functions(body)[1] for body in server.fake.requests)
    assert first["name"].startswith("tool_1password_get")
    assert first["parameters"]["properties"]["rows"] == {"type": "array", "items": {}}
    assert second["parameters"]["properties"]["row"] == {"type": "integer", "description": "Row."}
    assert (step.calls[0].name, server.alerts) == (odd.name, [])
    step.calls[0].result = "Done."
    await server.ask(SUM, odd, turns=[Turn("", "Hi", steps=[step])])
    assert server.fake.last.count(second["name"]) == 2


@pytest.mark.parametrize(
    "complaint",
    [
        "Invalid schema for function 'bad'",
        "GenerateContentRequest.tools[0].function_declarations[3].parameters: unknown name",
        "tools.3.custom.input_schema: JSON schema is invalid",
        "Unsupported tool schema",
    ],
)
async def test_only_the_disliked_tool_is_withdrawn(connect, complaint):
    server = await connect()
    tools = [offered(name) for name in ("a", "b", "c", "bad", "d")]
    server.fake.script = lambda body: error(400, complaint) if "'bad'" in str(body) else "Ok."
    await server.ask(*tools)
    tries = len(server.fake.requests)
    await server.ask(*tools)
    assert [tool["name"] for tool in functions(server.fake.requests[-1])] == list("abcd")
    assert len(server.paid) == len(server.fake.requests) == tries + 1
    assert [alert.rpartition(": ")[2] for alert in server.alerts] == ["bad."]


@pytest.mark.parametrize(
    "complaint",
    [
        "Invalid 'tools': array too long. Expected maximum length 128, but got length 130.",
        "Invalid value for tools",
    ],
)
async def test_tools_past_a_servers_limit_are_named(connect, complaint):
    server = await connect()
    server.fake.script = lambda body: error(400, complaint) if len(body["tools"]) > 128 else "Ok."
    await server.ask(*(offered(f"t{n}") for n in range(130)))
    assert len(server.fake.requests[-1]["tools"]) == 128
    assert server.alerts[0].endswith(": t128, t129.")


async def test_a_server_that_blames_every_tool_gets_them_in_the_prompt(connect):
    server = await connect()
    refusal = "tools[0].type: invalid value"
    server.fake.script = lambda body: error(400, refusal) if "tools" in body else "Ok."
    await server.ask(SUM)
    assert json.dumps(SUM.schema) in server.fake.requests[-1]["messages"][0]["content"]


async def test_a_refusal_that_only_mentions_tools_costs_none(connect):
    server = await connect()
    server.fake.will(error(400, "A function response must follow a function call"))
    with pytest.raises(ModelError):
        await server.ask(SUM)
    await server.ask(SUM)
    assert (functions(server.fake.requests[-1]), server.alerts) == ([SUM.schema], [])


nodes = st.recursive(
    st.sampled_from([True, {}, {"$ref": "#/$defs/a"}, {"type": ["array", "null"]}, {"const": 1}]),
    lambda inner: st.fixed_dictionaries(
        {},
        optional={
            "properties": st.dictionaries(st.sampled_from("ab"), inner),
            "$defs": st.dictionaries(st.just("a"), inner),
            "required": st.sampled_from([True, ["a"], ["gone"]]),
            "oneOf": st.lists(inner, max_size=2),
            "items": inner | st.lists(inner, max_size=1),
        },
    ),
    max_leaves=8,
)


@given(nodes)
def test_any_schema_becomes_plain(schema):
    def check(node):
        assert set(node) <= {"type", "description", "enum", "items", "properties", "required"}
        assert set(node.get("required", ())) <= set(node.get("properties", ()))
        for inner in (
            [node["items"]] if node["type"] == "array" else node.get("properties", {}).values()
        ):
            check(inner)

    check(plain := schemas.plain(schemas.valid(schema)))
    assert plain["type"] == "object"


async def test_reasoning_fragments_are_joined_and_counted_once(connect):
    server = await connect()
    block, sealed = {"type": "reasoning.text", "index": 0}, {"data": "X", "index": 0}
    thought = [{"reasoning": "hm ", "reasoning_details": [block | {"text": "hm "}]}] * 600
    ending = {"reasoning_details": [block | {"signature": "SIG"}, sealed], "content": "Ok."}
    server.fake.will([*thought, ending])
    whole = block | {"text": "hm " * 600, "signature": "SIG"}
    assert (await server.ask()).replay == {"reasoning_details": [whole, sealed]}


async def test_errands_own_words_get_the_reasoning_that_deepseek_wants(connect):
    server = await connect()
    refusal = "The `reasoning_content` in the thinking mode must be passed back to the API."
    server.fake.script = lambda body: (
        "Ok." if body["messages"][2].get("reasoning_content") else error(400, refusal)
    )
    turns = [Turn("", "Summary", steps=[Step("Noted.")]), Turn("", "Hi")]
    assert (await server.ask(turns=turns)).text == "Ok."


@pytest.mark.parametrize(
    ("body", "wait"),
    [
        ({"code": "insufficient_quota", "message": "See https://x.example/e#token-limit"}, 0),
        ([{"error": {"message": "Quota", "details": [{"retryDelay": "34s"}]}}], 34),
        ({"message": "Please try again in 1m2.5s. Need more?"}, 62.5),
        ({"message": "Please try again in 250ms."}, 0.25),
        ({"message": "Please retry after 12 seconds."}, 12),
        ({"error": {"message": "Slow down"}, "retry_after": 7}, 7),
        ({"message": "请求过多，请 3 秒后重试"}, 3),
    ],
)
def test_a_throttle_is_passing_and_its_delay_is_read(body, wait):
    failure = from_body(body, 429)
    assert (failure.kind, failure.wait) == (Failure.BUSY, wait)


def listing(**entry):
    return {
        "/v1/models": {"data": [{"id": "other", "context_length": 999}, {"id": "main"} | entry]}
    }


OLLAMA = {
    "/api/show": {"parameters": "temperature   0.6", "model_info": {"x.context_length": 65536}},
    "/api/ps": {"models": [{"name": "main:latest", "context_length": 4096}]},
}


@pytest.mark.parametrize(
    ("pages", "tokens", "sampling"),
    [
        (OLLAMA, 4096, {"temperature": 0.6, "top_p": 0.9}),
        ({"/props": {"default_generation_settings": {"n_ctx": 8192}}}, 8192, {}),
        (listing(max_model_len=20_000), 20_000, {}),
        (listing(context_length=1_000_000), 32_000, {}),
        ({"/v1/models": {"data": ["main"]}, "/props": "Welcome"}, 16_000, {}),
        ({}, 16_000, {}),
    ],
)
async def test_defaults_come_from_the_server(connect, monkeypatch, pages, tokens, sampling):
    monkeypatch.setattr("bot.model.discovery.WAIT_SECONDS", 60)
    server = await connect(pages)
    await server.ask()
    sent = {k: v for k, v in server.fake.requests[0].items() if k in ("temperature", "top_p")}
    assert (server.model.context_tokens, sent) == (tokens, sampling)


async def test_the_operators_settings_win(connect, tmp_path):
    (path := tmp_path / "models.toml").write_text("[main]\noptions = { temperature = 1 }")
    server = await connect(OLLAMA, ERRAND_CONTEXT_TOKENS="16000", ERRAND_MODELS_FILE=str(path))
    await server.ask()
    assert (server.model.context_tokens, server.fake.requests[0]["temperature"]) == (16_000, 1)


async def test_a_page_that_hangs_holds_up_no_answer(connect, monkeypatch):
    monkeypatch.setattr("bot.model.discovery.WAIT_SECONDS", 0.01)
    released = asyncio.Event()

    async def hang():
        await released.wait()
        return web.Response()

    server = await connect({"/props": hang})
    assert (await server.ask()).text == "Re: Hi"
    released.set()


async def test_claude_is_asked_to_cache_where_the_server_takes_that(connect):
    other, claude = await connect(), await connect(name="anthropic/claude-sonnet")
    await other.ask(SUM)
    assert "cache_control" not in other.fake.last
    claude.fake.will(error(400, "messages.0.content: Input should be a valid string"))
    await claude.ask(SUM)
    assert [json.dumps(body).count("cache_control") for body in claude.fake.requests] == [2, 0]
