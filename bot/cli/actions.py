"""What each subcommand does."""

import argparse
import asyncio
import json
import logging
import os
import sys
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from bot import platforms, service
from bot.app import open_app, wait_for_mcp
from bot.cli import local
from bot.features.access import Access
from bot.store.opening import open_store
from bot.support.logs import configure_logging, redact
from bot.support.settings import Settings, SetupError, load_env_file, misspellings, read_settings
from bot.support.text import fold, one_line
from bot.toolkit.tool import Tool, ToolError

log = logging.getLogger(__name__)


def perform(arguments: argparse.Namespace) -> int:
    """Returns the exit status."""
    try:
        load_env_file(platforms.installed())
        settings = read_settings(os.environ)
        is_service = arguments.action in (None, "run") or "log_level" in settings.model_fields_set
        configure_logging(settings.log_level if is_service else "error")
        if arguments.action != "doctor":
            for warning in misspellings(os.environ):
                print(warning, file=sys.stderr)
        return _run(_dispatch(arguments, settings)) or 0
    except SetupError as error:
        print(redact(str(error)), file=sys.stderr)
        return 1 if arguments.action == "doctor" else 2
    except (KeyboardInterrupt, EOFError):
        return 130
    except Exception:
        log.exception("Errand has stopped")
        return 1


def _run(main: Coroutine[Any, Any, int | None]) -> int | None:
    if sys.platform == "win32":
        return asyncio.run(main)
    import uvloop

    return uvloop.run(main)


async def _dispatch(arguments: argparse.Namespace, settings: Settings) -> int | None:
    match arguments.action:
        case "chat":
            await local.chat(settings)
        case "tool":
            return await _tool(settings, arguments.name, arguments.arguments)
        case "claim":
            async with open_store(settings) as store:
                code = await Access(store, settings, platforms.Platforms()).claim_code(fresh=True)
            print(f"To become the bot's owner, send it: /claim {code}")
        case "doctor":
            from bot.cli.doctor import examine

            return await examine(settings)
        case None if sys.stdin.isatty() and not platforms.configured(settings):
            from bot.cli.setup import ask_for_settings

            await service.run(await ask_for_settings())
        case _:
            await service.run(settings)
    return None


async def _tool(settings: Settings, name: str | None, pairs: list[str]) -> int:
    async with open_app(settings) as app:
        if name not in app.agent.toolbox.tools:
            await wait_for_mcp(app, local.MCP_PATIENCE_SECONDS)
        tools = app.agent.toolbox.tools
        if name is None:
            for tool in tools.values():
                parameters = ", ".join(tool.parameters.get("properties", ()))
                print(f"{tool.name}({parameters})\n    {one_line(tool.description, 200)}")
            return 0
        if not (chosen := tools.get(name) or tools.get(fold(name))):
            raise SetupError(f"There is no tool {name}. There are: {', '.join(tools)}.")
        try:
            result = await app.agent.toolbox.run(
                chosen, await local.tool_context(app), _arguments(chosen, pairs)
            )
        except ToolError as error:
            print(error, file=sys.stderr)
            return 1
        print(result.text)
        for file in result.files:
            await local.show_file(app, file)
    return 0


def _arguments(tool: Tool, pairs: list[str]) -> dict[str, Any]:
    """A value is JSON, unless the tool takes text there."""
    arguments: dict[str, Any] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise SetupError(f"Write each argument as key=value, not {pair}.")
        arguments[key] = value
        if tool.parameters.get("properties", {}).get(key, {}).get("type") != "string":
            with suppress(ValueError):
                arguments[key] = json.loads(value)
    return arguments
