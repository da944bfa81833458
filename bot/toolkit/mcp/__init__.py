"""Tools from MCP servers."""

from bot.toolkit.mcp.file import read_servers
from bot.toolkit.mcp.server import McpServer

__all__ = ["McpServer", "read_servers"]
