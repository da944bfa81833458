"""Keeps `read_url` off this machine and its network."""

import asyncio
import ipaddress
import socket
from contextlib import suppress

import aiohttp
from aiohttp.abc import ResolveResult
from yarl import URL

from bot import ToolContext, ToolError
from bot.support.i18n import _
from bot.support.text import code_block

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

_LOCAL_ENDINGS = (
    ".localhost",
    ".local",
    ".internal",
    ".lan",
    ".home",
    ".corp",
    ".arpa",
    ".svc",
    ".localdomain",
)
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_GLOBAL_IPV6 = ipaddress.ip_network("2000::/3")
# Python calls these global, but they are a cloud host's own services.
_HOST_SERVICES = tuple(map(ipaddress.ip_network, ("168.63.129.16/32", "192.0.0.0/24")))
# Proxy clients such as Clash answer every look-up from this range.
_PLACEHOLDERS = ipaddress.ip_network("198.18.0.0/15")


def parse(typed: str) -> URL | None:
    typed = typed.strip().strip("<>")
    try:
        url = URL(typed if "://" in typed else f"https://{typed}").with_fragment(None)
        return url if url.host and url.scheme in ("http", "https") else None
    except ValueError:
        return None


def is_public(address: Address) -> bool:
    if isinstance(address, ipaddress.IPv6Address):
        inner = address.ipv4_mapped or address.sixtofour
        if address in _NAT64:
            inner = ipaddress.IPv4Address(int(address) & 0xFFFFFFFF)
        if inner:
            return is_public(inner)
        return address in _GLOBAL_IPV6 and address.is_global and not address.teredo
    is_special = address.is_multicast or any(address in network for network in _HOST_SERVICES)
    return address.is_global and not is_special


def check_url(url: URL) -> None:
    """What can be judged with no look-up."""
    host = (url.raw_host or "").lower().rstrip(".")
    if url.scheme not in ("http", "https"):
        raise ToolError(_("That is not a web link."))
    if address := _literal(host):
        if not is_public(address):
            raise refusal()
    elif "." not in host or host.endswith(_LOCAL_ENDINGS) or host.replace(".", "").isdigit():
        raise refusal()


async def check_name_for_proxy(context: ToolContext, url: URL) -> None:
    """A proxy looks the name up itself. Where local DNS knows it too, it must be public."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(
            url.raw_host, None, type=socket.SOCK_STREAM
        )
    except OSError:
        found = []  # Behind a proxy there is often no outside DNS at all.
    addresses = [ipaddress.ip_address(entry[4][0]) for entry in found]
    if not all(is_public(address) or address in _PLACEHOLDERS for address in addresses):
        raise refusal()
    typed_hosts = (typed.raw_host for typed in map(parse, context.typed_links()) if typed)
    if not any(map(is_public, addresses)) and url.raw_host not in typed_hosts:
        question = _("Open this link through the proxy? I cannot tell whether it is public.")
        context.require_approval(f"{question}\n{code_block(str(url))}")


class PublicResolver(aiohttp.ThreadedResolver):
    """Judges the very addresses that will be connected to, so a name cannot change in between."""

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        found = await super().resolve(host, port, family)
        if not all(is_public(ipaddress.ip_address(entry["host"])) for entry in found):
            raise refusal()
        return found


def refusal() -> ToolError:
    return ToolError(_("That address is not on the public internet, so I will not open it."))


def _literal(host: str) -> Address | None:
    with suppress(ValueError):
        return ipaddress.ip_address(host)
    with suppress(OSError, ValueError):  # Old forms, such as 0x7f.1 and 2130706433.
        return ipaddress.IPv4Address(socket.inet_aton(host))
    return None
