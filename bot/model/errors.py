"""Sorts model servers' failures into the few kinds that call for different handling."""

import json
import re
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from enum import Enum

from bot.support.i18n import N_, _
from bot.support.logs import redact
from bot.support.text import escape, one_line, well_formed


class Failure(Enum):
    """Each value is what the user is told."""

    UNREACHABLE = N_("I cannot reach the model server.")
    SILENT = N_("The model server stopped responding.")
    BUSY = N_("The model server is busy or having trouble.")
    BAD_KEY = N_("The model server refused the API key.")
    NO_CREDIT = N_("The account at the model server has run out of credit.")
    NO_MODEL = N_("The model server does not have this model, or its address is wrong.")
    TOO_LONG = N_("That is too long for the model. Please send less at a time.")
    NO_VISION = N_("This model cannot see pictures. Describe it in words, or try /model.")
    FILTERED = N_("The model server's content filter refused this.")
    MARKUP = N_("The model wrote a tool call that I could not read.")
    EMPTY = N_("The model gave an empty answer.")
    REJECTED = N_("The model server rejected the request.")


PASSING = (Failure.UNREACHABLE, Failure.BUSY)
NEEDS_OPERATOR = (Failure.BAD_KEY, Failure.NO_CREDIT, Failure.NO_MODEL)

# Servers agree on neither status nor code, so wording decides first. The order matters.
_WORDING = {
    Failure.NO_CREDIT: r"insufficient[_ ](user_)?(quota|balance|credit|funds)|credit.balance"
    r"|(spend|usage)_limit_exceeded|exceeded_current_quota|arrearage|余额不足|欠费",
    Failure.BAD_KEY: r"invalid.api.key|api.key.(is.)?(not valid|invalid|expired)|incorrect api key",
    Failure.TOO_LONG: r"context.(length|size|window)|maximum.(prompt|input).length|\"1261\""
    r"|(prompt|input|request).{0,20}too (long|large)|too many (input )?tokens|token limit"
    r"|(prompt|input).{0,30}exceeds|range of input length|reduce the length|超长|超过.{0,12}长度",
    Failure.FILTERED: r"content.(filter|policy|management|exists risk)|data_inspection_failed"
    r"|moderation|high risk|敏感",
    Failure.NO_MODEL: r"model.not.found|decommissioned|deploymentnotfound|模型不存在"
    r"|model.{0,80}(does not exist|not exist|not found|has been (deprecated|retired))"
    r"|(invalid|unknown|not a valid) model",
    Failure.BUSY: r"tool_use_failed",  # The model slipped; it may not the next time.
}
_STATUS = {
    401: Failure.BAD_KEY,
    402: Failure.NO_CREDIT,
    403: Failure.BAD_KEY,
    404: Failure.NO_MODEL,
    410: Failure.NO_MODEL,
    413: Failure.TOO_LONG,
}
# DashScope words its limit for a minute as OpenAI words an empty account.
_THROTTLED = re.compile(r"#token-limit|Throttling\.|per.minute|\b[RT]PM\b", re.IGNORECASE)
_DELAY = re.compile(
    r"(?:(?:try|retrying)(?: again)? (?:in|after)|wait(?: for)?|retry_?delay\W+) ?"
    r"(?P<spoken>(?:\d[\d.]{0,15} ?[hms][a-z]{0,11} ?){1,3})"
    r"|retry.?after(?P<ms>.?ms)?(?:.?seconds)?\W{1,4}(?P<bare>\d{1,9}(?:\.\d+)?)"
    r"|(?P<chinese>\d{1,9} ?(?:秒|分钟))钟?之?后",
    re.IGNORECASE,
)
_UNITS = {"ms": 0.001, "mil": 0.001, "s": 1, "秒": 1, "m": 60, "分": 60, "h": 3600}


class ModelError(Exception):
    def __init__(
        self, kind: Failure, detail: str = "", *, status: int = 0, wait: float = 0
    ) -> None:
        super().__init__(kind.name)
        self.kind, self.detail, self.status, self.wait = kind, redact(detail), status, wait
        self.advice = ""

    def explain(self, *, to_admin: bool) -> str:
        """The server's own words may name accounts and hosts, so only admins see them."""
        lines = [_(self.kind.value), self.advice]
        if to_admin and self.detail:
            lines.append(f"> {escape(one_line(self.detail, 400))}")
        return "\n\n".join(filter(None, lines))


def from_body(body: object, status: int = 0, retry_after: str = "") -> ModelError:
    """`status` is 0 for an error inside a stream, which may carry its own."""
    wait = _seconds(retry_after) or _delay_in(str(body)[:10_000])
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, dict):
        body = body.get("error") or body
    if not status and isinstance(body, dict) and str(body.get("code")).isdigit():
        status = int(body["code"]) if 400 <= int(body["code"]) < 600 else 0
    detail = well_formed(_words(body))[:2000]
    kind = next(
        (k for k, words in _WORDING.items() if re.search(words, detail, re.IGNORECASE)), None
    )
    is_passing = status in (0, 408, 409, 425, 429) or status >= 500
    is_throttled = _THROTTLED.search(detail) and "free allocated" not in detail.lower()
    if (status == 429 and kind is not Failure.NO_CREDIT) or (status in (0, 429) and is_throttled):
        kind = None  # A rate limit may well speak of too many tokens.
    kind = kind or _STATUS.get(status) or (Failure.BUSY if is_passing else Failure.REJECTED)
    return ModelError(kind, detail, status=status, wait=wait)


def _words(body: object) -> str:
    """The text of an error, without the copy of the request that some servers add."""
    if isinstance(body, dict):
        kept = {
            key: value for key, value in body.items() if key not in ("input", "failed_generation")
        }
        code = f' "{kept.pop("code")}"' if kept.get("code") else ""
        return " ".join(filter(None, map(_words, kept.values()))) + code
    if isinstance(body, list):
        return " ".join(map(_words, body))
    return body if isinstance(body, str) else "" if body is None else json.dumps(body)


def _delay_in(body: str) -> float:
    if not (delay := _DELAY.search(body)):
        return 0
    if delay["bare"]:
        return float(delay["bare"]) / (1000 if delay["ms"] else 1)
    words = (delay["spoken"] or delay["chinese"]).lower()
    parts = re.findall(rf"(\d+(?:\.\d+)?) ?({'|'.join(_UNITS)})", words)
    return sum(float(number) * _UNITS[unit] for number, unit in parts)


def _seconds(retry_after: str) -> float:
    with suppress(ValueError):
        return max(0, float(retry_after))
    with suppress(ValueError, TypeError):
        return max(0, (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds())
    return 0
