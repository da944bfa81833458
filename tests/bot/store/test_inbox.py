import pytest

from bot.jobs import Answer, ConversationId, Job
from bot.messages import Incoming, Place
from bot.store.admission import Entry
from bot.store.inbox import Inbox, Lane
from bot.store.ticket import LeaseLost, Ticket
from tests.fakes.redis_server import lapse_leases
from tests.fakes.world import until

LANE = Lane("a", needs_model=True)


def entry(event, conversation="c"):
    incoming = Incoming(event, "a:1", conversation, Place("a", "1"), "", 0)
    return Entry.of(Job("a", True, False, incoming, ConversationId(conversation)), "a:1")


async def test_scripts_are_safe_to_repeat_and_fence_a_former_holder(store):
    first, second = Inbox(store), Inbox(store)
    assert await first.put([entry("e"), entry("e")]) == ["queued", "repeat"]
    old = Ticket(first, *await until(lambda: first.take(LANE, 1)))
    await old.begin()
    await old.begin()
    assert not old.progress.crashes
    await lapse_leases(store)
    new = Ticket(second, *await second.take_abandoned(LANE, 1))
    await new.begin()
    with pytest.raises(LeaseLost):
        await old.save(answer=Answer("stale"))
    await old.finish()
    assert (await first.depth(), new.progress.crashes) == (1, 1)


async def test_a_damaged_line_fails_only_its_own_entry(store):
    await store.call("SET", "errand:queue:bad", "no list")
    assert await Inbox(store).put([entry("1", "bad"), entry("2")]) == ["failed", "queued"]
