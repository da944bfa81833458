import msgspec
import pytest

from bot.messages import Incoming, Place
from bot.store.inbox import Entry, Inbox
from bot.store.ticket import LeaseLost, Ticket
from tests.fakes.redis_server import lapse_leases
from tests.fakes.world import until


async def test_scripts_are_safe_to_repeat_and_fence_a_former_holder(store):
    first, second = Inbox(store, 60), Inbox(store, 60)
    body = msgspec.json.encode(Incoming("e", "a:1", "c", Place("a", "1"), "", 0)).decode()
    entry = Entry("e", "c", "a:1", body)
    assert await first.put([entry, entry]) == ["queued", "repeat"]
    old = Ticket(first, *(await until(lambda: first.take(1)))[0])
    await old.begin()
    await old.begin()
    assert not old.count("crashes")
    await lapse_leases(store)
    new = Ticket(second, *(await second.take_abandoned(1))[0])
    await new.begin()
    with pytest.raises(LeaseLost):
        await old.save(answer="stale")
    await old.finish()
    assert (await first.depth(), new.count("crashes")) == (1, 1)
