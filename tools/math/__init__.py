"""The calculator."""

import re

from bot import Result, ToolContext, ToolError, tool
from bot.support.i18n import N_, _
from bot.support.isolate import TooHeavy, isolated
from bot.support.text import escape, one_line

MAX_CHARS = 10_000
MAX_SECONDS = 8  # A backstop: sizes are checked before anything is worked out.
_NO_SUM = "This tool takes only formulas, and knows no facts. To find a fact, call web_search."


@tool(label=N_("Sum"))
async def calculate_math(context: ToolContext, expression: str) -> Result:
    """Calculate with numbers, or convert units.

    Args:
        expression: Such as "2^10 / 3", "15% of 240", "sqrt(2)" or "5 km to miles".
    """
    if len(expression) > MAX_CHARS:
        raise ToolError(_("That is over the limit of {most} characters.", most=MAX_CHARS))
    try:
        value = await isolated(_calculate, expression, seconds=MAX_SECONDS)
    except TooHeavy:
        raise ToolError(_("That takes too long to work out.")) from None
    except ToolError as error:
        if context.direct:
            raise
        is_prose = len(re.findall(r"[A-Za-z]{3,}|[^\x00-\x7f\W]{2}", expression)) > 3
        raise ToolError(
            _NO_SUM if is_prose else f"{error} Call it again with only a formula."
        ) from None
    asked = one_line(expression, 200).rstrip("=＝?？ ")
    # Given a bare number, small models go on calling tools.
    return Result(
        value if context.direct else _("The result is {value}", value=value),
        escape(f"{asked} = {value}"),
    )


def _calculate(expression: str) -> str:
    from tools.math.calculate import calculate

    return calculate(expression)
