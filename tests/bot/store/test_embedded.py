import asyncio
import shutil

import psutil
import pytest

from bot.store.connection import Store
from bot.store.embedded import EmbeddedRedis


def servers_in(folder):
    found = psutil.process_iter(["name", "cwd", "status"])
    return [
        p for p in found if p.info["cwd"] == str(folder / "redis") and p.info["status"] != "zombie"
    ]


@pytest.mark.parametrize("program", ["installed", "bundled"])
async def test_the_embedded_server_is_shared_revived_and_stopped_by_the_last(
    tmp_path, monkeypatch, program
):
    if program == "bundled":
        monkeypatch.setenv("PATH", str(tmp_path))
    folder = tmp_path / ("long name " * 12).strip()
    first, second = EmbeddedRedis(folder), EmbeddedRedis(folder)
    await asyncio.gather(first.start(), second.start())
    store = Store(second.url, second.revive)
    await store.call("SET", "word", "plum")
    (server,) = servers_in(folder)
    assert not server.net_connections("inet")
    assert folder.stat().st_mode & 0o777 == 0o700
    server.kill()
    assert await store.call("GET", "word") == "plum"
    await first.stop()
    assert servers_in(folder)
    await store.close()
    await second.stop()
    assert not servers_in(folder)


async def test_a_copy_of_the_data_folder_is_a_backup(world):
    await world.command("chat", stdin="plum\n", REDIS_URL=None)
    assert not servers_in(world.folder / "data")
    shutil.copytree(world.folder / "data", world.folder / "restored")
    await world.command(
        "chat", stdin="hi\n", REDIS_URL=None, ERRAND_DATA_DIR=world.folder / "restored"
    )
    assert "Re: plum" in world.model.last
