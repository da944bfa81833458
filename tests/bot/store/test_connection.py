import subprocess

import pytest

from bot.store.embedded import find_server
from bot.support.settings import SetupError
from tests.fakes.web import free_port


async def test_a_newer_format_is_refused(store):
    await store.redis.set("errand:format", 99)
    with pytest.raises(SetupError, match="format version 99"):
        await store.open()


async def test_sentinel(world, redis_server):
    port = free_port()
    (config := world.folder / "sentinel.conf").write_text(
        f"port {port}\nbind 127.0.0.1\nsentinel monitor main 127.0.0.1 {redis_server.port} 1\n"
    )
    command = [find_server()[1], config, "--sentinel"]
    world.processes.append(subprocess.Popen(command, cwd=world.folder, start_new_session=True))
    await world.start(REDIS_URL=f"redis+sentinel://127.0.0.1:{port}/main/0")
    assert (await world.ask("hi")).text == "Re: hi"
