"""Chat Completions in its older form: `functions`, and one `function_call` to a message."""

from collections.abc import Iterable

from bot.model.prompt import Prompt
from bot.model.wires.chat import PATH, Json, messages, read
from bot.turns import Step

__all__ = ["PATH", "read", "write"]


def write(prompt: Prompt, origin: str, quirks: frozenset[str]) -> Json:
    body: Json = {}
    if prompt.tools and "tools" not in quirks:
        body["functions"] = [tool.schema for tool in prompt.tools]
        if not prompt.may_call:
            body["function_call"] = "none"
    return body | {"messages": messages(prompt, origin, quirks, _step_messages)}


def _step_messages(step: Step, quirks: frozenset[str]) -> Iterable[Json]:
    if not step.calls:
        yield {"role": "assistant", "content": step.text}
    for number, call in enumerate(step.calls):
        yield {
            "role": "assistant",
            "content": step.text if step.text and number == 0 else None,
            "function_call": {"name": call.name, "arguments": call.arguments},
        }
        yield {"role": "function", "name": call.name, "content": call.result}
