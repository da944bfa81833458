"""Daily token budgets. Admins have none."""

from datetime import UTC, datetime

from bot.core.request import Problem, Request
from bot.store import usage
from bot.support.i18n import _
from bot.support.zones import zone_label


def check(request: Request) -> None:
    standing, settings = request.standing, request.app.settings
    if standing.is_admin:
        return
    if 0 < settings.daily_tokens <= standing.spent:
        words = _("You have used up today's token budget.")
    elif 0 < settings.total_daily_tokens <= standing.spent_by_non_admins:
        words = _("The bot has used up its token budget for today.")
    else:
        return
    request.outcome = "over_budget"
    raise Problem(f"{words} {renewal(request)}")


def renewal(request: Request) -> str:
    midnight = usage.next_midnight(request.app.settings.timezone)
    hours, minutes = divmod(int((midnight - datetime.now(UTC)).total_seconds()) // 60 + 1, 60)
    zone = request.standing.zone
    return _(
        "It renews in {hours} h {minutes} min, at {time} ({zone}).",
        hours=hours,
        minutes=minutes,
        time=f"{midnight.astimezone(zone):%H:%M}",
        zone=zone_label(zone),
    )
