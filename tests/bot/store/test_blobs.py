from bot.store.media import Media


async def test_stored_pictures_have_a_total_cap(store):
    media = Media(store, max_bytes=250)
    names = [await media.put("person", letter * 100) for letter in "abc"]
    assert list(await media.get(names)) == names[1:]
