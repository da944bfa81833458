"""A real MCP server, written with the SDK. Given a transport and a port, it speaks HTTP."""

import os
import sys
import time

from mcp.server import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("notes", instructions=os.environ.get("INSTRUCTIONS"))
READ_ONLY = ToolAnnotations(read_only_hint=True, open_world_hint=False)


@server.tool(annotations=READ_ONLY)
def look_up(key: str) -> str:
    """Look a key up."""
    return f"value of {key}"


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def fetch(url: str) -> str:
    """Read a page."""
    return f"page {url}"


@server.tool()
def write(text: str) -> str:
    """Write a note."""
    return f"wrote {text}"


@server.tool(annotations=READ_ONLY)
def variables(names: list[str]) -> str:
    """Read the environment."""
    return " ".join(os.environ.get(name, "unset") for name in names)


@server.tool(annotations=READ_ONLY)
async def work(seconds: float) -> str:
    """Answer nothing else meanwhile."""
    time.sleep(seconds)
    return "worked"


@server.tool(annotations=READ_ONLY)
def crash() -> str:
    """End the server."""
    os._exit(1)


for number in range(int(os.environ.get("MORE_TOOLS", 0))):
    server.add_tool(look_up, name=f"z{number:03}")

if __name__ == "__main__":
    server.run(sys.argv[1], port=int(sys.argv[2])) if sys.argv[1:] else server.run()
