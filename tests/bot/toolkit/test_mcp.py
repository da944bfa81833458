import asyncio
import json
import sys
from pathlib import Path

import pytest

from bot.support.settings import SetupError
from bot.toolkit.mcp import read_servers
from tests.fakes.model import calls
from tests.fakes.telegram import GROUP
from tests.fakes.web import free_port
from tests.fakes.world import until

ROOT = Path(__file__).parents[3]
MCP_SERVER = ["-P", str(ROOT / "tests/fakes/mcp_server.py")]


def mcp_config(world, **servers):
    (path := world.folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    return {"ERRAND_MCP_CONFIG": path}


async def test_a_stdio_server_is_for_admins_in_private_and_comes_back_after_a_crash(world):
    config = mcp_config(
        world,
        notes={"command": sys.executable, "args": MCP_SERVER},
        dead={"command": "no-such-program"},
    )
    app = await world.start(
        ERRAND_ADMINS="telegram:1", ERRAND_DISABLED_TOOLS="web_search", **config
    )
    await until(lambda: "notes_write" in app.agent.toolbox.tools)
    listed = (await world.ask("/tools")).text
    assert "notes_write: Write a note. (asks for approval)" in listed
    assert "web_search" not in listed
    assert (
        "notes"
        not in (await world.ask("/tools", 2)).text + (await world.ask("/tools", chat=GROUP)).text
    )
    world.model.will(calls(("notes_look_up", {"key": "plum"})), "Ok.", calls(("notes_crash", {})))
    await world.ask("go", 2)
    assert "no such tool" in world.model.results[0]
    await world.ask("go")
    assert "failed" in world.model.results[0]

    async def works():
        world.model.will(calls(("notes_look_up", {"key": f"plum{len(world.model.requests)}"})))
        await world.ask("go")
        return "value of plum" in world.model.results[0] or await asyncio.sleep(0.3)

    await until(works)


async def test_an_http_server_that_starts_late_is_picked_up(world):
    port = free_port()
    app = await world.start(**mcp_config(world, notes={"url": f"http://127.0.0.1:{port}/mcp"}))
    assert (await world.ask("hi")).text == "Re: hi"
    server = await asyncio.create_subprocess_exec(sys.executable, *MCP_SERVER, str(port))
    try:
        await until(lambda: "notes_look_up" in app.agent.toolbox.tools)
        world.model.will(calls(("notes_look_up", {"key": "plum"})))
        await world.ask("go", 2)
        assert world.model.results == ["value of plum"]
    finally:
        server.kill()
        await server.wait()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "line 1"),
        ("{}", "mcpServers"),
        ('{"mcpServers": {"a": {}}}', "either"),
        ('{"a": "${UNSET_NAME}"}', "UNSET_NAME"),
    ],
)
def test_a_bad_mcp_file_is_explained(tmp_path, text, cause):
    (path := tmp_path / "mcp.json").write_text(text)
    with pytest.raises(SetupError, match=f"ERRAND_MCP_CONFIG.*{cause}"):
        read_servers(path)
