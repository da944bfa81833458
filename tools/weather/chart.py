"""Draws the forecast for a phone's screen: the next day by the hour, then the week."""

from __future__ import annotations

import io
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.ImageDraw import ImageDraw
    from PIL.ImageFont import FreeTypeFont

WIDTH, MARGIN, ROW_HEIGHT = 900, 48, 66
HOURS_TOP, WEEK_TOP = 270, 640
SMOOTHING = 2  # Drawn this much larger and scaled down, as Pillow's lines have hard edges.
INK, FAINT, RULE, WARM, RAIN, RAIN_INK = (
    "#1c2733",
    "#62707f",
    "#e6ebf0",
    "#ee8a2b",
    "#b5d6f5",
    "#2272c3",
)


@dataclass(frozen=True)
class Column:
    time: str
    temperature: float
    rain_chance: float


@dataclass(frozen=True)
class Row:
    day: str
    sky: str
    low: float
    high: float
    rain_chance: float


@dataclass(frozen=True)
class Chart:
    title: str
    subtitle: str
    temperature: str
    sky: str
    columns: list[Column]
    rows: list[Row]
    legend: str
    credit: str


def draw(chart: Chart) -> bytes:
    from PIL import Image, ImageDraw

    height = WEEK_TOP + ROW_HEIGHT * len(chart.rows) + 70
    image = Image.new("RGB", (WIDTH * SMOOTHING, height * SMOOTHING), "white")
    pen = _Pen(ImageDraw.Draw(image))
    right = WIDTH - MARGIN
    pen.text(MARGIN, 80, chart.title, 60, room=560)
    pen.text(MARGIN, 150, chart.subtitle, 28, FAINT, room=560)
    pen.text(right, 80, chart.temperature, 76, align="r")
    pen.text(right, 150, chart.sky, 30, FAINT, align="r")
    if len(chart.columns) > 1:
        _draw_hours(pen, chart.columns)
    if chart.rows:
        _draw_week(pen, chart.rows)
    pen.text(MARGIN, height - 40, chart.legend, 24, RAIN_INK)
    pen.text(right, height - 40, chart.credit, 24, FAINT, align="r")
    image.reduce(SMOOTHING).save(encoded := io.BytesIO(), "PNG", compress_level=3)
    return encoded.getvalue()


def _draw_hours(pen: _Pen, columns: list[Column]) -> None:
    left, step = MARGIN + 36, (WIDTH - 2 * MARGIN - 72) / (len(columns) - 1)
    warmest = max(column.temperature for column in columns)
    spread = max(warmest - min(column.temperature for column in columns), 4)
    floor, points = HOURS_TOP + 290, []
    for number, column in enumerate(columns):
        x, y = left + number * step, HOURS_TOP + (warmest - column.temperature) / spread * 150
        points.append((x, y))
        if column.rain_chance:
            pen.box(x - step * 0.4, floor - column.rain_chance * 0.8, x + step * 0.4, floor, RAIN)
        if number % 4 == 0:
            pen.box(x - 8, y - 8, x + 8, y + 8, WARM, radius=8)
            pen.text(x, y - 38, f"{round(column.temperature)}°", 32, align="m")
            pen.text(x, floor + 30, column.time, 28, FAINT, align="m")
            if column.rain_chance >= 10:
                pen.text(x, floor - 100, f"{column.rain_chance:.0f}%", 26, RAIN_INK, align="m")
    pen.line(points, WARM, 5)
    pen.line([(MARGIN, floor), (WIDTH - MARGIN, floor)], RULE, 2)


def _draw_week(pen: _Pen, rows: list[Row]) -> None:
    coldest = min(row.low for row in rows)
    left, right = 590, WIDTH - MARGIN - 84
    scale = (right - left - 14) / max(max(row.high for row in rows) - coldest, 1)
    for number, row in enumerate(rows):
        y = WEEK_TOP + (number + 0.5) * ROW_HEIGHT
        pen.text(MARGIN, y, row.day, 32)
        pen.text(150, y, row.sky, 30, FAINT, room=240)
        if row.rain_chance >= 10:
            pen.text(478, y, f"{row.rain_chance:.0f}%", 28, RAIN_INK, align="r")
        pen.text(left - 14, y, f"{round(row.low)}°", 32, FAINT, align="r")
        pen.box(left, y - 7, right, y + 7, RULE, radius=7)
        start, end = (left + (degrees - coldest) * scale for degrees in (row.low, row.high))
        pen.box(start, y - 7, max(start, end) + 14, y + 7, WARM, radius=7)
        pen.text(WIDTH - MARGIN, y, f"{round(row.high)}°", 32, align="r")


class _Pen:
    """Takes positions and sizes as they are in the finished picture."""

    def __init__(self, canvas: ImageDraw) -> None:
        self._canvas = canvas

    def text(
        self,
        x: float,
        y: float,
        words: str,
        size: int,
        colour: str = INK,
        align: str = "l",
        room: int = WIDTH,
    ) -> None:
        smallest = size * 2 // 3
        while _font(size).getlength(words) > room * SMOOTHING:
            size, words = (size - 2, words) if size > smallest else (size, words[:-2] + "…")
        self._canvas.text((x * SMOOTHING, y * SMOOTHING), words, colour, _font(size), f"{align}m")

    def line(self, points: list[tuple[float, float]], colour: str, width: int) -> None:
        scaled = [(x * SMOOTHING, y * SMOOTHING) for x, y in points]
        self._canvas.line(scaled, colour, width * SMOOTHING, joint="curve")

    def box(
        self, left: float, top: float, right: float, bottom: float, colour: str, radius: int = 0
    ) -> None:
        corners = [edge * SMOOTHING for edge in (left, top, right, bottom)]
        self._canvas.rounded_rectangle(corners, radius * SMOOTHING, colour)


@cache
def _font(size: int) -> FreeTypeFont:
    """It has Latin, Cyrillic, Japanese and Korean too, and draws Han in Chinese forms."""
    from PIL import ImageFont

    path = files("tools.weather") / "font" / "NotoSansCJKsc-Regular.otf"
    return ImageFont.truetype(str(path), size * SMOOTHING)
