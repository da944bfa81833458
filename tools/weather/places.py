"""Finds the place that a name most likely means."""

import asyncio
import re
import unicodedata
from contextlib import suppress

import msgspec

from bot import ToolContext, ToolError
from bot.support.i18n import _
from bot.support.text import fold, script_language
from tools.weather import api

CACHE_SECONDS = 30 * 86400
MAX_NAME_CHARS = 200
MAX_OTHERS = 3
MAX_PLACES = 5
CITY_POPULATION = 500_000
_LIST = re.compile(r"(?:,? (?:and|vs\.?|or) |[&;；、和与跟及])", re.IGNORECASE)

_COUNTRY_NAMES = {"usa": "us", "america": "us", "uk": "gb", "britain": "gb", "uae": "ae"}
_COORDINATES = re.compile(r"([-+]?\d{1,2}(?:\.\d+)?) ?[, ] ?([-+]?\d{1,3}(?:\.\d+)?)")


class Place(msgspec.Struct, frozen=True):
    name: str
    latitude: float
    longitude: float
    country: str = ""
    country_code: str = ""
    admin1: str = ""
    admin2: str = ""
    feature_code: str = ""
    population: int = 0

    @property
    def region(self) -> str:
        return ", ".join(
            dict.fromkeys(p for p in (self.admin1, self.country) if p and p != self.name)
        )

    @property
    def is_town(self) -> bool:
        return self.feature_code.startswith("PPL")

    def __str__(self) -> str:
        return ", ".join(filter(None, (self.name, self.region)))


class _Found(msgspec.Struct):
    results: list[Place] = []


class NoSuchPlace(ToolError):
    pass


async def find_each(context: ToolContext, location: str) -> list[list[Place]]:
    """One place, or several where a model has put them into one argument."""
    try:
        return [await find_places(context, location)]
    except NoSuchPlace:
        if 1 < len(names := _LIST.split(location[:MAX_NAME_CHARS])) <= MAX_PLACES:
            return list(await asyncio.gather(*(find_places(context, name) for name in names)))
        # After a comma comes a region as a rule, so here only large cities count as a list.
        if 1 < len(names := re.split("[,，]", location[:MAX_NAME_CHARS])) <= MAX_PLACES:
            with suppress(NoSuchPlace):
                found = await asyncio.gather(*(find_places(context, name) for name in names))
                if all(
                    best.is_town and best.population > CITY_POPULATION for best, *_rest in found
                ):
                    return list(found)
        raise


async def find_places(context: ToolContext, location: str) -> list[Place]:
    """The likeliest place, then others that could be meant."""
    typed = " ".join(fold(location[:MAX_NAME_CHARS]).replace("、", ",").split()).strip(" ,.?!。")
    if (
        (point := _COORDINATES.fullmatch(typed))
        and abs(float(point[1])) <= 90
        and abs(float(point[2])) <= 180
    ):
        latitude, longitude = round(float(point[1]), 4), round(float(point[2]), 4)
        return [Place(f"{latitude}, {longitude}", latitude, longitude)]
    name, *regions = (part.strip() for part in re.sub("的?天气$", "", typed).split(","))
    found = await _candidates(context, name, regions)
    if not found and not regions and " " in name:  # "Paris Texas"
        name, _space, region = name.rpartition(" ")
        found = await _candidates(context, name, [region])
    if not found:
        raise NoSuchPlace(
            _(
                "I found no place called “{name}”. Try its English name, or a larger town nearby.",
                name=location[:80],
            )
        )
    best, *rest = sorted(found, key=lambda place: -_weight(place, name))
    likely = {
        str(p): p
        for p in reversed(rest)
        if _weight(p, name) > _weight(best, name) / 300 and _is_named(p, name)
    }
    return [best, *[p for label, p in reversed(likely.items()) if label != str(best)][:MAX_OTHERS]]


async def _candidates(context: ToolContext, name: str, regions: list[str]) -> list[Place]:
    # The service searches only the names in the language that it is given.
    language = script_language(name) or "en"
    # A Chinese city may be listed only with its 市, while villages have the bare name.
    names = (
        [name.removesuffix("市"), name.removesuffix("市") + "市"] if language == "zh" else [name]
    )
    suffix = f", {regions[0]}" if regions else ""
    batches = await asyncio.gather(*(_search(context, one + suffix, language) for one in names))
    if not any(batches) and regions:  # The service knows a region by its exact name only.
        batches = await asyncio.gather(*(_search(context, one, language) for one in names))
        return [place for batch in batches for place in batch if _lies_in(place, regions[0])]
    return [place for batch in batches for place in batch]


async def _search(context: ToolContext, name: str, language: str) -> list[Place]:
    async def fetch() -> list[Place]:
        origin = context.settings.open_meteo_geocoding_url
        query: dict[str, str | float] = {"name": name, "language": language, "count": 50}
        return (
            await api.get(context, "geocoding-api", origin, "/v1/search", query, _Found)
        ).results

    return await context.cache.get(
        ("places", name, language), list[Place], fetch, seconds=CACHE_SECONDS, keep=bool
    )


def _bare(name: str) -> str:
    letters = unicodedata.normalize("NFD", fold(name))
    return "".join(letter for letter in letters if not unicodedata.combining(letter)).rstrip("市省")


def _is_named(place: Place, name: str) -> bool:
    return _bare(place.name) == _bare(name)


def _lies_in(place: Place, region: str) -> bool:
    region = _bare(region).replace(".", "")
    areas = (place.country, place.country_code, place.admin1, place.admin2)
    return _COUNTRY_NAMES.get(region, region) in map(_bare, areas)


def _weight(place: Place, name: str) -> float:
    """Population decides, with a lead for an exact name, and for a town over a whole region."""
    return (
        (place.population + 1)
        * (10 if _is_named(place, name) else 1)
        * (20 if place.is_town else 1)
    )
