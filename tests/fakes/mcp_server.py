"""A real MCP server, written with the SDK. With a port as its argument it speaks HTTP."""

import os
import sys

from mcp.server import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("notes")
READ_ONLY = ToolAnnotations(read_only_hint=True, open_world_hint=False)


@server.tool(annotations=READ_ONLY)
def look_up(key: str) -> str:
    """Look a key up."""
    return f"value of {key}"


@server.tool()
def write(text: str) -> str:
    """Write a note."""
    return f"wrote {text}"


@server.tool(annotations=READ_ONLY)
def crash() -> str:
    """End the server."""
    os._exit(1)


if __name__ == "__main__":
    server.run("streamable-http", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
