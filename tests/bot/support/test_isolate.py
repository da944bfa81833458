import os
import time

import pytest

from bot.support.isolate import TooHeavy, isolated


@pytest.mark.parametrize(
    ("function", "argument"), [(time.sleep, 60), (bytearray, 4 * 2**30), (os._exit, 1)]
)
async def test_heavy_work_is_contained(function, argument):
    with pytest.raises(TooHeavy):
        await isolated(function, argument, seconds=3)
    assert await isolated(abs, -1, seconds=60) == 1
