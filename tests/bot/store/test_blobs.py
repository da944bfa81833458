import random

import pytest

from bot.messages import File
from bot.store.blobs import PIECE_BYTES, Files, Pictures


async def test_stored_pictures_have_a_total_cap(store):
    pictures = Pictures(store, max_bytes=250)
    names = [await pictures.put("person", letter.encode() * 100) for letter in "abc"]
    assert list(await pictures.data_urls(names)) == names[1:]


@pytest.mark.parametrize("size", [0, 1, PIECE_BYTES, 2 * PIECE_BYTES + 1])
async def test_a_file_is_stored_once_comes_back_whole_and_leaves_nothing(store, size):
    files, file = Files(store), File("a.bin", random.Random(size).randbytes(size))
    first, again = await files.keep("person", "event", [file, file])
    assert first == again
    assert await files.get(first.blob) == file.content
    await files.drop([first])
    assert await files.get(first.blob) is None
    assert not await store.redis.keys()
