import asyncio
import json
import re
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web

from bot.support.settings import read_settings
from bot.toolkit.mcp import McpServer, read_servers
from bot.toolkit.tool import ToolError
from bot.toolkit.toolbox import Toolbox
from tests.fakes.model import calls
from tests.fakes.telegram import GROUP
from tests.fakes.web import free_port, serve_routes
from tests.fakes.world import until

ROOT = Path(__file__).parents[3]
MCP_SERVER = ["-P", str(ROOT / "tests/fakes/mcp_server.py")]
NOTES = {"command": sys.executable, "args": MCP_SERVER}


def mcp_config(world, **servers):
    (path := world.folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    return {"ERRAND_MCP_CONFIG": path}


async def test_a_stdio_server_is_for_admins_in_private_and_comes_back_after_a_crash(world):
    config = mcp_config(
        world,
        notes=NOTES,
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
    server = await asyncio.create_subprocess_exec(
        sys.executable, *MCP_SERVER, "streamable-http", str(port)
    )
    try:
        await until(lambda: "notes_look_up" in app.agent.toolbox.tools)
        world.model.will(calls(("notes_look_up", {"key": "plum"})))
        await world.ask("go", 2)
        assert world.model.results == ["value of plum"]
    finally:
        server.kill()
        await server.wait()


def names_in(toolbox):
    return {
        name for name, tool in toolbox.tools.items() if name.startswith("notes_") and tool.untrusted
    }


@asynccontextmanager
async def running(folder, entry, alert=None, name="notes", **variables):
    """A server that has been tried, and its toolbox."""
    (path := folder / "mcp.json").write_text(json.dumps({"mcpServers": {name: entry}}))
    toolbox = Toolbox(read_settings(variables))
    async with aiohttp.ClientSession() as http:
        server = McpServer(name, read_servers(path)[name], toolbox, http, alert)
        task = asyncio.create_task(server.run())
        try:
            await server.tried.wait()
            yield server, toolbox
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)


async def use(toolbox, name, **arguments):
    """No context is needed by a tool that asks nobody."""
    return (await toolbox.run(toolbox.tools[name], None, arguments)).text


def script(code, **entry):
    return {"command": sys.executable, "args": ["-c", code], **entry}


@pytest.mark.parametrize(("transport", "path"), [("sse", "sse"), ("streamable-http", "mcp")])
async def test_a_url_works_whatever_its_type_says(tmp_path, transport, path):
    port = free_port()
    program = await asyncio.create_subprocess_exec(
        sys.executable, *MCP_SERVER, transport, str(port)
    )
    url = f"http://127.0.0.1:{port}/{path}"
    try:
        async with running(tmp_path, {"url": url}) as (server, _):
            await until(lambda: not server.problem)
        # The second spelling hides the ending, which would be a hint.
        for address in (url, url.replace("/sse", "/ss%65")):
            for kind in ("sse", "http", None):
                async with running(tmp_path, {"url": address, "type": kind}) as (_, toolbox):
                    assert await use(toolbox, "notes_look_up", key="a") == "value of a"
    finally:
        program.kill()
        await program.wait()


async def test_who_is_asked_before_a_tool_runs(world):
    trusted = NOTES | {"alwaysAllow": ["write", "fetch"]}
    config = mcp_config(world, notes=NOTES, trusted=trusted)
    app = await world.start(ERRAND_ADMINS="telegram:1", **config)
    await until(lambda: {"notes_write", "trusted_write"} <= app.agent.toolbox.tools.keys())

    async def asks(*steps):
        await world.ask("/new")
        world.model.will(*map(calls, steps))
        answer = await world.ask("go")
        if has_asked := "Approve" in answer.buttons:
            await world.answer_to(world.telegram.press(1, answer, "Approve"))
        assert world.model.results[-1].endswith("plum")
        return has_asked

    taint = ("notes_look_up", {"key": "fig"})
    assert await asks(("notes_write", {"text": "plum"}))
    assert not await asks(taint, ("trusted_write", {"text": "plum"}))
    assert not await asks(("notes_fetch", {"url": "plum"}))
    assert await asks(taint, ("notes_fetch", {"url": "plum"}))
    assert not await asks(taint, ("trusted_fetch", {"url": "plum"}))
    assert not await asks(taint, ("notes_look_up", {"key": "plum"}))


async def test_a_program_inherits_the_proxy_and_certificates_but_no_keys(tmp_path, monkeypatch):
    monkeypatch.delenv("no_proxy", raising=False)
    given = {
        "HTTPS_PROXY": "http://127.0.0.1:1",
        "NO_PROXY": "wiki",
        "NODE_EXTRA_CA_CERTS": "/ca.pem",
        "http_proxy": "http://127.0.0.1:2",
        "OPENAI_API_KEY": "k",
    }
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    async with running(tmp_path, NOTES | {"env": {"HTTP_PROXY": ""}}) as (_, toolbox):
        seen = await use(toolbox, "notes_variables", names=list(given))
    assert seen == "http://127.0.0.1:1 wiki,localhost,127.0.0.1,::1 /ca.pem unset unset"


async def test_what_is_left_out_is_said_once(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("bot.toolkit.mcp.server.REFRESH_SECONDS", 1)
    alerts = []

    async def alert(topic, words, **values):
        alerts.append(words.format(**values))

    env = {"MORE_TOOLS": 97, "INSTRUCTIONS": "Look first. " * 500}
    entry = NOTES | {"env": env, "disabledTools": ["notes_crash", "wrte"], "colour": "red"}
    async with running(tmp_path, entry, alert) as (server, toolbox):
        await until(lambda: len(alerts) > 1)
    assert len(names_in(toolbox)) == 100
    assert "notes_crash" not in toolbox.tools
    assert re.fullmatch(
        r"About the tools of notes: Look first.{1990}", toolbox.tools["notes_write"].instructions
    )
    assert alerts[0].endswith('"disabledTools" in its entry. Left out: z095, z096')
    for words, warning in zip(["colour", "wrte", "cut", "z095"], server.warnings, strict=True):
        assert words in warning
        assert caplog.messages.count(warning) == 1


async def test_tools_are_chosen_by_pattern_and_a_taken_name_is_said(tmp_path):
    (tmp_path / "mine.py").write_text(
        'from bot import tool\n@tool\ndef notes_write():\n    """Mine."""'
    )
    entry = NOTES | {"includeTools": ["W*", "look_up"], "excludeTools": ["work"]}
    async with running(tmp_path, entry, ERRAND_PLUGINS=str(tmp_path)) as (server, toolbox):
        assert names_in(toolbox) == {"notes_look_up"}
        assert "rename the server: notes_write" in server.warnings[0]


async def test_a_servers_timeout_replaces_the_general_one(tmp_path):
    entry = NOTES | {"timeout": 2}
    async with running(tmp_path, entry, ERRAND_TOOL_SECONDS="0.1") as (_, toolbox):
        assert await use(toolbox, "notes_work", seconds=0.3) == "worked"
        with pytest.raises(ToolError, match="longer than 2 seconds"):
            await use(toolbox, "notes_work", seconds=3)


@pytest.mark.parametrize("stream", ["stderr", "stdout"])
async def test_a_failing_programs_output_is_for_the_doctor_alone(tmp_path, caplog, stream):
    words = "'x' * 50000, 'bad key', os.environ['KEY']"
    code = f"import os, sys; input(); print({words}, file=sys.{stream})"
    async with running(tmp_path, script(code, env={"KEY": "sk-mcp-12345"})) as (server, _):
        assert server.problem.startswith("the program ended")
        assert server.problem.endswith("bad key [secret]")
        assert len(server.problem) < 1600
    logged = [str(vars(record)) for record in caplog.records if record.name.startswith("bot")]
    assert logged
    assert "bad key" not in "".join(logged)


@pytest.mark.parametrize("refused", ["server/discover", "initialize"])
async def test_programs_that_know_only_the_oldest_or_the_newest_greeting_work(tmp_path, refused):
    code = f"""
import json, sys
for line in sys.stdin:
    if "id" not in (ask := json.loads(line)):
        continue
    result = {{
        "protocolVersion": "2024-11-05", "supportedVersions": ["2026-07-28"], "capabilities": {{}},
        "serverInfo": {{"name": "a", "version": "1"}}, "resultType": "complete", "ttlMs": 0,
        "cacheScope": "private", "tools": [{{"name": "a", "inputSchema": {{"type": "object"}}}}],
    }}
    reply = {{"result": result}}
    if ask["method"] == {refused!r}:
        assert ask["method"] == "initialize"
        reply = {{"error": {{"code": -32601, "message": "no"}}}}
    print(json.dumps({{"jsonrpc": "2.0", "id": ask["id"]}} | reply), flush=True)
"""
    async with running(tmp_path, script(code)) as (server, toolbox):
        assert (server.problem, names_in(toolbox)) == ("", {"notes_a"})


async def test_common_faults_have_plain_causes(tmp_path):
    async def refuse(request):
        return web.Response(status=int(request.match_info["status"]), text="<html>")

    runner, url = await serve_routes([web.route("*", "/{status}", refuse)])
    for entry, cause in [
        ({"command": "no-such-program -y"}, "no-such-program was not found"),
        ({"command": str(tmp_path)}, "Permission denied"),
        (NOTES | {"cwd": "/no/such"}, "no folder"),
        ({"url": f"{url}/401"}, "refused access (HTTP 401)"),
        ({"url": f"{url}/401", "type": "sse"}, "refused access (HTTP 401)"),
        ({"url": f"{url}/404"}, "neither streamable HTTP nor SSE at this URL (HTTP 404)"),
        ({"url": f"{url}/200"}, "neither"),
        ({"url": f"{url}/502"}, "failing or busy (HTTP 502)"),
        ({"url": url.replace("http", "ws")}, "must start with http"),
        ({"url": f"http://127.0.0.1:{free_port()}"}, "cannot be reached"),
    ]:
        async with running(tmp_path, entry) as (server, _):
            assert cause in server.problem
    await runner.cleanup()


async def test_instructions_reach_only_those_who_are_offered_the_tools(world):
    config = mcp_config(world, notes=NOTES | {"env": {"INSTRUCTIONS": "Look first."}})
    app = await world.start(ERRAND_ADMINS="telegram:1", **config)
    await until(lambda: "notes_write" in app.agent.toolbox.tools)
    await world.ask("hi")
    assert world.model.last.count("Look first.") == 1
    await world.ask("hi", 2)
    assert "Look first." not in world.model.last
