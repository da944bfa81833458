"""Logs as `key=value` lines that hold no secret and no message text."""

import json
import logging
import re
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from urllib.parse import quote

# Local servers take placeholder keys such as "ollama", which are also ordinary words.
MIN_SECRET_CHARS = 8
_HIDDEN = "[secret]"

turn_id: ContextVar[str] = ContextVar("turn_id", default="")

_secrets: set[str] = set()
_keys: dict[str, str] = {}  # What is replaced even in prose, and by what.
# One or two plain words, or a plain number.
_ORDINARY = re.compile(r"(?!sk-)[A-Za-z][a-z]{0,11}([-_ ][a-z]{1,12})?|[A-Z]{1,12}|\d{1,12}")
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s]+)@")
_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "taskName"}


def keep_secret(*values: str) -> None:
    """From now on, `redact` hides these."""
    for value in values:
        if len(value) >= MIN_SECRET_CHARS:
            _secrets.update(forms := (value, quote(value, safe="")))
            if _ORDINARY.fullmatch(value):
                _keys[f":{value}@"] = f":{_HIDDEN}@"
            else:
                _keys.update(dict.fromkeys(forms, _HIDDEN))


def keep_password_secret(url: str) -> None:
    keep_secret(*_URL_PASSWORD.findall(url))


def redact(text: str) -> str:
    """For logs and error messages, where a secret is likelier than the same word by chance."""
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, _HIDDEN)
    return text


def hide_keys(text: str) -> str:
    """For answers and results. A password that is an ordinary word is hidden only in a URL."""
    for key, stand_in in list(_keys.items()):
        text = text.replace(key, stand_in)
    return text


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "msg": record.getMessage(),
            "turn": turn_id.get(),
        } | {name: value for name, value in vars(record).items() if name not in _STANDARD_FIELDS}
        if record.exc_info and record.exc_info[1]:
            fields["error"] = _trace(record.exc_info[1])
        return " ".join(f"{name}={_value(value)}" for name, value in fields.items() if value != "")


def _value(value: object) -> str:
    text = _URL_PASSWORD.sub("://[secret]@", redact(str(value)))
    return text if re.fullmatch(r"[\w.:/+@-]+", text) else json.dumps(text, ensure_ascii=False)


def _trace(error: BaseException) -> str:
    """The type and the frames. An exception's own message often quotes what a user wrote."""
    if isinstance(error, BaseExceptionGroup):
        return "; ".join(map(_trace, error.exceptions))
    frames = reversed(traceback.extract_tb(error.__traceback__))
    places = (f"{'/'.join(f.filename.split('/')[-2:])}:{f.lineno} {f.name}" for f in frames)
    return f"{type(error).__name__} at {' < '.join(places)}"


def configure_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    # Below WARNING the libraries log whole messages, so the level applies to Errand alone.
    threshold = logging.getLevelNamesMapping()[level.upper()]
    logging.basicConfig(level=max(threshold, logging.WARNING), handlers=[handler], force=True)
    for package in ("bot", "adapters", "tools"):
        logging.getLogger(package).setLevel(threshold)
    # These quote payloads even in their errors. Errand logs the same failures itself.
    for library in ("telegram", "mcp", "client"):
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
