"""The Responses API's side of the model stand-in, checked against the openai package's types."""

import itertools
from functools import cache

from openai.types.responses import ResponseInputItemParam, ResponseStreamEvent
from pydantic import TypeAdapter

_ids = itertools.count(1)


@cache
def _adapter(kind):
    return TypeAdapter(kind)


def check_input(body):
    assert body["store"] is False
    owed, seen = [], set()
    for item in body["input"]:
        _adapter(ResponseInputItemParam).validate_python(item)
        match item.get("type"):
            case "function_call":
                assert item["call_id"] not in seen
                seen.add(item["call_id"])
                owed.append(item["call_id"])
            case "function_call_output":
                owed.remove(item["call_id"])
            case _:
                assert not owed, "a call has no result"
    assert not owed
    assert all(tool["strict"] is False for tool in body.get("tools", []))


def events(deltas, status="completed"):
    """What the API streams for the same answer as these Chat Completions deltas."""
    number = next(_ids)
    reasoning = {"type": "reasoning", "id": f"rs_{number}", "summary": []}
    items = [reasoning | {"encrypted_content": f"sealed-{number}"}]
    stream = [
        {"type": "response.output_item.added", "item": reasoning | {"encrypted_content": "s"}}
    ]
    texts = [delta["content"] for delta in deltas if "content" in delta]
    where = {"item_id": "msg", "content_index": 0, "logprobs": []}
    stream += ({"type": "response.output_text.delta", "delta": text, **where} for text in texts)
    if texts:
        content = [{"type": "output_text", "text": "".join(texts), "annotations": []}]
        message = {"type": "message", "id": "msg", "role": "assistant", "status": "completed"}
        items.append(message | {"content": content, "phase": "final_answer"})
    made = (call for delta in deltas for call in delta.get("tool_calls", []))
    items += ({"type": "function_call", "call_id": c["id"], **c["function"]} for c in made)
    stream += ({"type": "response.output_item.done", "item": item} for item in items)
    stream.append({"type": f"response.{status}", "response": whole(items, status)})
    for sequence, event in enumerate(stream):
        event |= {"sequence_number": sequence, "output_index": 0}
        _adapter(ResponseStreamEvent).validate_python(event, strict=True)
    return stream


def whole(items, status):
    details = {
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    return {
        "id": "resp",
        "object": "response",
        "created_at": 1.0,
        "model": "m",
        "status": status,
        "output": items,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {"input_tokens": 700, "output_tokens": 77, "total_tokens": 777, **details},
        "incomplete_details": {"reason": "max_output_tokens"} if status == "incomplete" else None,
        "error": {"code": "server_error", "message": "Broke"} if status == "failed" else None,
    }
