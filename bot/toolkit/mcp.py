"""Tools from MCP servers. Each server has a task that keeps its connection up."""

import asyncio
import base64
import hashlib
import json
import logging
import mimetypes
import os
import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import aiohttp
from pydantic import BaseModel, Field, ValidationError, model_validator

from bot.messages import File
from bot.support.logs import keep_password_secret, keep_secret
from bot.support.settings import SetupError, describe, expand_variables
from bot.support.transport import http_client
from bot.toolkit.context import ToolContext
from bot.toolkit.tool import Result, Tool, ToolError
from bot.toolkit.toolbox import Toolbox

if TYPE_CHECKING:
    from mcp import Client, types

CONNECT_SECONDS = 120  # `npx` and `uvx` may have to download the server first.
REFRESH_SECONDS = 30
MAX_TOOLS = 100  # For each server. OpenAI takes 128 in all.

log = logging.getLogger(__name__)


class ServerConfig(BaseModel, coerce_numbers_to_str=True):
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str | None = None
    url: str = ""
    headers: dict[str, str] = {}
    disabled: bool = False
    admin_only: bool | None = Field(None, alias="adminOnly")
    disabled_tools: list[str] = Field([], alias="disabledTools")
    auto_approve: list[str] = Field([], alias="autoApprove")

    @model_validator(mode="after")
    def _has_one_transport(self) -> "ServerConfig":
        if bool(self.command) == bool(self.url):
            raise ValueError('needs either "command" or "url"')
        return self


class _ConfigFile(BaseModel):
    servers: dict[str, ServerConfig] = Field(alias="mcpServers")


def read_servers(path: Path) -> dict[str, ServerConfig]:
    try:
        written = expand_variables(json.loads(path.read_bytes()), "ERRAND_MCP_CONFIG")
        servers = _ConfigFile.model_validate(written).servers
    except ValidationError as error:
        raise SetupError(f"ERRAND_MCP_CONFIG: {describe(error)}") from None
    except (OSError, ValueError) as error:
        raise SetupError(f"ERRAND_MCP_CONFIG: {error}") from None
    for config in servers.values():
        keep_password_secret(config.url)
        for name, value in (config.env | config.headers).items():
            if re.search("key|token|secret|pass|auth", name, re.IGNORECASE):
                keep_secret(value.removeprefix("Bearer "))
    return {name: config for name, config in servers.items() if not config.disabled}


class McpServer:
    def __init__(
        self, name: str, config: ServerConfig, toolbox: Toolbox, http: aiohttp.ClientSession
    ) -> None:
        self.name, self._config, self._toolbox, self._http = name, config, toolbox, http
        self.tried = asyncio.Event()
        """Set once the first connection has worked or failed."""
        self.problem = "it has not answered yet"
        self._client: Client | None = None
        self._is_suspect = asyncio.Event()

    async def run(self) -> None:
        await asyncio.to_thread(import_module, "mcp")  # It takes a second, and start-up goes on.
        pause = 1.0
        while True:
            try:
                async with self._connected() as client:
                    while True:
                        async with asyncio.timeout(REFRESH_SECONDS):
                            self._toolbox.supply(self.name, await self._list(client))
                        self._client, self.problem, pause = client, "", 1.0
                        self.tried.set()
                        await self._until_suspect()
            except Exception as error:
                while isinstance(error, ExceptionGroup):
                    error = error.exceptions[0]
                if self.problem != (problem := f"{type(error).__name__}: {error}"[:200]):
                    log.warning(
                        "An MCP server is down", extra={"server": self.name, "cause": problem}
                    )
                self.problem = problem
            # Its tools stay on offer, so that prompts stay the same; calls say that it is down.
            self._client = None
            self.tried.set()
            await asyncio.sleep(pause)
            pause = min(pause * 2, 15)

    async def _until_suspect(self) -> None:
        self._is_suspect.clear()
        try:
            async with asyncio.timeout(REFRESH_SECONDS):
                await self._is_suspect.wait()
        except TimeoutError:
            pass

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator["Client"]:
        from mcp import Client, StdioServerParameters
        from mcp.client.stdio import stdio_client
        from mcp.client.streamable_http import streamable_http_client

        config = self._config
        async with AsyncExitStack() as stack:
            if config.url:
                http = http_client(self._http, headers=config.headers, timeout=None)
                transport: Any = streamable_http_client(config.url, http_client=http)
            else:
                program = StdioServerParameters(
                    command=config.command, args=config.args, env=config.env, cwd=config.cwd
                )
                # What a server prints may hold its keys and its users' words.
                silence = stack.enter_context(Path(os.devnull).open("w"))  # noqa: ASYNC230, SIM115
                transport = stdio_client(program, errlog=silence)
            client = Client(transport, read_timeout_seconds=CONNECT_SECONDS, cache=None)
            yield await stack.enter_async_context(client)

    async def _list(self, client: "Client") -> list[Tool]:
        listed: list[types.Tool] = []
        cursor = None
        for _page in range(MAX_TOOLS):
            page = await client.list_tools(cursor=cursor)
            listed += (tool for tool in page.tools if tool.name not in self._config.disabled_tools)
            if not (cursor := page.next_cursor):
                break
        return [self._adopt(tool) for tool in sorted(listed, key=lambda t: t.name)[:MAX_TOOLS]]

    def _adopt(self, tool: "types.Tool") -> Tool:
        written = f"{self.name}_{tool.name}"
        name = re.sub(r"[^A-Za-z0-9_-]", "_", written)
        if name != written or len(name) > 64:
            name = f"{name[-57:]}_{hashlib.sha256(written.encode()).hexdigest()[:6]}"
        parameters: dict[str, Any] = {"properties": {}} | tool.input_schema
        parameters.pop("$schema", None)
        admin_only, hints = self._config.admin_only, tool.annotations
        asks = tool.name not in self._config.auto_approve
        return Tool(
            name,
            (tool.description or tool.name)[:1024],
            parameters,
            partial(self._call, tool.name),
            label=tool.title or tool.name,
            side_effects=asks and not (hints and hints.read_only_hint),
            open_world=asks and not (hints and hints.open_world_hint is False),
            # A program on this machine can do whatever the bot's own account can.
            admin_only=bool(self._config.command) if admin_only is None else admin_only,
            untrusted=True,
        )

    async def _call(self, name: str, context: ToolContext, arguments: dict[str, Any]) -> Result:
        if not self._client:
            raise ToolError(f"The server {self.name} is down. Try again later.")
        try:
            outcome = await self._client.call_tool(name, arguments)
        except Exception as error:
            self._is_suspect.set()
            raise ToolError(f"The server {self.name} failed: {error}") from None
        result = _as_result(outcome)
        if outcome.is_error:
            raise ToolError(result.text)
        return result


def _as_result(outcome: "types.CallToolResult") -> Result:
    texts, files = [], []
    for block in outcome.content:
        part = block.resource if block.type == "resource" else block
        if data := getattr(part, "data", None) or getattr(part, "blob", None):
            ending = mimetypes.guess_extension(getattr(part, "mime_type", None) or "") or ".bin"
            files.append(File(f"result{ending}", base64.b64decode(data)))
            texts.append("[A file is sent to the user with your answer.]")
        else:
            texts.append(str(getattr(part, "text", None) or getattr(part, "uri", "")))
    if not texts and outcome.structured_content is not None:
        texts.append(json.dumps(outcome.structured_content, ensure_ascii=False))
    return Result("\n".join(texts), files=tuple(files))
