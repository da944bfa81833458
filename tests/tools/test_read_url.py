"""The guard is tried as a pure function, and against servers of this test's own on loopback."""

import asyncio
import ipaddress
import socket

import pytest
from aiohttp import web
from yarl import URL

from bot import ToolError
from bot.support.text import find_links
from bot.toolkit.context import NeedsApproval
from tests.fakes.documents import pdf
from tests.fakes.proxy import FakeProxy
from tools.read_url import guard, read_url

ARTICLE = "蕨类植物喜欢阴凉潮湿的环境。" * 30
PAGE = (
    f"<html><title>蕨</title><body><nav>Menu</nav><article><p>{ARTICLE}</p></article></body></html>"
)
# How the test's own names resolve. Only the first address is treated as public.
NAMES = {"site.example": "127.0.0.1", "inside.example": "127.0.0.2"}


@pytest.mark.parametrize(
    "host",
    [
        *(
            "127.0.0.1",
            "localhost.",
            "10.1.2.3",
            "169.254.169.254",
            "100.100.100.200",
            "0.0.0.0",
            "224.0.0.1",
        ),
        *(
            "2130706433",
            "0x7f.1",
            "0177.0.0.1",
            "127.1",
            "①②⑦.0.0.1",
            "redis",
            "host.docker.internal",
        ),
        *(
            "[::1]",
            "[::ffff:10.0.0.1]",
            "[64:ff9b::a00:1]",
            "[2002:a00:1::]",
            "[fd00::1]",
            "[::10.0.0.1]",
        ),
        "public.example@10.0.0.1",
    ],
)
def test_what_is_not_public(host):
    with pytest.raises(ToolError, match="not on the public internet"):
        guard.check_url(URL(f"http://{host}/"))


def test_what_is_public():
    assert all(
        guard.is_public(ipaddress.ip_address(one))
        for one in ("1.1.1.1", "2606:4700::1", "64:ff9b::101:101")
    )


@pytest.fixture
async def site(serve, monkeypatch):
    visits = []

    async def page(request):
        visits.append(request.path)
        match request.path:
            case "/go":
                raise web.HTTPFound(request.query.get("to", "/go"))
            case "/paper":
                return web.Response(body=pdf("Spores travel far"), content_type="application/pdf")
            case "/endless":
                await (
                    response := web.StreamResponse(headers={"Content-Type": "text/plain"})
                ).prepare(request)
                while True:
                    await response.write(b"words " * 10_000)
        return web.Response(body=PAGE.encode("gbk"), content_type="text/html", charset="gbk")

    def resolve(host, port, *arguments, **options):
        looked_up.append(host)
        if host not in NAMES and host != "127.0.0.1":
            raise socket.gaierror
        return real(NAMES.get(host, host), port, socket.AF_INET, socket.SOCK_STREAM)

    port, real, looked_up = (
        URL(await serve([web.get("/{path:.*}", page)])).port,
        socket.getaddrinfo,
        [],
    )
    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(guard, "is_public", lambda address: str(address) == "127.0.0.1")
    return type(
        "Site",
        (),
        {
            "url": f"http://site.example:{port}",
            "port": port,
            "visits": visits,
            "looked_up": looked_up,
        },
    )


async def test_pages_and_pdfs_are_read_within_limits(site, make_context):
    context = make_context(direct=True)
    assert (await read_url(context, f"{site.url}/go?to=/page")).text == f"蕨\n\n{ARTICLE}"
    assert (await read_url(context, f"{site.url}/paper")).text == "Spores travel far"
    assert (await read_url(context, f"{site.url}/endless")).text.endswith(
        "start of the page was read.]"
    )
    with pytest.raises(ToolError, match="redirects too many"):
        await read_url(context, f"{site.url}/go")


async def test_every_hop_is_judged_when_connecting(site, make_context):
    for target in (f"http://inside.example:{site.port}/", f"http://127.0.0.2:{site.port}/"):
        for url in (target, f"{site.url}/go?to={target}"):
            with pytest.raises(ToolError, match="not on the public internet"):
                await read_url(make_context(direct=True), url)
    assert site.visits == ["/go", "/go"]


async def test_only_links_that_the_user_gave_open_without_approval(site, make_context):
    context = make_context(
        known_links=frozenset(find_links(f"看看{site.url}/page。(or {site.url}/b)."))
    )
    for url in (f"{site.url}/page?word=plum", f"http://plum.site.example:{site.port}/page"):
        with pytest.raises(NeedsApproval, match="plum"):
            await read_url(context, url)
    assert not site.looked_up
    await asyncio.gather(
        read_url(context, f"{site.url}/page/#top"), read_url(context, f"{site.url}/b")
    )
    assert len(site.visits) == 2


async def test_behind_a_proxy_it_works_without_dns_and_stays_guarded(
    site, make_context, monkeypatch
):
    async with FakeProxy() as proxy:
        monkeypatch.setenv("http_proxy", proxy.address)
        context = make_context(direct=True)
        assert ARTICLE in (await read_url(context, f"http://far.example:{site.port}/")).text
        with pytest.raises(ToolError, match="not on the public internet"):
            await read_url(context, f"http://inside.example:{site.port}/")
    assert proxy.hosts == {"far.example"}


async def test_behind_a_proxy_a_name_that_dns_lacks_asks_unless_it_was_typed(
    site, make_context, monkeypatch
):
    url = f"http://far.example:{site.port}/"
    async with FakeProxy() as proxy:
        monkeypatch.setenv("http_proxy", proxy.address)
        with pytest.raises(NeedsApproval, match="through the proxy"):
            await read_url(make_context(known_links={url}), url)
        assert not proxy.hosts
        typed = make_context(known_links={url}, typed_links=lambda: [url])
        assert ARTICLE in (await read_url(typed, url)).text
