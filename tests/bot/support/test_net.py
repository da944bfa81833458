import pytest
from yarl import URL

from bot.support.net import proxy_for
from tests.fakes.proxy import FakeProxy


@pytest.mark.parametrize("scheme", ["http", "socks5h"])
async def test_every_connection_uses_the_proxy_except_loopback(world, monkeypatch, scheme):
    def far(name, path="", scheme="http"):
        return world.url.replace("http://127.0.0.1", f"{scheme}://{name}.example") + path

    async with FakeProxy() as proxy:
        login = "name:proxy-password@" if scheme == "http" else ""
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://{login}{proxy.address}")
        await world.start(
            "telegram discord",
            TELEGRAM_API_URL=far("telegram"),
            DISCORD_API_URL=far("rest", "/api/v10"),
            DISCORD_GATEWAY_URL=far("gateway", "/gateway/", "ws"),
            SEARXNG_URL=far("search"),
        )
        assert (await world.ask("hi")).text == "Re: hi"
        assert "ferns" in (await world.ask("/search ferns", on=world.discord)).text
        await world.stop()
    assert proxy.hosts == {f"{name}.example" for name in ("telegram", "rest", "gateway", "search")}
    assert all("Proxy-Authorization: Basic" in head for head in proxy.heads)


def test_no_proxy(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://proxy.example:1")
    monkeypatch.setenv("NO_PROXY", "searxng, .lan,10.0.0.0/8")
    hosts = ["searxng:8080", "model.lan", "10.2.3.4", "[::1]", "localhost", "api.example"]
    assert [bool(proxy_for(URL(f"https://{host}"))) for host in hosts] == [*[False] * 5, True]
