"""Web search."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator

from bot import Result, Source, ToolContext, ToolError, tool
from bot.support.i18n import N_, _
from bot.support.text import escape, fold, link, script_language
from tools.search.failover import search
from tools.search.providers import Found, Query

CACHE_SECONDS, RECENT_CACHE_SECONDS = 900, 180
MAX_QUERY_CHARS = 400
MAX_ENGINES = 8
_ENGINE_NAMES = {
    "百度": "baidu",
    "谷歌": "google",
    "必应": "bing",
    "搜狗": "sogou",
    "ddg": "duckduckgo",
}
# Small models narrow a search unasked, and give up when it does not help.
_IF_NARROWED = " Unless the user asked for them, leave out engines and recency."
_IF_NO_USE = (
    "(End of results. If they do not help, answer from what you know, or say that you do not.)"
)


def _names(value: object) -> object:
    """Small models, and people at the command line, give a list as one string."""
    return re.split("[,，、]", value.strip("[]")) if isinstance(value, str) else value


Recency = Annotated[
    Literal["day", "week", "month", "year"], BeforeValidator(lambda v: fold(str(v)))
]


@tool(label=N_("Search"), untrusted=True)
async def web_search(
    context: ToolContext,
    query: str,
    engines: Annotated[list[str], BeforeValidator(_names)] | None = None,
    language: str = "",
    recency: Recency | None = None,
) -> Result:
    """Search the web for news, or for facts that you do not know.

    Args:
        engines: Only if the user names some, such as baidu, google or bing.
        language: A code such as zh.
    """
    if not 0 < len(query := " ".join(query.split())) <= MAX_QUERY_CHARS:
        raise ToolError(_("A search takes 1 to {most} characters.", most=MAX_QUERY_CHARS))
    named = (fold(engine).strip("\"' ") for engine in engines or ())
    wanted = tuple(dict.fromkeys(_ENGINE_NAMES.get(name, name) for name in named if name))
    if len(wanted) > MAX_ENGINES or not all(
        re.fullmatch(r"[\w. -]{1,30}", name) for name in wanted
    ):
        raise ToolError(f"Name up to {MAX_ENGINES} engines, each as one item.")
    asked = Query(query, wanted, _language(language, query), recency or "")
    found = await context.cache.get(
        ("search", asked),
        Found,
        lambda: search(context, asked),
        seconds=RECENT_CACHE_SECONDS if recency else CACHE_SECONDS,
        keep=lambda found: bool(found.hits) and not found.failures,
    )
    if context.direct:
        return _result(found)
    return _result(found, _IF_NARROWED if wanted or recency else "", _IF_NO_USE)


def _language(wish: str, query: str) -> str:
    if code := re.fullmatch(r"([a-z]{2})([-_]\w+)?", fold(wish)):
        return code[1]
    # Many languages share the other scripts, and a wrong one would filter their pages out.
    return guess if (guess := script_language(query)) in ("ja", "ko", "zh") else ""


def _result(found: Found, advice: str = "", ending: str = "") -> Result:
    failures = "; ".join(f"{engine} ({why})" for engine, why in found.failures.items())
    remark = _("Not available: {engines}.", engines=failures) if failures else ""
    if not found.hits and failures:
        raise ToolError(_("The search could not be done.") + f" {remark}{advice}")
    if not found.hits:
        return Result(_("The search found nothing.") + advice)
    plain = [
        f"{hit.title} [{', '.join(hit.engines)}]\n{hit.url}\n{hit.snippet}" for hit in found.hits
    ]
    shown = [f"{link(hit.title, hit.url)}\n{escape(hit.snippet)}" for hit in found.hits]
    return Result(
        "\n\n".join([remark, *plain, ending]).strip(),
        "\n\n".join([*shown, escape(remark)]).strip(),
        sources=tuple(Source(hit.title, hit.url) for hit in found.hits),
    )
