"""Stand-ins for Open-Meteo and the search services. All data is made up."""

import asyncio
import math
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from aiohttp import web

_FIELDS = ("name", "latitude", "longitude", "admin1", "country", "country_code", "population")
# The names that find it, the place, its zone and its temperature in Celsius.
PLACES = [
    (["北京"], ("北京", 30.7, 108.7, "重庆市", "中国", "CN", 0), "Asia/Shanghai", 9.9),
    (["北京市"], ("北京市", 39.9, 116.4, "北京市", "中国", "CN", 18960744), "Asia/Shanghai", -3.5),
    (
        ["beijing"],
        ("Beijing", 39.9, 116.4, "Beijing", "China", "CN", 18960744),
        "Asia/Shanghai",
        -3.5,
    ),
    (
        ["paris"],
        ("Paris", 33.7, -95.6, "Texas", "United States", "US", 24782),
        "America/Chicago",
        20,
    ),
    (
        ["paris"],
        ("Paris", 48.9, 2.3, "Île-de-France", "France", "FR", 2138551),
        "Europe/Paris",
        8.5,
    ),
    (["tokyo"], ("Tokyo", 35.7, 139.7, "Tokyo", "Japan", "JP", 9733276), "Asia/Tokyo", 12.5),
    (
        ["sao paulo"],
        ("São Paulo", -23.5, -46.6, "São Paulo", "Brazil", "BR", 12400232),
        "America/Sao_Paulo",
        27.5,
    ),
]
ENGINES = ("baidu", "google", "bing")


class FakeServices:
    def __init__(self):
        self.calls = []
        self.status = {}  # By service, a status to fail with.
        self.broken_engines = []
        self.gate = None  # An event that every request waits for.

    def routes(self):
        return [
            web.get("/v1/search", self._geocode),
            web.get("/v1/forecast", self._forecast),
            web.get("/search", self._searxng),
            web.get("/res/v1/web/search", self._brave),
            web.post("/search", self._tavily),
        ]

    def asked(self, service):
        return [params for name, params in self.calls if name == service]

    async def _answer(self, service, params, body):
        self.calls.append((service, dict(params)))
        await (self.gate.wait() if self.gate else asyncio.sleep(0))
        if status := self.status.get(service):
            return web.json_response({"error": True, "reason": "Too many requests"}, status=status)
        return web.json_response(body)

    async def _geocode(self, request):
        name, _, region = (part.strip() for part in request.query["name"].lower().partition(","))
        found = [
            dict(zip(_FIELDS, place, strict=True), feature_code="PPL")
            for names, place, *_ in PLACES
            if name in names
        ]
        found = [p for p in found if region in ("", p["admin1"].lower(), p["country"].lower())]
        return await self._answer("geocode", request.query, {"results": found} if found else {})

    async def _forecast(self, request):
        query = request.query
        *_, zone, degrees = min(PLACES, key=lambda row: abs(row[1][1] - float(query["latitude"])))
        is_fahrenheit = query["temperature_unit"] == "fahrenheit"
        now, days = datetime.now(ZoneInfo(zone)), int(query["forecast_days"])
        hours = [now.replace(hour=0, minute=0) + timedelta(hours=n) for n in range(24 * days)]

        def reading(name, step, pace=1):
            if "temperature" in name:
                celsius = (
                    degrees + 4 * math.sin(step / 4) + 3 * ("max" in name) - 4 * ("min" in name)
                )
                return round(celsius * 1.8 + 32 if is_fahrenheit else celsius, 1)
            if "code" in name:
                return (2, 3, 61, 63, 3, 2, 0)[step // pace % 7]
            chance = (0, 10, 60, 85, 20, 0, 0)[step // pace % 7]
            return {
                "precipitation_sum": chance // 30,
                "wind_speed_10m": 14,
                "relative_humidity_2m": 55,
            }.get(name, chance)

        def series(section, times):
            names = query[section].split(",")
            return {"time": times} | {
                n: [reading(n, step, len(times) // days // 6 or 1) for step in range(len(times))]
                for n in names
            }

        body = {
            "timezone": zone,
            "utc_offset_seconds": int(now.utcoffset().total_seconds()),
            "current": {"time": f"{now:%FT%H:%M}"}
            | {n: reading(n, 0) for n in query["current"].split(",")},
            "current_units": {
                "temperature_2m": "°F" if is_fahrenheit else "°C",
                "wind_speed_10m": "km/h",
            },
            "hourly": series("hourly", [f"{hour:%FT%H:%M}" for hour in hours]),
            "daily": series("daily", [f"{hour:%F}" for hour in hours[::24]]),
            "daily_units": {"precipitation_sum": "mm"},
        }
        return await self._answer("forecast", query, body)

    async def _searxng(self, request):
        # As the real one does, it ignores names that it does not know.
        named = [
            one for one in request.query.get("engines", "").split(",") if one in ENGINES
        ] or ENGINES
        results = [
            {
                "url": url,
                "title": f"{request.query['q']} at {engine}",
                "content": "A snippet.",
                "engines": [engine],
            }
            for engine in named
            if engine not in self.broken_engines
            for url in (
                f"https://{engine}.example/",
                f"https://www.both.example/page/?utm_source={engine}",
                None,
            )
        ]
        failures = [[engine, "CAPTCHA"] for engine in named if engine in self.broken_engines]
        return await self._answer(
            "searxng", request.query, {"results": results, "unresponsive_engines": failures}
        )

    async def _brave(self, request):
        hit = {"title": "Brave hit", "url": "https://brave.example/", "description": "Q&amp;A"}
        params = dict(request.query, key=request.headers["X-Subscription-Token"])
        return await self._answer("brave", params, {"web": {"results": [hit]}})

    async def _tavily(self, request):
        hit = {"title": "Tavily hit", "url": "https://tavily.example/", "content": "Text"}
        params = dict(await request.json(), key=request.headers["Authorization"])
        return await self._answer("tavily", params, {"results": [hit]})
