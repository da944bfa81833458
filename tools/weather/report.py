"""A forecast in words: for the model, for people, and for the chart's labels."""

import itertools
from datetime import date

from bot.support.i18n import N_, _
from bot.support.text import escape
from tools.weather.chart import Chart, Column, Row
from tools.weather.forecast import Day, Forecast, Hour, Reading
from tools.weather.places import Place

HOURLY_DAYS = 7

_SKIES = {
    (0,): N_("clear"),
    (1,): N_("mainly clear"),
    (2,): N_("partly cloudy"),
    (3,): N_("overcast"),
    (45, 48): N_("fog"),
    (51, 53, 55): N_("drizzle"),
    (56, 57, 66, 67): N_("freezing rain"),
    (61,): N_("light rain"),
    (63,): N_("rain"),
    (65,): N_("heavy rain"),
    (71, 77): N_("light snow"),
    (73,): N_("snow"),
    (75,): N_("heavy snow"),
    (80, 81): N_("showers"),
    (82,): N_("heavy showers"),
    (85, 86): N_("snow showers"),
    (95,): N_("thunderstorm"),
    (96, 99): N_("hailstorm"),
}
_WEEKDAYS = (N_("Mon"), N_("Tue"), N_("Wed"), N_("Thu"), N_("Fri"), N_("Sat"), N_("Sun"))


def for_model(
    place: Place, others: list[Place], forecast: Forecast, days: int, *, hourly: bool
) -> str:
    """Days and hours cost many tokens and drown a small model, so they come only if asked for."""
    now = _("{place} now: {weather}", place=place, weather=_now(forecast))
    lines = [now + (f" ({forecast.now.time:%H:%M})" if days else "")]
    for number, day in enumerate(forecast.days[: days and max(days, 2)]):
        name = (_("Today"), _("Tomorrow"))[number] if number < 2 else ""
        lines.append(f"{name} {_date(day.date)}: {_day(day, forecast)}".strip())
        # Each hour of today and tomorrow; after that, every third.
        step = 1 if number < 2 else 3
        hours = [h for h in forecast.hours if h.time.date() == day.date and h.time.hour % step == 0]
        if hourly and hours and number < HOURLY_DAYS:
            lines.append(f"  By the hour, with the chance of rain or snow: {_hours(hours)}")
    if others:
        lines.append(_("Other places of this name: {places}", places="; ".join(map(str, others))))
    return "\n".join(lines)


def _hours(hours: list[Hour]) -> str:
    """Hours with the same sky share its name, which saves tokens."""
    return "; ".join(
        f"{sky}: " + ", ".join(map(_hour, spell))
        for sky, spell in itertools.groupby(hours, lambda hour: _sky(hour.code))
    )


def _hour(hour: Hour) -> str:
    rain = f" {_figure(hour.rain_chance)}%" if hour.rain_chance else ""
    return f"{hour.time:%H:%M} {_figure(hour.temperature, 0)}°{rain}"


def for_people(place: Place, others: list[Place], forecast: Forecast, days: int) -> str:
    lines = [f"**{escape(str(place))}** · {forecast.now.time:%H:%M}", _now(forecast), ""]
    lines += (f"- {_date(day.date)}: {_day(day, forecast)}" for day in forecast.days[:days])
    if others:
        lines += [
            "",
            _("Other places of this name: {places}", places=escape("; ".join(map(str, others)))),
        ]
    return "\n".join(lines)


def for_chart(place: Place, forecast: Forecast) -> Chart:
    now = forecast.now
    return Chart(
        title=place.name,
        subtitle=" · ".join(
            filter(None, (place.region, f"{_date(now.time.date())} {now.time:%H:%M}"))
        ),
        temperature=f"{_figure(now.temperature, 0)}{forecast.degrees}",
        sky=_sky(now.code),
        columns=[
            Column(f"{hour.time:%H:%M}", hour.temperature, hour.rain_chance or 0)
            for hour in forecast.hours[:25]
            if hour.temperature is not None
        ],
        rows=[
            Row(
                _(_WEEKDAYS[day.date.weekday()]),
                _sky(day.code),
                day.low,
                day.high,
                day.rain_chance or 0,
            )
            for day in forecast.days[:7]
            if day.low is not None and day.high is not None
        ],
        legend=_("Blue: chance of rain or snow"),
        credit="Open-Meteo.com",
    )


def _now(forecast: Forecast) -> str:
    now = forecast.now
    return _(
        "{temperature}, {sky}; feels like {feels_like}; humidity {humidity}%; wind {wind}",
        temperature=_figure(now.temperature) + forecast.degrees,
        sky=_sky(now.code),
        feels_like=_figure(now.feels_like) + forecast.degrees,
        humidity=_figure(now.humidity),
        wind=f"{_figure(now.wind, 0)} {forecast.wind_unit}",
    )


def _day(day: Day, forecast: Forecast) -> str:
    words = _(
        "{sky}, {low} to {high}",
        sky=_sky(day.code),
        low=_figure(day.low),
        high=_figure(day.high) + forecast.degrees,
    )
    amount = f" ({_figure(day.rain, 2)} {forecast.rain_unit})" if day.rain else ""
    return words + (
        f", ☂ {_figure(day.rain_chance)}%{amount}" if day.rain_chance or day.rain else ""
    )


def _date(day: date) -> str:
    return f"{_(_WEEKDAYS[day.weekday()])} {day:%m-%d}"


def _sky(code: Reading) -> str:
    return next((_(words) for codes, words in _SKIES.items() if code in codes), "?")


def _figure(value: Reading, places: int = 1) -> str:
    return "?" if value is None else f"{round(value, places) + 0.0:g}"
