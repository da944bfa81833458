"""Each server has a task that keeps its connection up and its tools on offer."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib import import_module
from textwrap import indent
from typing import TYPE_CHECKING, Any

import aiohttp

from bot.support.deadline import clock_paused
from bot.support.i18n import N_, _
from bot.support.logs import redact
from bot.support.text import shorten, well_formed
from bot.toolkit.context import ToolContext
from bot.toolkit.mcp.config import ServerConfig
from bot.toolkit.mcp.connection import Connection
from bot.toolkit.mcp.tools import adopt, as_result, choose, misnamed, needs_tasks
from bot.toolkit.tool import Result, ToolError
from bot.toolkit.toolbox import Toolbox

if TYPE_CHECKING:
    from mcp import Client, types

REFRESH_SECONDS = 30
MAX_TOOLS = 100  # For each server. OpenAI takes 128 in all.
MAX_PAGES = 500
MAX_INSTRUCTION_CHARS = 2000

_TOO_MANY = N_(
    "The MCP server {server} has {count} tools, and only {limit} are offered. Choose with "
    '"enabledTools" or "disabledTools" in its entry. Left out: {names}'
)

log = logging.getLogger(__name__)


class McpServer:
    def __init__(
        self,
        name: str,
        config: ServerConfig,
        toolbox: Toolbox,
        http: aiohttp.ClientSession,
        alert: Callable[..., Awaitable[None]] | None = None,
    ) -> None:
        self.name, self._config, self._toolbox, self._http = name, config, toolbox, http
        self._alert = alert
        self.tried = asyncio.Event()
        """Set once the first connection has worked or failed."""
        self.warnings: list[str] = []
        """For the operator: what has no effect, and what is left out."""
        self._cause, self._output = "it has not answered yet", ""
        self._connection = Connection(config, http)
        self._client: Client | None = None
        self._is_suspect = asyncio.Event()
        self._timed_calls = 0
        self._warn(*config.warnings)

    @property
    def problem(self) -> str:
        """Empty while it works. It quotes the program, so it is not for the log or a chat."""
        output = self._output if self.tried.is_set() else str(self._connection.output)
        if self._cause and output:
            return f"{self._cause}. Its output ends:\n{indent(output, '    ')}"
        return self._cause

    async def run(self) -> None:
        await asyncio.to_thread(import_module, "mcp")  # It takes a second, and start-up goes on.
        pause = 1.0
        while True:
            try:
                async with self._connection.open() as client:
                    while True:
                        await self._refresh(client)
                        pause = 1.0
                        await self._until_due()
            except Exception as error:
                # Its tools stay on offer, so that prompts stay the same; calls say that it is down.
                self._client = None
                await self._connection.output.finish()
                if self._cause != (cause := self._connection.explain(error)):
                    log.warning(
                        "An MCP server is down", extra={"server": self.name, "cause": cause}
                    )
                self._cause, self._output = cause, str(self._connection.output)
            self.tried.set()
            await asyncio.sleep(pause)
            pause = min(pause * 2, 15)
            self._connection = Connection(self._config, self._http)

    async def _until_due(self) -> None:
        """A server that is busy with a long call may answer nothing else, so it is left alone."""
        self._is_suspect.clear()
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(REFRESH_SECONDS):
                    await self._is_suspect.wait()
            if self._is_suspect.is_set() or not self._timed_calls:
                return

    async def _refresh(self, client: "Client") -> None:
        async with asyncio.timeout(REFRESH_SECONDS):
            listed = await self._list(client)
        chosen = choose(self.name, self._config, listed)
        self._warn(*misnamed(self.name, self._config, listed))
        if unusable := ", ".join(tool.name for tool in chosen if needs_tasks(tool)):
            self._warn(f"These tools are left out, as they run only as MCP tasks: {unusable}.")
            chosen = [tool for tool in chosen if not needs_tasks(tool)]
        instructions = redact(well_formed(client.instructions or "")).strip()
        if len(instructions) > MAX_INSTRUCTION_CHARS:
            self._warn(f"Its instructions are cut at {MAX_INSTRUCTION_CHARS} characters.")
        self._offer(chosen[:MAX_TOOLS], shorten(instructions, MAX_INSTRUCTION_CHARS))
        self._client, self._cause = client, ""
        self.tried.set()
        if len(chosen) > MAX_TOOLS:
            await self._report_surplus([tool.name for tool in chosen[MAX_TOOLS:]])

    async def _list(self, client: "Client") -> list["types.Tool"]:
        listed: list[types.Tool] = []
        cursor = None
        for _page in range(MAX_PAGES):
            page = await client.list_tools(cursor=cursor)
            listed += page.tools
            if not (cursor := page.next_cursor):
                break
        else:
            self._warn(f"Only the first {MAX_PAGES} pages of its list of tools were read.")
        if not listed:
            self._warn("It has no tools. Errand uses no prompts or resources.")
        return listed

    def _offer(self, chosen: list["types.Tool"], instructions: str) -> None:
        tools = [adopt(self.name, self._config, tool, self._call, instructions) for tool in chosen]
        self._toolbox.supply(self.name, tools)
        offered = self._toolbox.tools
        taken = [t.name for t in tools if t.name in offered and offered[t.name].run is not t.run]
        if taken:
            self._warn(f"Other tools have these names, so rename the server: {', '.join(taken)}.")

    async def _report_surplus(self, left_out: list[str]) -> None:
        values = {"server": self.name, "count": MAX_TOOLS + len(left_out), "limit": MAX_TOOLS}
        names = ", ".join(left_out)
        self._warn(_TOO_MANY.format(names=shorten(names, 10_000), **values))
        if self._alert:
            try:
                await self._alert(
                    f"mcp-tools:{self.name}", _TOO_MANY, names=shorten(names, 1000), **values
                )
            except Exception:  # The store's trouble is no reason to drop the connection.
                log.exception("Admins were not told of tools left out")

    def _warn(self, *warnings: str) -> None:
        for warning in map(redact, warnings):
            if warning not in self.warnings:
                self.warnings.append(warning)
                log.warning("%s", warning, extra={"server": self.name})

    async def _call(self, name: str, context: ToolContext, arguments: dict[str, Any]) -> Result:
        if not self._client:
            raise ToolError(f"The server {self.name} is down. Try again later.")
        call, seconds = self._client.call_tool(name, arguments), self._config.timeout
        try:
            outcome = await (self._within(seconds, call) if seconds else call)
        except Exception as error:
            self._is_suspect.set()
            if isinstance(error, ToolError):
                raise
            raise ToolError(f"The server {self.name} failed: {error}") from None
        result = as_result(outcome)
        if outcome.is_error:
            raise ToolError(result.text)
        return result

    async def _within(
        self, seconds: float, call: Awaitable["types.CallToolResult"]
    ) -> "types.CallToolResult":
        """The server's own limit takes the place of the one for all tools."""
        self._timed_calls += 1
        try:
            with clock_paused():
                async with asyncio.timeout(seconds):
                    return await call
        except TimeoutError:
            late = _("It took longer than {seconds:g} seconds and was stopped.", seconds=seconds)
            raise ToolError(f"{late} {_('Whether it took effect is unknown.')}") from None
        finally:
            self._timed_calls -= 1
