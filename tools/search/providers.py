"""The search services, behind one interface."""

import asyncio
import html
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import aiohttp
import msgspec
from msgspec import Struct
from yarl import URL

from bot import ToolContext
from bot.support.net import proxy_for
from bot.support.settings import Settings
from bot.support.threads import Threads

_Value = TypeVar("_Value")


class Query(Struct, frozen=True):
    text: str
    engines: tuple[str, ...] = ()
    language: str = ""
    recency: str = ""


class Hit(Struct, frozen=True):
    title: str
    url: str
    snippet: str
    engines: tuple[str, ...]


class Found(Struct):
    hits: list[Hit]
    failures: dict[str, str] = {}
    """Why, for each engine that failed."""


@dataclass(frozen=True)
class Provider:
    search: Callable[[ToolContext, Query], Awaitable[Found]]
    is_set_up: Callable[[Settings], object]
    has_engine: Callable[[str], bool]
    statuses: Mapping[int, str]


class _Item(Struct):
    """One result, in any of the three services' spellings."""

    title: str | None = None
    url: str | None = None
    content: str | None = None
    description: str | None = None
    engine: str = ""
    engines: tuple[str, ...] = ()

    def hit(self, *engines: str) -> Hit:
        snippet = self.content or html.unescape(self.description or "")
        return Hit(
            self.title or "", self.url or "", snippet, engines or self.engines or (self.engine,)
        )


class _Results(Struct):
    results: list[_Item]
    unresponsive_engines: list[list[Any]] = []


class _BraveResults(Struct):
    web: _Results | None = None


async def _fetch(
    context: ToolContext, method: str, url: str, kind: type[_Value], **options: Any
) -> _Value:
    # A redirect could carry the key, or the query, to another site.
    async with context.http.request(method, url, allow_redirects=False, **options) as response:
        if response.status != 200:
            raise aiohttp.ClientResponseError(response.request_info, (), status=response.status)
        return msgspec.json.decode(await response.read(), type=kind)


def _given(**values: object) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value}


async def _searxng(context: ToolContext, query: Query) -> Found:
    # Quotes keep a word that starts with one of these from being read as an operator.
    text = re.sub(r"(?<!\S)[!:<?]\S*", r'"\g<0>"', query.text)
    params = _given(
        q=text,
        format="json",
        engines=",".join(query.engines),
        language=query.language,
        time_range=query.recency,
    )
    origin = context.settings.searxng_url.removesuffix("/search")
    answer = await _fetch(context, "GET", f"{origin}/search", _Results, params=params)
    failures = {str(engine): str(why) for engine, why, *_ in answer.unresponsive_engines}
    return Found([item.hit() for item in answer.results if item.url], failures)


async def _brave(context: ToolContext, query: Query) -> Found:
    language = {"zh": "zh-hans", "ja": "jp", "pt": "pt-br"}.get(query.language, query.language)
    params = _given(
        q=" ".join(query.text.split()[:50]),
        count=10,
        text_decorations="false",
        search_lang=language,
        freshness=query.recency and f"p{query.recency[0]}",
    )
    url = f"{context.settings.brave_api_url}/res/v1/web/search"
    headers = {"X-Subscription-Token": context.settings.brave_api_key, "Accept": "application/json"}
    answer = await _fetch(context, "GET", url, _BraveResults, params=params, headers=headers)
    return Found([item.hit("brave") for item in answer.web.results] if answer.web else [])


async def _tavily(context: ToolContext, query: Query) -> Found:
    body = _given(query=query.text, max_results=10, time_range=query.recency)
    url = f"{context.settings.tavily_api_url}/search"
    headers = {"Authorization": f"Bearer {context.settings.tavily_api_key}"}
    answer = await _fetch(context, "POST", url, _Results, json=body, headers=headers)
    return Found([item.hit("tavily") for item in answer.results])


# For any other name, ddgs quietly uses engines of its own choice.
_DDGS_ENGINES = ("duckduckgo", "yahoo", "startpage", "wikipedia")
_DDGS_REGIONS = {"": "us-en", "en": "us-en", "zh": "cn-zh", "ja": "jp-ja", "ko": "kr-ko"}
_ddgs_threads = Threads("ddgs")


async def _ddgs(_context: ToolContext, query: Query) -> Found:
    # Left to itself it would try encyclopaedias first.
    backends = query.engines or (",".join(_DDGS_ENGINES[:3]),)
    lists = await asyncio.gather(
        *(_ddgs_threads.run(partial(_ask_ddgs, query, one)) for one in backends)
    )
    names = query.engines or ("ddgs",)
    why = "blocked, unreachable or without results; it does not tell which"
    hits = [
        Hit(item.get("title", ""), item.get("href", ""), item.get("body", ""), (name,))
        for name, items in zip(names, lists, strict=True)
        for item in items
    ]
    return Found(hits, {name: why for name, items in zip(names, lists, strict=True) if not items})


def _ask_ddgs(query: Query, backend: str) -> list[dict[str, Any]]:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    proxy = proxy_for(URL("https://duckduckgo.com"))
    region = _DDGS_REGIONS.get(query.language, f"{query.language}-{query.language}")
    try:
        return DDGS(proxy=str(proxy) if proxy else None, timeout=5).text(
            query.text,
            region=region,
            timelimit=query.recency[:1] or None,
            max_results=10,
            backend=backend,
        )
    except DDGSException:
        return []


_BUSY, _BAD_KEY, _SPENT = "rate-limited", "its key was refused", "its credit is used up"
PROVIDERS = {
    "searxng": Provider(
        _searxng,
        lambda settings: settings.searxng_url,
        lambda engine: engine != "tavily",
        {403: "add json to search.formats in its settings.yml", 429: "turn its limiter off"},
    ),
    "brave": Provider(
        _brave,
        lambda settings: settings.brave_api_key,
        "brave".__eq__,
        {401: _BAD_KEY, 422: _BAD_KEY, 429: _BUSY},
    ),
    "tavily": Provider(
        _tavily,
        lambda settings: settings.tavily_api_key,
        "tavily".__eq__,
        {401: _BAD_KEY, 429: _BUSY, 432: _SPENT, 433: _SPENT},
    ),
    "ddgs": Provider(_ddgs, lambda _settings: True, _DDGS_ENGINES.__contains__, {}),
}
