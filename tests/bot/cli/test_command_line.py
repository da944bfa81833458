import asyncio
import os
import pty
import subprocess

from dotenv import dotenv_values

from tests.fakes import discord, telegram
from tests.fakes.model import calls, error, results_in
from tests.fakes.web import free_port
from tests.fakes.world import API_KEY, ERRAND, until


def calls_the_trial_tool(body):
    return "Marigold." if results_in(body) else calls(("get_password", {"door": "red"}))


async def test_chat_shows_tools_prints_no_control_codes_and_ends_on_a_farewell(world):
    world.model.will(calls(("calculate_math", {"expression": "2+3"})), "**Five**\x1b[2J&#27;c.")
    status, output = await world.command("chat", stdin="sum\r\n\n/calc 2*3\n再见！\nlate\n")
    assert (status, output) == (0, "→ Sum: 2+3\nFive[2Jc.\n\n→ Sum: 2*3\n2*3 = 6\n\n")


async def test_a_missing_or_wrong_setting_is_named(world):
    outcomes = await asyncio.gather(
        world.command("run", ERRAND_ALOWED="*"),
        world.command("run", TELEGRAM_BOT_TOKEN="1:wrong-token-secret"),
        world.command("run", platforms="telegram", ERRAND_TIMEZONE="Mars"),
        world.command("run", platforms="telegram", ERRAND_ADMINS="telegram:ada"),
    )
    assert [status for status, _ in outcomes] == [2, 2, 2, 2]
    missing, wrong, zone, admin = (output for _, output in outcomes)
    assert "Set TELEGRAM_BOT_TOKEN" in missing
    assert "Did you mean ERRAND_ALLOWED?" in missing
    assert "TELEGRAM_BOT_TOKEN: Telegram refused it" in wrong
    assert "wrong-token-secret" not in wrong
    assert zone.startswith("ERRAND_TIMEZONE: not a time zone")
    assert admin.startswith("ERRAND_ADMINS: 'ada' is not an id on telegram")


async def test_an_env_file_saved_by_notepad_works(world):
    (world.folder / ".env").write_bytes(
        '\ufeffopenai_model = "from-file" \r\n# note\r\nERRAND_LANGUAGE=\r\n'.encode()
    )
    await world.command("chat", stdin="hi\n", OPENAI_MODEL=None)
    assert world.model.requests[0]["model"] == "from-file"


async def test_logs_hold_no_secret_and_no_message_at_any_level(world):
    (world.folder / "odd.py").write_text(
        'from bot import tool\n@tool\ndef boom(x: str):\n    "B."\n    raise KeyError(x)\n'
    )
    bot = world.spawn(
        platforms="telegram discord", ERRAND_LOG_LEVEL="Debug", ERRAND_PLUGINS=world.folder
    )
    world.model.will(calls(("boom", {"x": "plum"})), error(401, f"Bad key {API_KEY} for plum"))
    await world.ask("plum")
    await world.discord.listening.wait()
    await world.ask("plum", on=world.discord)
    bot.terminate()
    await until(lambda: bot.poll() == 0)
    log = world.log()
    assert 'msg="A tool failed" turn=' in log
    assert not [word for word in ("plum", API_KEY, telegram.TOKEN, discord.TOKEN) if word in log]


async def test_doctor(world):
    world.model.script = calls_the_trial_tool
    status, output = await world.command("doctor", platforms="telegram discord", REDIS_URL=None)
    assert status == 0, output
    assert "Privacy mode is on" in output
    world.model.script = lambda body: "I have no tools."
    world.services.status["searxng"] = 403
    status, output = await world.command("doctor", DISCORD_BOT_TOKEN="not-the-right-one")
    failed = [line.split(":")[0] for line in output.splitlines() if line.startswith("FAIL")]
    assert (status, failed) == (
        1,
        ["FAIL Redis", "FAIL Model main", "FAIL Discord", "FAIL Tool web_search"],
    )
    assert "appendonly yes" in output


async def test_the_first_run_asks_checks_saves_and_starts(world):
    world.model.script = calls_the_trial_tool
    unset = dict.fromkeys(("OPENAI_MODEL", "OPENAI_BASE_URL", "OPENAI_API_KEY", "ERRAND_ALLOWED"))
    variables = world.variables("", **unset, TERM="dumb", ERRAND_HTTP_PORT=free_port())
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = subprocess.Popen(
        [ERRAND], env=variables, cwd=world.folder, start_new_session=True, **streams
    )
    world.processes.append(process)
    screen = bytearray()
    asyncio.get_running_loop().add_reader(ours, lambda: screen.extend(os.read(ours, 4096)))
    for prompt, typed in [
        ("Token:", "1:wrong"),
        ("Token:", telegram.TOKEN),
        ("for none:", f"{world.url}/v1"),
        ("needs none", API_KEY),
        ("number or name:", "1"),
    ]:
        await until(lambda prompt=prompt: prompt.encode() in screen.rpartition(b"\n")[2])
        os.write(ours, f"{typed}\r".encode())
        screen.clear()
        await until(lambda: b"\n" in screen)
    await until(lambda: b"https://t.me/errand_bot?start=" in screen)
    asyncio.get_running_loop().remove_reader(ours)
    saved = dotenv_values(world.folder / ".env")
    assert (saved["OPENAI_MODEL"], saved["TELEGRAM_BOT_TOKEN"]) == ("large", telegram.TOKEN)
    assert (world.folder / ".env").stat().st_mode & 0o777 == 0o600
