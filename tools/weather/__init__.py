"""The weather, from Open-Meteo."""

from typing import Annotated, Literal

from pydantic import BeforeValidator

from bot import File, Result, ToolContext, tool
from bot.support.i18n import N_, _
from bot.support.isolate import TooHeavy, isolated
from bot.support.text import link
from bot.support.units import read_unit
from tools.weather import chart, report
from tools.weather.forecast import MAX_DAYS, fetch_forecast
from tools.weather.places import find_places

Unit = Annotated[Literal["celsius", "fahrenheit"], BeforeValidator(read_unit)]


@tool(label=N_("Weather"))
async def get_weather(
    context: ToolContext, location: str, unit: Unit | None = None, days: int | None = None
) -> Result:
    """Get a place's current weather or forecast.

    Args:
        location: A city, best in English, such as "Beijing" or "Paris, Texas"; or "lat, lon".
        unit: Only if the user names one.
        days: For a forecast by day and hour, today's too: how many days, up to 16.
    """
    place, *others = await find_places(context, location)
    days = min(max(days or 0, 0), MAX_DAYS)
    chosen = unit or context.preferences.unit or "celsius"
    forecast = await fetch_forecast(context, place, chosen, days)
    if unit:
        await context.preferences.set_unit(unit)
    credit = link(_("Weather data by Open-Meteo.com"), "https://open-meteo.com/")
    days = days or 7 * context.direct
    text = report.for_model(place, others, forecast, days)
    if not context.direct:
        return Result(text, notice=credit)
    try:
        drawn = await isolated(chart.draw, report.for_chart(place, forecast), seconds=10)
        files: tuple[File, ...] = (File("forecast.png", drawn),)
    except TooHeavy:
        files = ()
    return Result(text, report.for_people(place, others, forecast, days), files, notice=credit)
