"""`errand doctor`: tries each configured service, and says how to mend what fails."""

import asyncio
import os
from collections.abc import Awaitable

from redis.exceptions import ResponseError

from bot import platforms
from bot.adapter import PlatformError
from bot.app import App, open_app, start_adapter, wait_for_mcp
from bot.cli import local
from bot.model.errors import Failure, ModelError
from bot.model.model import Asker, Model
from bot.model.prompt import Prompt
from bot.support.logs import redact
from bot.support.settings import Settings, SetupError, misspellings
from bot.support.text import one_line
from bot.toolkit.mcp import McpServer
from bot.toolkit.tool import ToolError, build_tool, tool
from bot.turns import Turn

_TRIALS = {
    "calculate_math": ({"expression": "2 + 3 * 4"}, "Reinstall Errand."),
    "get_weather": (
        {"location": "Paris"},
        "Check the network, HTTPS_PROXY and any OPEN_METEO_ settings.",
    ),
    "web_search": (
        {"query": "Paris"},
        "Set or check SEARXNG_URL, BRAVE_API_KEY or TAVILY_API_KEY.",
    ),
}
_MODEL_REMEDIES = {
    Failure.BAD_KEY: "Check OPENAI_API_KEY.",
    Failure.NO_CREDIT: "Add credit to the account.",
    Failure.NO_MODEL: "Check OPENAI_MODEL, and that OPENAI_BASE_URL ends as the provider says.",
    Failure.UNREACHABLE: "Check OPENAI_BASE_URL and HTTPS_PROXY.",
}


class _Report:
    def __init__(self) -> None:
        self.failures = 0

    def fail(self, subject: str, words: str) -> None:
        self.failures += 1
        print(redact(f"FAIL {subject}: {words}"), flush=True)

    async def check(self, subject: str, trial: Awaitable[str]) -> None:
        try:
            print(redact(f"ok   {subject}: {await trial}"), flush=True)
        except SetupError as error:
            self.fail(subject, str(error))


async def examine(settings: Settings) -> int:
    report = _Report()
    for warning in misspellings(os.environ):
        report.fail("Settings", warning)
    async with open_app(settings) as app:
        await report.check("Redis", _redis(app))
        for model in app.agent.router.models.values():
            await report.check(f"Model {model.name}", try_model(model))
        if not app.agent.router.offered:
            report.fail("Model", "Set OPENAI_MODEL, with OPENAI_API_KEY or OPENAI_BASE_URL.")
        for name in (names := platforms.configured(settings)):
            await report.check(name.title(), try_platform(app, name))
        if not names:
            print(f"note No platform: set {platforms.token_variables()} for `errand run`.")
        for problem in app.agent.toolbox.problems:
            report.fail("Plugins", problem)
        await wait_for_mcp(app, local.MCP_PATIENCE_SECONDS)
        for server in app.mcp:
            _report_server(report, server)
        for name in app.agent.toolbox.tools:
            await report.check(f"Tool {name}", _tool(app, name))
    return 1 if report.failures else 0


def _report_server(report: _Report, server: McpServer) -> None:
    if server.problem:
        report.fail(f"MCP {server.name}", f"Check ERRAND_MCP_CONFIG: {server.problem}")
    for warning in server.warnings:
        print(f"note MCP {server.name}: {warning}")


async def _redis(app: App) -> str:
    if not await app.store.is_writable():
        raise SetupError(
            "It takes no writes. Check its memory and disk, and that it is no replica."
        )
    wanted = {"appendonly": "yes", "maxmemory-policy": "noeviction"}
    try:
        found = await app.store.redis.config_get(*wanted, "appendfsync")
    except ResponseError:
        return "It answers, but hides its settings. Make sure it persists data and evicts none."
    if wrong := [f"{name} {value}" for name, value in wanted.items() if found.get(name) != value]:
        raise SetupError(f"It can lose messages. Set: {', '.join(wrong)}.")
    if found["appendfsync"] != "always":
        return "It persists data. A power cut can lose the last second; set appendfsync always."
    return "It writes every change to disk."


@tool
def get_password(door: str) -> str:
    """Look up the password of a door."""
    return "marigold"


async def try_model(model: Model) -> str:
    turn = Turn("trial", "Use the tool to get the password of the red door, then tell me it.")
    prompt = Prompt("You are a helpful assistant.", [turn], [build_tool(get_password)])
    try:
        turn.steps.append(await model.ask(prompt, Asker()))
        if not turn.calls:
            raise SetupError(
                "It answers, but did not call a tool. Choose a model that can, and switch tool "
                "calls on in a local server (--jinja for llama.cpp)."
            )
        for call in turn.calls:
            call.result = get_password("red")
        await model.ask(prompt, Asker())
    except ModelError as error:
        parts = (
            error.kind.value,
            one_line(error.detail, 300),
            error.advice or _MODEL_REMEDIES.get(error.kind),
        )
        raise SetupError(" ".join(filter(None, parts))) from None
    return "It called a tool and took its result."


async def try_platform(app: App, name: str) -> str:
    adapter = start_adapter(app, name)
    try:
        await asyncio.wait_for(adapter.connect(), 20)
    except (PlatformError, TimeoutError) as error:
        raise SetupError(
            f"It cannot be reached ({error}). Check the network, or set HTTPS_PROXY."
        ) from None
    return "\n     ".join(await adapter.diagnose())


async def _tool(app: App, name: str) -> str:
    if name not in _TRIALS:
        return "Loaded; not run."
    arguments, remedy = _TRIALS[name]
    app.agent.cache.is_bypassed = True
    try:
        result = await app.agent.toolbox.run(
            app.agent.toolbox.tools[name], await local.tool_context(app), dict(arguments)
        )
    except ToolError as error:
        raise SetupError(f"{error} {remedy}") from None
    return one_line(result.text, 70)
