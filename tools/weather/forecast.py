"""A place's forecast, in its own time."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone
from typing import Any

import msgspec

from bot import ToolContext
from bot.support.zones import read_zone
from tools.weather import api
from tools.weather.places import Place

MAX_DAYS = 16
CACHE_SECONDS = 600

_CURRENT = (
    "temperature_2m",
    "weather_code",
    "apparent_temperature",
    "relative_humidity_2m",
    "wind_speed_10m",
)
_HOURLY = ("temperature_2m", "weather_code", "precipitation_probability")
_DAILY = (
    "temperature_2m_min",
    "temperature_2m_max",
    "weather_code",
    "precipitation_probability_max",
    "precipitation_sum",
)

Reading = float | None  # Any may be missing.


@dataclass(frozen=True)
class Now:
    time: datetime
    temperature: Reading
    code: Reading
    feels_like: Reading
    humidity: Reading
    wind: Reading


@dataclass(frozen=True)
class Hour:
    time: datetime
    temperature: Reading
    code: Reading
    rain_chance: Reading


@dataclass(frozen=True)
class Day:
    date: date
    low: Reading
    high: Reading
    code: Reading
    rain_chance: Reading
    rain: Reading


@dataclass(frozen=True)
class Forecast:
    degrees: str
    wind_unit: str
    rain_unit: str
    now: Now
    hours: list[Hour]
    """From the present hour on."""
    days: list[Day]


class _Response(msgspec.Struct):
    utc_offset_seconds: int
    timezone: str
    current: dict[str, Any]
    current_units: dict[str, str]
    hourly: dict[str, list[Any]]
    daily: dict[str, list[Any]]
    daily_units: dict[str, str]


async def fetch_forecast(context: ToolContext, place: Place, unit: str, days: int) -> Forecast:
    query: dict[str, str | float] = {
        "latitude": place.latitude,
        "longitude": place.longitude,
        "timezone": "auto",
        "forecast_days": max(days, 7),  # One size for most requests, so that they share the cache.
        "temperature_unit": unit,
        "current": ",".join(_CURRENT),
        "hourly": ",".join(_HOURLY),
        "daily": ",".join(_DAILY),
    }
    if unit == "fahrenheit":
        query |= {"wind_speed_unit": "mph", "precipitation_unit": "inch"}

    async def fetch() -> _Response:
        return await api.get(
            context, "api", context.settings.open_meteo_url, "/v1/forecast", query, _Response
        )

    return _read(
        await context.cache.get(("forecast", query), _Response, fetch, seconds=CACHE_SECONDS)
    )


def _read(response: _Response) -> Forecast:
    offset = timezone(timedelta(seconds=response.utc_offset_seconds))
    zone = read_zone(response.timezone) or offset

    def local(stamp: str) -> datetime:
        # The service uses today's offset throughout, even past a daylight-saving change.
        return datetime.fromisoformat(stamp).replace(tzinfo=offset).astimezone(zone)

    now = Now(local(response.current["time"]), *map(response.current.get, _CURRENT))
    hourly = zip(*(response.hourly[name] for name in ("time", *_HOURLY)), strict=True)
    daily = zip(*(response.daily[name] for name in ("time", *_DAILY)), strict=True)
    hours = (Hour(local(stamp), *readings) for stamp, *readings in hourly)
    return Forecast(
        response.current_units["temperature_2m"],
        response.current_units["wind_speed_10m"].replace("mp/h", "mph"),
        response.daily_units["precipitation_sum"],
        now,
        [hour for hour in hours if hour.time > now.time - timedelta(hours=1)],
        [Day(date.fromisoformat(stamp), *readings) for stamp, *readings in daily],
    )
