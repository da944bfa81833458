"""A scripted model server for all three wires. It is as strict as the strictest real one.

A reply is a list of steps: a delta, a whole event, a pause in seconds, an `asyncio.Event` to wait
for, or None to break the connection. It may also be plain text, or an HTTP response.
"""

import asyncio
import json
import re
from types import SimpleNamespace

from aiohttp import web

from tests.fakes import responses


def words(text):
    return [{"content": piece} for piece in re.findall(r"\s*\S+\s*", text)]


def calls(*named):
    """Deltas for parallel calls, each given as (name, arguments)."""
    return [
        {
            "tool_calls": [
                {
                    "index": n,
                    "id": f"call_{n}",
                    "function": {"name": name, "arguments": json.dumps(given)},
                }
            ]
        }
        for n, (name, given) in enumerate(named)
    ]


def offered(name, **properties):
    """A tool as a prompt holds it. Each property is a type's name or a schema."""
    properties = {k: {"type": v} if isinstance(v, str) else v for k, v in properties.items()}
    parameters = {"type": "object", "properties": properties}
    schema = {"name": name, "description": "Does it.", "parameters": parameters}
    return SimpleNamespace(name=name, schema=schema, size=len(json.dumps(schema)))


def usage(prompt, completion=1):
    return {"choices": [], "usage": {"prompt_tokens": prompt, "completion_tokens": completion}}


def error(status, message, code=None, **headers):
    body = {"error": {"message": message, "code": code}}
    return web.json_response(body, status=status, headers=headers)


def question_in(body):
    """The first line of the last user message, after its time."""
    content = [m for m in body.get("messages") or body["input"] if m.get("role") == "user"][-1][
        "content"
    ]
    text = content if isinstance(content, str) else content[0]["text"]
    return re.sub(r"\A\[\w+day .*\]\s+", "", text).partition("\n")[0]


def results_in(body):
    """The tool results since the last user message."""
    found = []
    for message in body.get("messages") or body["input"]:
        if message.get("role") == "user":
            found = []
        elif message.get("role") in ("tool", "function") or "output" in message:
            found.append(message.get("content") or message["output"])
    return found


def check_messages(messages):
    owed, seen, last = [], set(), "system"
    for message in messages[messages[0]["role"] == "system" :]:
        role = message["role"]
        if role in ("tool", "function"):
            assert message.get("tool_call_id", message.get("name")) == owed.pop(0)
            assert message["content"]
        else:
            assert not owed, "a call has no result"
            assert (role == "user") == (last in ("system", "assistant")), f"{role} follows {last}"
            made = message.get("tool_calls", [])
            owed = [call["id"] for call in made]
            assert all(owed)
            assert len(seen | set(owed)) == len(seen) + len(owed), "an id is used twice"
            seen |= set(owed)
            functions = [call["function"] for call in made]
            if older := message.get("function_call"):
                owed, functions = [older["name"]], [older]
            for function in functions:
                assert isinstance(json.loads(function["arguments"]), dict)
                assert re.fullmatch(r"[\w-]{1,64}", function["name"], re.ASCII)
            assert message["content"] or owed
            assert "name" not in message
        last = role
    assert not owed
    assert last != "assistant"


class FakeModel:
    def __init__(self):
        self.requests, self.headers, self.replies, self.faults, self.audio = [], [], [], [], []
        self.script = lambda body: f"Re: {question_in(body)}"

    def routes(self, prefix="/v1"):
        return [
            web.post(f"{prefix}/chat/completions", self._complete),
            web.post(f"{prefix}/responses", self._complete),
            web.post(f"{prefix}/audio/transcriptions", self._transcribe),
            web.get(f"{prefix}/models", self._list),
        ]

    def will(self, *replies):
        """These answer the next requests; after them, `script` does."""
        self.replies += replies

    @property
    def last(self):
        return json.dumps(self.requests[-1], ensure_ascii=False)

    @property
    def results(self):
        return results_in(self.requests[-1])

    async def _list(self, _request):
        return web.json_response(
            {"data": [{"id": "small", "created": 1}, {"id": "large", "created": 2}]}
        )

    async def _transcribe(self, request):
        form = await request.post()
        self.audio.append((form["model"], form["file"].filename))
        return web.json_response({"text": form["file"].file.read().decode()})

    async def _complete(self, request):
        self.requests.append(body := await request.json())
        self.headers.append(request.headers)
        is_responses = request.path.endswith("/responses")
        try:
            responses.check_input(body) if is_responses else check_messages(body["messages"])
        except Exception as fault:
            self.faults.append(repr(fault))
            return error(400, "Invalid history")
        steps = self.replies.pop(0) if self.replies else self.script(body)
        if isinstance(steps, web.StreamResponse):
            return steps
        steps = words(steps) if isinstance(steps, str) else steps
        try:
            return await self._stream(
                request, responses.events(steps) if is_responses else _chunks(steps)
            )
        except ConnectionError:  # The bot has been killed.
            return web.Response()

    @staticmethod
    async def _stream(request, steps):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for step in steps:
            if step is None:
                request.transport.abort()
                break
            if isinstance(step, asyncio.Event):
                await step.wait()
            elif isinstance(step, int | float):
                await asyncio.sleep(step)
            elif request.transport and not request.transport.is_closing():
                await response.write(
                    b"data: %s\n\n"
                    % (step if isinstance(step, bytes) else json.dumps(step).encode())
                )
        return response


def _chunks(steps):
    for step in steps:
        is_delta = isinstance(step, dict) and not {"choices", "error"} & step.keys()
        yield {"choices": [{"index": 0, "delta": step}]} if is_delta else step
    yield {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
    yield b"[DONE]"
