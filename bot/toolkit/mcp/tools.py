"""A server's tools and their results, as Errand's own."""

import base64
import hashlib
import json
import mimetypes
import re
from collections.abc import Awaitable, Callable
from fnmatch import fnmatchcase
from functools import partial
from typing import TYPE_CHECKING, Any

from bot.messages import File
from bot.support.text import fold
from bot.toolkit.mcp.config import ServerConfig
from bot.toolkit.tool import Result, Tool

if TYPE_CHECKING:
    from mcp import types


def choose(server: str, config: ServerConfig, listed: list["types.Tool"]) -> list["types.Tool"]:
    """Those that the operator wants, in an order that does not depend on the server's."""
    return [
        tool
        for name, tool in sorted({tool.name: tool for tool in listed}.items())
        if _is_named(server, name, config.enabled_tools or ["*"])
        and not _is_named(server, name, config.disabled_tools)
    ]


def misnamed(server: str, config: ServerConfig, listed: list["types.Tool"]) -> list[str]:
    """A warning for each name in the file that fits no tool."""
    lists = {
        "enabledTools": config.enabled_tools,
        "disabledTools": config.disabled_tools,
        "autoApprove": config.auto_approve,
    }
    return [
        f'"{key}" names {pattern}, but the server has no such tool.'
        for key, patterns in lists.items()
        for pattern in patterns
        if not any(_is_named(server, tool.name, [pattern]) for tool in listed)
    ]


def needs_tasks(tool: "types.Tool") -> bool:
    return bool(tool.execution and tool.execution.task_support == "required")


def adopt(
    server: str,
    config: ServerConfig,
    tool: "types.Tool",
    call: Callable[..., Awaitable[Result]],
    instructions: str,
) -> Tool:
    parameters: dict[str, Any] = {"properties": {}} | tool.input_schema
    parameters.pop("$schema", None)
    hints = tool.annotations
    return Tool(
        _full_name(server, tool.name),
        (tool.description or tool.name)[:1024],
        parameters,
        partial(call, tool.name),
        label=tool.title or (hints and hints.title) or tool.name,
        side_effects=not (hints and hints.read_only_hint),
        open_world=not (hints and hints.open_world_hint is False),
        # A program on this machine can do whatever the bot's own account can.
        admin_only=bool(config.command) if config.admin_only is None else config.admin_only,
        untrusted=True,
        pre_approved=_is_named(server, tool.name, config.auto_approve),
        instructions=instructions and f"About the tools of {server}: {instructions}",
    )


def _full_name(server: str, tool: str) -> str:
    written = f"{server}_{tool}"
    name = re.sub(r"[^A-Za-z0-9_-]", "_", written)
    if name != written or len(name) > 64:
        return f"{name[-57:]}_{hashlib.sha256(written.encode()).hexdigest()[:6]}"
    return name


def _is_named(server: str, tool: str, patterns: list[str]) -> bool:
    """A pattern fits the server's name for a tool. Errand's name counts only in full, or else
    `git_*` would fit every tool of a server called git."""
    own, full = fold(tool), fold(_full_name(server, tool))
    return any(one == full or fnmatchcase(own, one) for one in map(fold, patterns))


def as_result(outcome: "types.CallToolResult") -> Result:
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
