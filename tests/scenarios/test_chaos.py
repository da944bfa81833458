from benchmarks import chaos


async def test_nothing_is_lost_or_reordered_under_kills_freezes_and_a_redis_restart(tmp_path):
    counts = await chaos.run(tmp_path, seed=1, messages=200, conversations=20, faults=6)
    assert chaos.failures(counts) == {}
    assert counts["approvals"]
