import asyncio
import threading

import pytest

from bot.support.deadline import deadline
from bot.support.fairness import FairPool, beneficiary
from bot.support.threads import MAX_HUNG_FOR_ONE, Threads, TooManyHung


def start(person, pool, order, gate):
    async def work():
        beneficiary.set(person)
        async with pool.slot():
            order.append(person)
            await gate.wait()

    return asyncio.create_task(work())


async def test_people_take_turns_and_one_who_leaves_holds_nothing():
    pool, order, gate = FairPool(1), [], asyncio.Event()
    tasks = [start(person, pool, order, gate) for person in "aaaabxbc"]
    await asyncio.sleep(0)
    tasks.pop(5).cancel()
    gate.set()
    await asyncio.gather(*tasks)
    assert "".join(order) == "abcabaa"
    assert not pool.is_full


async def test_one_person_cannot_fill_the_pool():
    pool, order, gate = FairPool(2, each=1), [], asyncio.Event()
    tasks = [start(person, pool, order, gate) for person in "aaab"]
    await asyncio.sleep(0)
    assert order == ["a", "b"]
    gate.set()
    await asyncio.gather(*tasks)


async def test_queueing_counts_toward_no_deadline_but_work_does():
    pool, gate, reached = FairPool(1), asyncio.Event(), []
    first = start("a", pool, [], gate)
    await asyncio.sleep(0)

    async def wait_and_hang():
        async with deadline(0.3), pool.slot():
            reached.append(True)
            await asyncio.Event().wait()

    asyncio.get_running_loop().call_later(0.6, gate.set)
    with pytest.raises(TimeoutError):
        await wait_and_hang()
    assert reached
    await first


async def test_hung_threads_stop_only_their_owner_and_only_until_they_return(caplog):
    threads, release = Threads("nap"), threading.Event()
    beneficiary.set("a")
    for _ in range(MAX_HUNG_FOR_ONE):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(threads.run(release.wait), 0.01)
    assert "hangs" in caplog.text
    with pytest.raises(TooManyHung):
        await threads.run(int)
    beneficiary.set("b")
    assert await threads.run(int) == 0
    release.set()
