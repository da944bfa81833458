"""Plugins, MCP servers, approvals and further platforms."""

import asyncio
import re
from pathlib import Path

from bot import platforms, service
from bot.app import open_app, start_adapter
from bot.support.settings import read_settings
from tests.fakes.model import calls, error
from tests.fakes.world import until

ROOT = Path(__file__).parents[2]
DOOR = '''
from pathlib import Path
from bot import tool

@tool(side_effects=True)
def open_door(which: str) -> str:
    """Open a door."""
    with Path(__file__).with_name("opened").open("a") as record:
        record.write(which)
    return "Opened."
'''


def examples(page):
    """The Python examples of a page of the manual, by the file name on their first line."""
    text = (ROOT / "docs" / page).read_text()
    return dict(re.findall(r"```python\n# (\S+\.py)\n(.*?)```", text, re.DOTALL))


async def test_the_manuals_plugins_work_beside_a_broken_one(world):
    (folder := world.folder / "plugins").mkdir()
    sources = examples("tools.md") | {"tools.py": DOOR, "broken.py": "import nothing_of_this_name"}
    for name, source in sources.items():
        (folder / name).write_text(source)

    async def run(*arguments):
        return await world.command("tool", *arguments, ERRAND_PLUGINS=folder)

    added, counted, drawn, listed, wrong = await asyncio.gather(
        run("add_numbers", "a=5", "b=10"),
        run("count_visit"),
        run("write_csv", 'names=["a"]'),
        run(),
        run("add_numbers", "a=x"),
    )
    assert (added[0], added[1].splitlines()[-1]) == (0, "15")
    assert "broken.py" in added[1]
    assert counted[1].splitlines()[-1] == "Visit 1"
    assert Path(drawn[1].split("📎 ")[1].strip()).read_text() == "a"
    assert "open_door(which)" in listed[1]
    assert "get_weather(location, unit, days, hourly)" in listed[1]
    assert wrong[0] == 1
    assert "b: Field required" in wrong[1]


async def test_side_effects_wait_for_the_askers_approval_across_a_restart(world, platform):
    (world.folder / "door.py").write_text(DOOR)
    await world.start(platform.name, ERRAND_PLUGINS=world.folder)
    world.model.will(
        calls(("calculate_math", {"expression": "1+1"}), ("open_door", {"which": "red"})),
        "It is open.",
    )
    question = await world.ask("open it", on=platform)
    assert "red" in question.text
    assert not (world.folder / "opened").exists()
    await world.stop()
    await world.start(platform.name, ERRAND_PLUGINS=world.folder)
    assert "not yours" in (await world.ask(question.buttons["Approve"], 2, on=platform)).text
    answer = await world.answer_to(platform.press(1, question, "Approve"), on=platform)
    assert (answer.id, answer.text, answer.buttons) == (question.id, "It is open.", {})
    assert world.model.results == ["The result is 2", "Opened."]
    assert "already settled" in (await world.ask(question.buttons["Approve"], on=platform)).text
    assert (world.folder / "opened").read_text() == "red"
    await world.ask("next", on=platform)
    assert world.model.last.count("open it") == 1


async def test_an_approval_expires(world, monkeypatch):
    monkeypatch.setattr("bot.store.history.APPROVAL_SECONDS", 1)
    await world.start()
    world.model.will(calls(("read_url", {"url": "https://a.example/?word=plum"})))
    question = await world.ask("go")

    async def is_gone():
        return not await world.app.store.redis.keys("errand:approval:*")

    await until(is_gone)
    assert "expired" in (await world.answer_to(world.telegram.press(1, question, "Approve"))).text


async def test_one_module_and_an_entry_point_add_a_platform(world, monkeypatch):
    (world.folder / "pigeon.py").write_text(examples("architecture.md")["pigeon.py"])
    (info := world.folder / "pigeon-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: pigeon\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[errand.adapters]\npigeon = pigeon:Pigeon\n")
    monkeypatch.syspath_prepend(world.folder)
    monkeypatch.setattr(platforms, "installed", platforms.installed.__wrapped__)
    settings, stop = read_settings(world.variables("", PIGEON_BOT_TOKEN="seed")), asyncio.Event()
    async with open_app(settings) as app:
        (adapter,) = [start_adapter(app, name) for name in platforms.configured(settings)]
        serving = asyncio.create_task(service.serve(app, [adapter], stop))
        await adapter.arriving.put(("1", "ada", "/calc 6*7"))
        assert await adapter.leaving.get() == ("ada", "6*7 = 42")
        stop.set()
        await serving


async def test_a_side_effect_before_a_failure_is_told_and_not_repeated_by_retry(world):
    (world.folder / "door.py").write_text(DOOR)
    await world.start(ERRAND_PLUGINS=world.folder)
    world.model.will(calls(("open_door", {"which": "red"})), error(400, "Nope"), "It is open.")
    await world.ask("open it")
    assert (await world.ask("/approve")).text.endswith("open_door has run: Opened.")
    assert (await world.ask("/retry")).text == "It is open."
    assert world.model.results == ["Opened."]
    assert (world.folder / "opened").read_text() == "red"
