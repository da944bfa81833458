"""Times every command and tool through each interface, the first time and then as a median."""

import asyncio
import itertools
import os
import statistics
import subprocess
import time
from functools import partial

from benchmarks.stage import staged
from bot.commands import COMMANDS
from tests.fakes import documents
from tests.fakes.model import calls, question_in, results_in
from tests.fakes.world import ERRAND

ARGUMENTS = {
    "ask": ["hello", "hello " * 2000],
    "calc": ["2 + 3 * 4", "5 km to miles", "1000!", "+".join(["1.5"] * 2400)],
    "weather": ["北京"],
    "search": ["ferns"],
    "remind": ["in 5 minutes tea", "每天早上八点 开会"],
    "forget": ["", "yes"],
    "timezone": ["Shanghai"],
    "allow": ["telegram:5"],
    "deny": ["telegram:5"],
}
TOOLS = {
    "get_weather": {"location": "Tokyo"},
    "calculate_math": {"expression": "2^64"},
    "web_search": {"query": "moss"},
    "read_url": {"url": "https://unasked.example/"},  # As far as the request for approval.
    "remember": {"fact": "Likes tea"},
    "forget_fact": {"fact": "tea"},
    "set_reminder": {"text": "tea", "in_seconds": 600},
}
FILES = {
    "a.png": ("image/png", lambda: documents.png(4000, 3000)),
    "a.ogg": ("audio/ogg", lambda: b"spoken words"),
    "a.pdf": ("application/pdf", lambda: documents.pdf(*["A page of words"] * 50)),
    "a.docx": ("application/x", lambda: documents.docx("Words " * 500, "a", "b")),
}
TEXTS = [
    *(f"/{name} {argument}" for name in COMMANDS for argument in ARGUMENTS.get(name, [""])),
    *(f"tool {name}" for name in TOOLS),
]


def script(body):
    name = question_in(body).removeprefix("tool ")
    return calls((name, TOOLS[name])) if name in TOOLS and not results_in(body) else "An answer."


async def on_platform(platform):
    figures = {}
    admins = ",".join(f"{platform}:{user}" for user in range(1, 200))
    async with staged(platform, ERRAND_ADMINS=admins, ERRAND_TIMEZONE="UTC") as stage:
        stage.world.model.script = script
        sends = {text: text for text in TEXTS}
        for name, (kind, make) in FILES.items():
            sends[f"file {name}"] = partial(
                stage.platform.attach, name=name, content=make(), media_type=kind
            )
        for user, (label, send) in zip(itertools.count(10), sends.items()):
            has_file = label.startswith(("/weather", "/export"))
            is_last = (lambda message: message.files) if has_file else bool
            stage.longest_stall()
            first = await stage.time(send, user, is_last)
            figures[label] = first, await stage.median(send, user, is_last), stage.longest_stall()
    return figures


async def in_terminal():
    figures = {}
    async with staged() as stage:
        world = stage.world
        world.model.script = script
        variables = {"PATH": os.environ["PATH"]} | world.variables("")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        chat = await asyncio.create_subprocess_exec(
            ERRAND, "chat", env=variables, cwd=world.folder, **pipes
        )

        async def ask(text):
            """A terminal marks no end of an answer, so a second command does."""
            sent = time.perf_counter()
            chat.stdin.write(f"{text}\n/end\n".encode())
            await chat.stdout.readuntil(b"I do not know that command")
            return (time.perf_counter() - sent) * 1000

        await ask("warm up")
        for text in TEXTS:
            figures[text] = await ask(text), statistics.median([await ask(text) for _ in range(5)])
        await chat.communicate(b"exit\n")
    return figures


async def main():
    columns = [await on_platform("telegram"), await on_platform("discord"), await in_terminal()]
    print(f"{'ms: first, median, longest stall':34}{'Telegram':>18}{'Discord':>18}{'terminal':>18}")
    for label in columns[0]:
        cells = (" ".join(f"{n:5.0f}" for n in column.get(label, ())) for column in columns)
        print(f"{label[:24]:24} {len(label):>8} " + "".join(f"{cell:>18}" for cell in cells))


if __name__ == "__main__":
    asyncio.run(main())
