"""Commands that run one tool, with no model."""

import re

from bot.commands.registry import command
from bot.engine.command import Request
from bot.jobs import Answer
from bot.support.i18n import N_, _
from bot.support.text import escape, one_line

_UNIT_AT_END = re.compile(
    r"(.+?)[\s,，]+(?:in\s+)?(celsius|fahrenheit|°\s?[cf]|℃|℉|摄氏度?|华氏度?)", re.IGNORECASE
)


@command("weather", N_("Show the weather and a forecast"), N_("place"), required=True)
async def weather(request: Request, place: str) -> Answer | str:
    if not (place := place or request.incoming.location):
        return _("Name a place. For example: /weather Paris, Texas")
    match = _UNIT_AT_END.fullmatch(place[:300])
    place, unit = match.groups() if match else (place, None)
    return await request.chat.run_tool("get_weather", location=place, unit=unit)


@command("calc", N_("Work out a sum or convert units"), N_("expression"), required=True)
async def calc(request: Request, expression: str) -> Answer | str:
    if not (expression := expression or request.incoming.quote):
        return _("Give me a sum. For example: /calc 15% of 240")
    return await request.chat.run_tool("calculate_math", expression=expression)


@command("search", N_("Search the web"), N_("query"), required=True)
async def search(request: Request, query: str) -> Answer | str:
    if not (query := query or request.incoming.quote):
        return _("Say what to search for. For example: /search how to grow ferns")
    return await request.chat.run_tool("web_search", query=query)


@command("tools", N_("List the tools that you may use"), personal=True)
async def tools(request: Request, _argument: str) -> str:
    lines = [
        f"- `{name}`: {escape(one_line(tool.description, 120))}"
        + (" " + _("(asks for approval)") if tool.side_effects and not tool.pre_approved else "")
        for name, tool in request.chat.tools.items()
    ]
    return "\n".join(lines) or _("There are no tools here.")
