import base64
import io
import re

import pytest
from PIL import Image

from tests.fakes import documents
from tests.fakes.model import error
from tests.fakes.telegram import GROUP, TOKEN


async def test_a_picture_is_scaled_stored_once_and_seen_by_follow_ups(world, platform):
    await world.start(platform.name)
    await world.answer_to(
        platform.attach(1, "a.png", documents.png(3000, 1500), "image/png", "what"), on=platform
    )
    await world.ask("and its colour?", on=platform)
    data = re.search(r'data:image/jpeg;base64,([^"]+)', world.model.last)[1]
    assert Image.open(io.BytesIO(base64.b64decode(data))).size == (1280, 640)
    assert TOKEN not in world.model.last
    (history,) = await world.app.store.redis.keys("errand:history:*")
    assert len(str(await world.app.store.redis.lrange(history, 0, -1))) < 2000


async def test_an_album_in_a_group_is_one_turn(world):
    await world.start()
    for number, caption in enumerate([None, "@errand_bot first", "second"]):
        world.telegram.files[f"p{number}"] = documents.png(10 + number, 10)
        photo = [{"file_id": f"p{number}", "file_unique_id": "u", "width": 10, "height": 10}]
        await world.telegram.say(
            1, None, GROUP, photo=photo, caption=caption, media_group_id="album"
        )
    await world.idle()
    assert len(world.model.requests) == 1
    assert world.model.last.count("data:image") == 3
    assert "first\\nsecond" in world.model.last


async def test_a_model_without_vision_is_explained_and_the_chat_goes_on(world):
    await world.start()
    world.model.script = lambda body: (
        error(400, "unknown variant `image_url`") if "data:image" in str(body) else "Ok."
    )
    answer = await world.answer_to(
        world.telegram.attach(1, "a.png", documents.png(9, 9), "image/png")
    )
    assert "cannot see pictures" in answer.text
    assert (await world.ask("hi")).text == "Ok."


async def test_voice_is_transcribed_and_answered(world, platform):
    await world.start(platform.name, ERRAND_TRANSCRIPTION_MODEL="ears")
    answer = await world.answer_to(
        platform.attach(1, "v.oga", "几点了".encode(), "audio/ogg"), on=platform
    )
    assert answer.text == "Re: 几点了\n\n🎤 几点了"
    assert world.model.audio == [("ears", "voice.ogg")]


async def test_documents_are_read(world, platform):
    await world.start(platform.name)
    table = "城市,气温\r\n北京,零下三度\r\n上海,八度，有小雨\r\n广州,二十度，天气晴朗\r\n"
    for name, content, expected in [
        ("a.csv", table.encode("gbk"), "北京,零下三度\\n上海"),
        ("b.txt", "Grüße".encode("utf-16"), "Grüße"),
        ("b.log", "\x1b[32mx=[1]✅→§\x1b[0m".encode(), "x=[1]✅→§"),
        ("c.PDF", documents.pdf("One", "Two"), "One\\nTwo"),
        ("d.docx", documents.docx("Intro", "a", "b"), "Intro\\na | b"),
    ]:
        answer = await world.answer_to(
            platform.attach(1, name, content, "application/x", "read"), on=platform
        )
        assert expected in world.model.last
        assert "only the first" not in answer.text
    answer = await world.answer_to(
        platform.attach(1, "e.log", b"a line\n" * 500_000, "text/plain"), on=platform
    )
    assert "I read only the first" in answer.text


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.pdf", lambda: documents.pdf("Secret", password="x"), "password"),
        ("a.pdf", lambda: documents.pdf(""), "holds no text"),
        ("a.docx", lambda: b"not a zip", "damaged"),
        ("a.zip", lambda: b"PK", "none of them"),
        ("a.bin", lambda: bytes(range(256)) * 9, "none of them"),
        ("a.txt", lambda: bytes(21 * 2**20), "20 MB"),
    ],
)
async def test_files_that_cannot_be_read_are_refused_with_the_reason(world, name, content, reason):
    await world.start()
    assert (
        reason
        in (await world.answer_to(world.telegram.attach(1, name, content(), "application/x"))).text
    )
    assert not world.model.requests
