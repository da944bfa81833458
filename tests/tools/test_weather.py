import asyncio
import io
import re

import pytest
from PIL import Image

from bot import ToolError
from bot.toolkit.tool import build_tool
from tests.fakes.services import FakeServices
from tools.weather import chart, get_weather


@pytest.fixture
def services():
    return FakeServices()


@pytest.fixture
async def weather(services, serve, make_context):
    url = await serve(services.routes())
    variables = {
        "OPEN_METEO_URL": url,
        "OPEN_METEO_GEOCODING_URL": url,
        "OPEN_METEO_API_KEY": "paid-key",
    }

    def ask(location, direct=False, typed="", **more):
        return build_tool(get_weather).run(
            make_context(variables, direct=direct, typed=typed), {"location": location, **more}
        )

    return ask


@pytest.mark.parametrize(
    ("typed", "place"),
    [
        ("北京", "北京市, 中国"),
        (" PARIS ", "Paris, Île-de-France, France"),
        ("Paris, Texas", "Paris, Texas, United States"),
        ("paris，usa", "Paris, Texas, United States"),
        ("Paris Texas", "Paris, Texas, United States"),
        ("Sao Paulo", "São Paulo, Brazil"),
        ("-23.5, -46.6", "-23.5, -46.6"),
    ],
)
async def test_the_right_place(weather, typed, place):
    assert (await weather(typed)).text.startswith(f"{place} now: ")


async def test_the_report_names_other_places_and_tomorrows_hours(weather, services):
    text = (await weather("Paris", hourly=True)).text
    assert "Other places of this name: Paris, Texas, United States" in text
    assert text.splitlines()[-2].count(":00 ") == 24
    assert services.asked("forecast")[0]["apikey"] == "paid-key"


async def test_the_unit_is_remembered(weather):
    assert ": 68°F" in (await weather("Paris, Texas", unit="Fahrenheit")).text
    assert "°F" in (await weather("Tokyo", unit=None)).text
    assert "12.5°C" in (await weather("Tokyo", unit="℃")).text
    assert "°F" in (await weather("Tokyo")).text  # The user had not named that one.
    await weather("Tokyo", unit="celsius", typed="东京多少摄氏度")
    assert "°C" in (await weather("Tokyo")).text


@pytest.mark.parametrize(
    "both", ["Paris and Tokyo", "paris, Tokyo", "Paris、Tokyo", "Paris & Tokyo"]
)
async def test_two_places_in_one_argument_are_two(weather, both):
    text = (await weather(both, days=1)).text
    assert re.findall(r"^(\w+),.* now: ", text, re.MULTILINE) == ["Paris", "Tokyo"]
    assert "By the hour" not in text


async def test_requests_are_shared_and_cached_but_failures_are_not(weather, services):
    services.status["forecast"] = 429
    with pytest.raises(ToolError, match="refused: Too many"):
        await weather("Tokyo")
    services.status["forecast"] = 503
    with pytest.raises(ToolError, match="not available"):
        await weather("Tokyo")
    services.status.clear()
    await asyncio.gather(*(weather("tokyo") for _ in range(20)))
    await weather("Tokyo")
    assert [name for name, _ in services.calls] == ["geocode", *["forecast"] * 3]


async def test_an_unknown_place_is_never_swapped_for_another(weather):
    for typed in ("Atlantis", "Paris, Japan", "Paris and Atlantis"):
        with pytest.raises(ToolError, match="no place called"):
            await weather(typed)


async def test_people_get_a_chart_whose_font_has_chinese(weather):
    (file,) = (await weather("北京", direct=True)).files
    assert Image.open(io.BytesIO(file.content)).width == chart.WIDTH
    glyphs = {bytes(chart._font(20).getmask(sign)) for sign in "广州東京서\U0010ffff"}
    assert len(glyphs) == 6
