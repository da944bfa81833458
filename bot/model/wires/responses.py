"""OpenAI's Responses API. Nothing is stored at the server, so its output items are sent back."""

from collections.abc import Iterable

from bot.model.assembly import Assembly
from bot.model.errors import from_body
from bot.model.prompt import Prompt, Question, instructions, transcript
from bot.model.wires.chat import Json
from bot.turns import Step

PATH = "/responses"


def write(prompt: Prompt, origin: str, quirks: frozenset[str]) -> Json:
    body: Json = {"store": False, "include": ["reasoning.encrypted_content"]}
    if "system" not in quirks:
        body["instructions"] = instructions(prompt, quirks)
    if prompt.tools and "tools" not in quirks:
        # Strict is the default here, and would make every optional argument required.
        body["tools"] = [{"type": "function", **t.schema, "strict": False} for t in prompt.tools]
        if not prompt.may_call:
            body["tool_choice"] = "none"
    items: list[Json] = []
    for entry in transcript(prompt, origin, quirks):
        items += [_user(entry)] if isinstance(entry, Question) else _step_items(entry, quirks)
    return body | {"input": items}


def _user(question: Question) -> Json:
    if not question.pictures:
        return {"role": "user", "content": question.text}
    pictures = [
        {"type": "input_image", "image_url": url, "detail": "auto"} for url in question.pictures
    ]
    return {"role": "user", "content": [{"type": "input_text", "text": question.text}, *pictures]}


def _step_items(step: Step, quirks: frozenset[str]) -> Iterable[Json]:
    if "encrypted_content" not in quirks:
        yield from step.replay.get("items", ())
    if step.text:
        phase = {"phase": step.replay["phase"]} if "phase" in step.replay else {}
        yield {"role": "assistant", "content": step.text} | phase
    for call in step.calls:
        yield {
            "type": "function_call",
            "call_id": call.id,
            "name": call.name,
            "arguments": call.arguments,
        }
    for call in step.calls:
        yield {"type": "function_call_output", "call_id": call.id, "output": call.result}


def read(event: Json, into: Assembly) -> None:
    match event.get("type"):
        case "response.output_text.delta" | "response.refusal.delta":
            into.add_text(event["delta"])
        case "response.output_item.done":
            _read_item(event["item"], into)
        case "response.completed" | "response.incomplete" | "response.failed":
            _read_ending(event["response"], into)
        case "error":
            raise from_body(event)
        case None if "output" in event:  # The whole response, from a server that does not stream.
            for item in event["output"]:
                for part in item["content"] if item.get("type") == "message" else ():
                    into.add_text(part.get("text") or part.get("refusal") or "")
                _read_item(item, into)
            _read_ending(event, into)


def _read_item(item: Json, into: Assembly) -> None:
    match item.get("type"):
        case "function_call":
            call_id = item.get("call_id") or ""
            into.add_call(object(), call_id, item["name"], item.get("arguments"), {})
        case "reasoning" if item.get("encrypted_content"):
            kept = {name: item[name] for name in ("type", "id", "encrypted_content")}
            into.replay.setdefault("items", []).append(
                kept | {"summary": item.get("summary") or []}
            )
        case "message":
            into.add_text("\n\n")
            if item.get("phase"):
                into.replay["phase"] = item["phase"]


def _read_ending(response: Json, into: Assembly) -> None:
    if usage := response.get("usage"):
        into.usage = int(usage["input_tokens"]), int(usage["output_tokens"])
    if response.get("error") or response.get("status") == "failed":
        raise from_body(response.get("error"))
    reason = (response.get("incomplete_details") or {}).get("reason")
    into.finish_reason = (
        "stop" if not reason else reason if reason == "content_filter" else "length"
    )
