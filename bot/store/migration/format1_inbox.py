"""Format 1's inbox: bare messages in one stream, with files inside their progress."""

import base64
import hashlib
import json
import time
from typing import Any

from msgspec.json import encode

from bot.store.connection import Argument, Store
from bot.support.text import parse_command

Command = tuple[Argument, ...]
Json = dict[str, Any]

HIDDEN = "!private"
_FILE_SECONDS = 4 * 86400


async def convert_line(store: Store, key: str) -> list[Command]:
    """Its messages, its progress and its ticket."""
    line = key.split(":", 2)[2]
    work = f"errand:work:{line}"
    jobs = [as_job(message) for message in await store.call("LRANGE", key, 0, -1)]
    old, person, platform = await store.call("HGETALL", work), person_in(line), jobs[0]["platform"]
    commands: list[Command] = [("DEL", key, work), ("RPUSH", key, *map(encode, jobs))]
    progress = {
        name: json.loads(old[name])
        for name in ("taken", "thread", "work", "answer", "sent")
        if name in old
    }
    progress |= {"note": old["note"]} if "note" in old else {}
    progress |= {"stop": True} if "stop" in old else {}
    if "work" in progress:
        update_calls(progress["work"])
    for holder in filter(None, (progress.get("work"), progress.get("answer"))):
        for file in holder.get("files", ()):
            commands += _store_file(file, person, jobs[0]["incoming"]["event"])
    is_quick = not jobs[0]["needs_model"] or "answer" in old or "stop" in old
    lane = f"errand:tickets:{platform}:{'quick' if is_quick else 'model'}"
    fields = {
        "person": person,
        "platform": platform,
        "lane": lane,
        "since": int(time.time() * 1000),
    }
    return [
        *commands,
        *(("HSET", work, name, value) for name, value in fields.items()),
        *(("HSET", work, name, encode(value)) for name, value in progress.items()),
        ("SADD", "errand:busy", line),
        ("SADD", f"errand:busy:{person}", line),
        # A parked line gets its ticket from the first replica that has its platform.
        ("ZADD", f"errand:parked:{platform}", jobs[0]["incoming"]["sent_at"], line),
    ]


def update_calls(work: Json) -> None:
    """`set_reminder` took `at` and `repeat`, which are now both in `when`."""
    for call in (call for step in work["turn"].get("steps", ()) for call in step.get("calls", ())):
        if call["name"] == "set_reminder" and "result" not in call:
            given = json.loads(call["arguments"])
            at, repeat = given.pop("at", None), given.pop("repeat", None)
            if at or repeat:
                given["when"] = f"{at or ''} {repeat or ''}".strip()
            call["arguments"] = json.dumps(given, ensure_ascii=False)


def as_job(message: str) -> Json:
    incoming = json.loads(message)
    name = incoming["conversation"]
    incoming["conversation"] = incoming.pop("home", "") or name
    command = parse_command(incoming["text"])[0]
    job: Json = {
        "platform": incoming["place"]["platform"],
        "needs_model": command in ("", "ask", "retry", "approve", "decline"),
        "is_urgent": command in ("new", "forget"),
        "incoming": incoming,
        # Reminders had the two endings in the other order, which `base` keeps as it was.
        "conversation": {"base": name.removesuffix(HIDDEN), "hidden": name.endswith(HIDDEN)},
    }
    if reminder := incoming.pop("reminder", ""):
        incoming["text"] = incoming["text"].partition(" ")[2]
        is_last = incoming.pop("is_last_reminder", False)
        job["trigger"] = {"reminder": reminder, "is_task": command == "ask", "is_last": is_last}
    return job


def person_in(conversation: str) -> str:
    name = conversation.replace(HIDDEN, "")
    return name.partition("+")[2] or name.partition("@")[0]


def _store_file(file: Json, person: str, event: str) -> list[Command]:
    content = base64.b64decode(file.pop("content"))
    file["blob"] = name = f"{person}/{hashlib.sha256(event.encode() + content).hexdigest()[:20]}"
    return [
        ("SET", f"errand:files:{name}", content, "EX", _FILE_SECONDS),
        ("ZADD", "errand:files", time.time(), name),
    ]
