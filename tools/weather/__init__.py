"""The weather, from Open-Meteo."""

import asyncio
import re
from typing import Annotated, Literal

from pydantic import BeforeValidator

from bot import File, Result, ToolContext, tool
from bot.support.i18n import N_, _
from bot.support.isolate import TooHeavy, isolated
from bot.support.text import link
from bot.support.units import read_unit
from tools.weather import chart, report
from tools.weather.forecast import MAX_DAYS, fetch_forecast
from tools.weather.places import Place, find_each

Unit = Annotated[Literal["celsius", "fahrenheit"], BeforeValidator(read_unit)]
_NAMES_UNIT = re.compile(r"celsius|centigrade|fahrenheit|\b[cf]\b|[℃℉]|[摄华]氏", re.IGNORECASE)


@tool(label=N_("Weather"))
async def get_weather(
    context: ToolContext,
    location: str,
    unit: Unit | None = None,
    days: int | None = None,
    hourly: bool = False,
) -> Result:
    """Get the current weather or a forecast. Call it once for each place.

    Args:
        location: One city, best in English, as "City" or "City, Region"; or "lat, lon".
        unit: Only if the user names one.
        days: Only if the user asks about the future: how many days, up to 16.
        hourly: Only if the user asks about a time of day.
    """
    found = await find_each(context, location)
    days = min(max(days or 0, hourly), MAX_DAYS) or 7 * context.direct
    chosen = unit or context.preferences.unit or "celsius"
    results = await asyncio.gather(
        *(_report(context, places, chosen, days, hourly) for places in found)
    )
    # Small models fill the unit in unasked, which must not undo the user's own choice.
    if unit and (
        context.direct or not context.preferences.unit or _NAMES_UNIT.search(context.typed)
    ):
        await context.preferences.set_unit(unit)
    return Result(
        "\n".join(result.text for result in results),
        "\n\n".join(result.display for result in results).strip(),
        tuple(file for result in results for file in result.files),
        notice=link(_("Weather data by Open-Meteo.com"), "https://open-meteo.com/"),
    )


async def _report(
    context: ToolContext, places: list[Place], unit: str, days: int, hourly: bool
) -> Result:
    place, *others = places
    forecast = await fetch_forecast(context, place, unit, days)
    text = report.for_model(place, others, forecast, days, hourly=hourly)
    if not context.direct:
        return Result(text)
    try:
        drawn = await isolated(chart.draw, report.for_chart(place, forecast), seconds=10)
        files: tuple[File, ...] = (File("forecast.png", drawn),)
    except TooHeavy:
        files = ()
    return Result(text, report.for_people(place, others, forecast, days), files)
