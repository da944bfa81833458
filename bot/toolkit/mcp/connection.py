"""Reaches a server by whichever transport it speaks, and says plainly why it could not."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import aiohttp
import httpx2
from pydantic import ValidationError

from bot.support.logs import redact
from bot.support.text import one_line
from bot.support.transport import http_client
from bot.toolkit.mcp.config import ServerConfig
from bot.toolkit.mcp.program import Output, environment

if TYPE_CHECKING:
    from mcp import Client

# `npx` and `uvx` may have to download the server first. An SSE server greets at once.
CONNECT_SECONDS = {"stdio": 120, "http": 60, "sse": 10}
_INSTALL = {"npx": "Node.js", "node": "Node.js", "uvx": "uv", "uv": "uv", "docker": "Docker"}


class Connection:
    """One try at a server, and the session that follows from it."""

    def __init__(self, config: ServerConfig, http: aiohttp.ClientSession) -> None:
        self._config, self._http = config, http
        self.output = Output()
        self._refusals: list[httpx2.Response] = []
        self._was_open = False

    @asynccontextmanager
    async def open(self) -> AsyncIterator["Client"]:
        errors = []
        for transport, mode in self._ways():
            try:
                async with AsyncExitStack() as stack:
                    async with asyncio.timeout(CONNECT_SECONDS[transport]):
                        client = self._client(transport, mode, stack)
                        await stack.enter_async_context(client)
                    self._was_open = True
                    yield client
                    return
            except Exception as error:
                if self._was_open:
                    raise
                errors.append(cause := _innermost(error))
                if transport == "stdio" and not _is_answer(cause):
                    break
        raise errors[0]

    def explain(self, error: BaseException) -> str:
        """Holds nothing that the program printed, so it may be logged."""
        error = _innermost(error)
        cause = self._url_fault(error) if self._config.url else self._program_fault(error)
        if not cause and isinstance(error, TimeoutError):
            cause = "it did not answer in time"
        return one_line(redact(cause or f"{type(error).__name__}: {error}"), 300)

    def _ways(self) -> list[tuple[str, str]]:
        """Files often have the wrong type or none, so it only decides which is tried first."""
        config = self._config
        if config.command:
            # The probe for the newest protocol crashes programs made with early SDKs.
            return [("stdio", "legacy"), ("stdio", "auto")]
        ways = [("http", "auto"), ("sse", "legacy")]
        is_sse = urlsplit(config.url).path.rstrip("/").endswith("/sse")
        return ways[::-1] if config.type == "sse" or is_sse else ways

    def _client(self, transport: str, mode: str, stack: AsyncExitStack) -> "Client":
        from mcp import Client, StdioServerParameters
        from mcp.client.sse import sse_client
        from mcp.client.stdio import stdio_client
        from mcp.client.streamable_http import streamable_http_client

        config = self._config
        streams: Any
        if transport == "stdio":
            program = StdioServerParameters(
                command=config.command,
                args=config.args,
                env=environment(config.env),
                cwd=config.cwd or None,
            )
            streams = stdio_client(program, errlog=stack.enter_context(self.output.pipe()))
        else:
            hooks = {"response": [self._note_refusal]}
            http = http_client(self._http, headers=config.headers, timeout=None, event_hooks=hooks)
            if transport == "sse":
                streams = sse_client(config.url, httpx_client_factory=lambda *_, **__: http)
            else:
                streams = streamable_http_client(config.url, http_client=http)
        return Client(streams, mode=mode, cache=None, message_handler=self._note_stray_line)

    async def _note_refusal(self, response: httpx2.Response) -> None:
        """The SDK's errors leave the status out."""
        if not self._was_open and not response.is_success:
            self._refusals.append(response)

    async def _note_stray_line(self, message: object) -> None:
        """Some programs complain on standard output, where the SDK expects only MCP."""
        if self._config.command and isinstance(message, ValidationError):
            line = message.errors()[0]["input"]
            if isinstance(line, str):
                self.output.add(f"{line}\n".encode(errors="replace"))

    def _program_fault(self, error: BaseException) -> str:
        from mcp.shared.exceptions import ConnectionClosedError

        command, folder = self._config.command, self._config.cwd
        if isinstance(error, OSError) and folder and not Path(folder).is_dir():
            return f'"cwd" names {folder}, which is no folder'
        if isinstance(error, FileNotFoundError):
            if "://" in command:
                return '"command" holds an address, which belongs in "url"'
            remedy = f"Install {_INSTALL.get(command, 'it')}, or give its full path"
            return f"the program {command} was not found. {remedy}"
        if isinstance(error, OSError) and error.strerror:
            return f"the program {command} cannot be run: {error.strerror}"
        return "the program ended" if isinstance(error, ConnectionClosedError) else ""

    def _url_fault(self, error: BaseException) -> str:
        if not self._config.url.lower().startswith(("http://", "https://")):
            return '"url" must start with http:// or https://. No other transport is supported'
        for link in (error, error.__cause__):
            if isinstance(link, httpx2.TransportError) and not isinstance(link, httpx2.SSEError):
                return f"it cannot be reached: {link}"
        if self._was_open:
            return ""
        statuses = sorted({response.status_code for response in self._refusals})
        shown = f" (HTTP {', '.join(map(str, statuses))})" if statuses else ""
        if denied := {401, 403}.intersection(statuses):
            return (
                f'it refused access (HTTP {min(denied)}). Give a valid key in "headers"; '
                "signing in through a browser is not supported"
            )
        if any(status == 429 or status >= 500 for status in statuses):
            return f"it is failing or busy{shown}"
        if isinstance(error, TimeoutError):
            return ""
        if self._refusals and (moved := self._refusals[-1].headers.get("location")):
            return f"it redirects to {moved.partition('?')[0]}"
        return (
            f"it speaks neither streamable HTTP nor SSE at this URL{shown}. "
            "The path usually ends in /mcp or /sse"
        )


def _innermost(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _is_answer(error: BaseException) -> bool:
    from mcp.shared.exceptions import ConnectionClosedError, MCPError

    return isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError)
