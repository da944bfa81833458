import pytest
from aiohttp import web
from ddgs.engines.duckduckgo import Duckduckgo

from bot import ToolError
from bot.toolkit.tool import build_tool
from tests.fakes.services import FakeServices
from tools.search import web_search


@pytest.fixture
def services():
    return FakeServices()


@pytest.fixture
async def search(services, serve, make_context):
    url = await serve(services.routes())
    variables = dict.fromkeys(("SEARXNG_URL", "BRAVE_API_URL", "TAVILY_API_URL"), url)
    variables |= {"BRAVE_API_KEY": "brave-key", "TAVILY_API_KEY": "tavily-key"}

    def ask(query, providers="searxng, Brave, tavily", **more):
        context = make_context(variables | {"ERRAND_SEARCH_PROVIDERS": providers})
        return build_tool(web_search).run(context, {"query": query, **more})

    return ask


async def test_results_of_several_engines_are_merged(search):
    result = await search("ferns", engines=["Google", "百度", "brave"])
    hosts = [source.url.split("/")[2] for source in result.sources]
    assert hosts == ["google.example", "baidu.example", "brave.example", "www.both.example"]
    assert "[google, baidu]" in result.text


async def test_an_engine_that_is_unavailable_is_never_stood_in_for(search, services):
    services.broken_engines = ["google"]
    assert (await search("a", engines="google,bing")).text.startswith(
        "Not available: google (CAPTCHA)."
    )
    for providers, engine in (("searxng", "google"), ("searxng", "altavista"), ("ddgs", "baidu")):
        with pytest.raises(ToolError, match=f"Not available: {engine}"):
            await search("a", providers, engines=[engine])


async def test_failover_carries_language_and_recency(search, services):
    services.broken_engines = ["baidu", "google", "bing"]
    services.status["brave"] = 429
    assert "Tavily hit" in (await search("蕨类 !!g :fr", recency="Week")).text
    searxng, brave, tavily = (params for _, params in services.calls)
    assert (searxng["q"], searxng["language"], searxng["time_range"]) == (
        '蕨类 "!!g" ":fr"',
        "zh",
        "week",
    )
    assert (brave["search_lang"], brave["freshness"], brave["key"]) == (
        "zh-hans",
        "pw",
        "brave-key",
    )
    assert (tavily["time_range"], tavily["key"]) == ("week", "Bearer tavily-key")


async def test_an_outage_is_an_outage_and_only_results_are_cached(search, services):
    services.status = {"searxng": 403, "brave": 422, "tavily": 432}
    with pytest.raises(
        ToolError, match=r"could not be done.*search.formats.*key was refused.*used up"
    ):
        await search("ferns")
    services.status.clear()
    assert await search("ferns") == await search(" ferns")
    assert len(services.asked("searxng")) == 2


async def test_ddgs(search, serve, monkeypatch):
    page = (
        '<div class="body"><h2>Ferns</h2><a href="https://ferns.example/">They are green</a></div>'
    )

    async def results(request):
        return web.Response(
            text=page if request.query["q"] == "ferns" else "<p>", content_type="text/html"
        )

    monkeypatch.setattr(Duckduckgo, "search_url", await serve([web.get("/", results)]))
    result = await search("ferns", "ddgs", engines=["duckduckgo"])
    assert result.text.startswith("Ferns [duckduckgo]\nhttps://ferns.example/\nThey are green\n\n")
    with pytest.raises(ToolError, match="blocked"):
        await search("moss", "ddgs", engines=["duckduckgo"])
