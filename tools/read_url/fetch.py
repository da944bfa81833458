"""Downloads a page within limits, with every hop guarded."""

import asyncio
from dataclasses import dataclass

import aiohttp
from yarl import URL

from bot import ToolContext, ToolError
from bot.support.i18n import _
from bot.support.net import proxy_for
from tools.read_url import guard

MAX_PAGE_BYTES = 3 * 2**20
MAX_PDF_BYTES = 20 * 2**20
MAX_REDIRECTS = 5
MAX_SECONDS = 15

_HEADERS = {
    "User-Agent": "Mozilla/5.0 (compatible; Errand)",
    "Accept": "text/html,application/pdf,*/*;q=0.5",
}


@dataclass(frozen=True)
class Page:
    content: bytes
    content_type: str
    charset: str | None
    is_whole: bool


async def fetch(context: ToolContext, url: URL) -> Page:
    connector = aiohttp.TCPConnector(resolver=guard.PublicResolver())
    try:
        async with (
            asyncio.timeout(MAX_SECONDS),
            aiohttp.ClientSession(connector=connector) as direct,
        ):
            for _hop in range(MAX_REDIRECTS + 1):
                guard.check_url(url)
                if proxy := proxy_for(url):
                    await guard.check_name_for_proxy(context, url)
                session = context.http if proxy else direct
                async with session.get(url, headers=_HEADERS, allow_redirects=False) as response:
                    if response.status // 100 != 3 or "Location" not in response.headers:
                        return await _read(response)
                    url = url.join(URL(response.headers["Location"]))
    except TimeoutError:
        raise ToolError(_("The page took too long to load.")) from None
    except (aiohttp.ClientError, ValueError):
        raise ToolError(_("I could not connect to that site.")) from None
    raise ToolError(_("The page redirects too many times."))


async def _read(response: aiohttp.ClientResponse) -> Page:
    kind = response.content_type
    if response.status >= 300:
        raise ToolError(_("The site answered with error {status}.", status=response.status))
    if kind.startswith(("image/", "audio/", "video/")):
        raise ToolError(_("That link is not a page or a PDF."))
    # Half a page can be read. Half a PDF cannot.
    is_file = kind in ("application/pdf", "application/octet-stream")
    limit, content = MAX_PDF_BYTES if is_file else MAX_PAGE_BYTES, bytearray()
    async for chunk in response.content.iter_chunked(2**16):
        content += chunk
        if is_file and max(len(content), response.content_length or 0) > limit:
            raise ToolError(_("That file is over the limit of {most} MB.", most=limit >> 20))
        if len(content) > limit:
            # Not in mid-character, which would hide what encoding it is in.
            end = max(content.rfind(b"\n"), content.rfind(b" "), limit // 2)
            return Page(bytes(content[:end]), kind, response.charset, is_whole=False)
    return Page(bytes(content), kind, response.charset, is_whole=True)
