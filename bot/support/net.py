"""Outgoing HTTP, through the proxy that the environment names."""

import ipaddress
from functools import lru_cache
from typing import Any
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import aiohttp
from aiohttp.connector import Connection
from aiohttp_socks import ProxyConnectionError, ProxyConnector, ProxyError, ProxyTimeoutError
from yarl import URL

# Under most servers' idle limit, so that a reused connection is seldom already closed.
KEEP_ALIVE_SECONDS = 50


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def proxy_for(url: URL) -> URL | None:
    """The proxy from HTTPS_PROXY, HTTP_PROXY or ALL_PROXY. Loopback and NO_PROXY bypass it."""
    host, proxies = url.host or "", getproxies_environment()
    proxy = proxies.get("https" if url.scheme in ("https", "wss") else "http") or proxies.get("all")
    if not proxy or is_loopback(host) or _is_exempt(host, url.port, proxies):
        return None
    return URL(proxy if "://" in proxy else f"http://{proxy}")


def _is_exempt(host: str, port: int | None, proxies: dict[str, str]) -> bool:
    # The standard library matches names only, but people list networks in NO_PROXY too.
    for entry in proxies.get("no", "").split(","):
        try:
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip(), strict=False):
                return True
        except ValueError:
            continue
    return bool(proxy_bypass_environment(f"{host}:{port}", proxies))


class Connector(aiohttp.TCPConnector):
    """Chooses for each request between a direct connection, an HTTP proxy and a SOCKS proxy."""

    def __init__(self, **options: Any) -> None:
        super().__init__(limit=0, keepalive_timeout=KEEP_ALIVE_SECONDS, **options)
        self._proxy_for = lru_cache(maxsize=256)(proxy_for)
        self._socks: dict[URL, aiohttp.BaseConnector] = {}

    async def connect(
        self,
        req: aiohttp.ClientRequest,
        traces: list[Any],
        timeout: aiohttp.ClientTimeout,  # noqa: ASYNC109
    ) -> Connection:
        proxy = self._proxy_for(req.url.origin())
        if proxy and proxy.scheme.startswith("socks"):
            try:
                return await self._through(proxy).connect(req, traces, timeout)
            except (ProxyConnectionError, ProxyError, ProxyTimeoutError, EOFError) as error:
                cause = OSError(0, str(error))
                raise aiohttp.ClientProxyConnectionError(req.connection_key, cause) from error
        if proxy:
            req.update_proxy(proxy, None, None)
        return await super().connect(req, traces, timeout)

    async def close(self, *, abort_ssl: bool = False) -> None:
        for connector in self._socks.values():
            await connector.close()
        await super().close(abort_ssl=abort_ssl)

    def _through(self, proxy: URL) -> aiohttp.BaseConnector:
        if proxy not in self._socks:
            # Names always resolve at the proxy: where one is needed, local DNS is often wrong.
            url = str(proxy.with_scheme(proxy.scheme.rstrip("ah")))
            self._socks[proxy] = ProxyConnector.from_url(url, rdns=True, limit=0)
        return self._socks[proxy]


def open_session() -> aiohttp.ClientSession:
    """A session that many users can share: it keeps no cookies."""
    return aiohttp.ClientSession(
        connector=Connector(),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=20, sock_connect=10),
    )
