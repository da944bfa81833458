import asyncio

import pytest
from redis.exceptions import DataError

from bot.store.migration import bring_up_to_date
from bot.support.settings import SetupError
from tests.fakes.redis_server import Sentinel
from tests.fakes.world import until


async def test_a_newer_format_is_refused(store):
    await store.redis.set("errand:format", 99)
    with pytest.raises(SetupError, match="format version 99"):
        await bring_up_to_date(store)


async def test_a_command_that_cannot_be_sent_fails_alone(store):
    replies = (
        store.call("SET", "a", ["no", "text"]),
        store.call("SET", "b", "\ud800"),
        store.call("PING"),
    )
    outcomes = await asyncio.gather(*replies, return_exceptions=True)
    assert list(map(type, outcomes)) == [DataError, UnicodeEncodeError, bool]


@pytest.mark.parametrize("is_planned", [True, False])
async def test_a_sentinel_failover_leaves_no_message_unanswered(world, is_planned):
    async with Sentinel(world.folder) as sentinel:
        await world.start(REDIS_URL=sentinel.url)
        users = []

        async def keep_asking():
            while True:
                users.append(len(users) + 1)
                await world.telegram.say(users[-1], "hi")
                await asyncio.sleep(0.02)

        asking = asyncio.create_task(keep_asking())
        await until(lambda: world.telegram.shown(10))
        await sentinel.fail_over(is_planned=is_planned)
        later = len(users) + 10
        await until(lambda: world.telegram.shown(later))
        asking.cancel()
        await until(lambda: all(map(world.telegram.shown, users)))
        await world.idle()
        assert await sentinel.count("errand:history:*") == len(users)
        await world.stop()
