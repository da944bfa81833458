"""Asks the providers in turn, and merges what they find."""

import asyncio
import itertools

import aiohttp
import msgspec
from msgspec.structs import replace
from yarl import URL

from bot import ToolContext
from bot.support.text import one_line, well_formed
from tools.search.providers import PROVIDERS, Found, Hit, Provider, Query

MAX_HITS = 8
PROVIDER_SECONDS = 7  # All four fit within a tool's time.


async def search(context: ToolContext, query: Query) -> Found:
    settings = context.settings
    names = settings.search_providers or PROVIDERS
    providers = {name: PROVIDERS[name] for name in names if PROVIDERS[name].is_set_up(settings)}
    if query.engines:
        return await _search_engines(context, query, list(providers.values()))
    failures: dict[str, str] = {}
    for name, provider in providers.items():
        found = await _ask(context, provider, query, (name,))
        if found.hits or not found.failures:
            return Found(_merged([found.hits]))
        failures |= found.failures
    return Found([], failures or {"search": "no provider is set up"})


async def _search_engines(context: ToolContext, query: Query, providers: list[Provider]) -> Found:
    """Only the engines that were asked for. Another's results never stand in for theirs."""
    left = dict.fromkeys(query.engines, "no provider here has it")
    lists: list[list[Hit]] = []
    for provider in providers:
        if not (engines := tuple(filter(provider.has_engine, left))):
            continue
        found = await _ask(context, provider, replace(query, engines=engines), engines)
        for engine in engines:
            if hits := [hit for hit in found.hits if engine in hit.engines]:
                lists.append(hits)
                del left[engine]
            else:
                left[engine] = found.failures.get(engine, "it found nothing, or is not set up")
    return Found(_merged(lists), left)


async def _ask(
    context: ToolContext, provider: Provider, query: Query, names: tuple[str, ...]
) -> Found:
    try:
        async with asyncio.timeout(PROVIDER_SECONDS):
            return await provider.search(context, query)
    except aiohttp.ClientResponseError as error:
        why = provider.statuses.get(error.status, f"HTTP {error.status}")
    except (aiohttp.ClientError, TimeoutError):
        why = "no answer"
    except msgspec.DecodeError:
        why = "an answer that is not search results"
    return Found([], dict.fromkeys(names, why))


def _merged(lists: list[list[Hit]]) -> list[Hit]:
    """The best of each list first. A page that several found counts once."""
    merged: dict[str, Hit] = {}
    for hit in filter(None, itertools.chain.from_iterable(itertools.zip_longest(*lists))):
        if not (key := _page(hit.url)):
            continue
        first = merged.get(key, hit)
        merged[key] = Hit(
            one_line(well_formed(first.title or first.url), 150),
            first.url,
            one_line(well_formed(first.snippet or hit.snippet), 300),
            tuple(dict.fromkeys(first.engines + hit.engines)),
        )
    return list(merged.values())[: max(MAX_HITS, 3 * len(lists))]


def _page(address: str) -> str:
    """The same for two links to one page, and empty for what is no web link."""
    try:
        url = URL(address)
    except ValueError:
        return ""
    if url.scheme not in ("http", "https") or not url.raw_host or len(address) > 1000:
        return ""
    query = sorted(pair for pair in url.query.items() if not pair[0].startswith("utm_"))
    return f"{url.raw_host.removeprefix('www.')}{url.path.rstrip('/')}{query}"
