"""Reads a web page or PDF."""

from yarl import URL

from bot import Result, Source, ToolContext, ToolError, tool
from bot.media.errors import Unreadable
from bot.support.i18n import N_, _
from bot.support.isolate import TooHeavy, isolated
from bot.support.text import code_block
from tools.read_url import guard
from tools.read_url.extract import main_text
from tools.read_url.fetch import fetch

MAX_URL_CHARS = 2_000
MAX_TEXT_BYTES = 11_000
PARSE_SECONDS = 12


@tool(label=N_("Reading"), untrusted=True)
async def read_url(context: ToolContext, url: str) -> Result:
    """Read the main text of a web page or PDF."""
    if len(url) > MAX_URL_CHARS or (address := guard.parse(url)) is None:
        raise ToolError(_("That is not a web link."))
    guard.check_url(address)
    # Before any look-up: a made-up host name is enough to carry private text out.
    known = filter(None, map(guard.parse, context.known_links))
    if _page(address) not in map(_page, known):
        context.require_approval(
            _("Open this link, which you did not give me?") + f"\n{code_block(str(address))}"
        )
    page = await fetch(context, address)
    try:
        title, text, is_whole = await isolated(
            main_text,
            page.content,
            page.content_type,
            page.charset,
            MAX_TEXT_BYTES,
            seconds=PARSE_SECONDS,
        )
    except Unreadable as error:
        raise ToolError(
            _("I cannot read {name}: {reason}.", name=address.host, reason=error)
        ) from None
    except TooHeavy:
        raise ToolError(_("That page is too heavy to read.")) from None
    ending = "" if is_whole and page.is_whole else "\n[Only the start of the page was read.]"
    source = Source(title or str(address.host), str(address))
    return Result(f"{title}\n\n{text}{ending}".strip(), sources=(source,))


def _page(url: URL) -> tuple[object, ...]:
    return (
        url.user,
        url.password,
        url.raw_host,
        url.explicit_port,
        url.path.rstrip("/"),
        url.query_string,
    )
