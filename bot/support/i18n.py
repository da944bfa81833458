"""The bot's own words, from the gettext catalogues in `locales/`."""

from contextvars import ContextVar
from functools import cache
from pathlib import Path

import polib

from bot.support.text import fold

_CATALOGUES = {path.stem: path for path in Path(__file__).parents[1].glob("locales/*.po")}
LANGUAGES = ("en", *sorted(_CATALOGUES))

# Each turn is a task of its own, so each has its own language.
language: ContextVar[str] = ContextVar("language", default="en")


def _(message: str, /, **values: object) -> str:
    """Translate into the present language and fill in the `{names}`."""
    text = translate(message, language.get())
    return text.format(**values) if values else text


def N_(message: str) -> str:  # noqa: N802 - gettext's own name for it
    """Mark a message for the catalogues that is translated later."""
    return message


def translate(message: str, code: str) -> str:
    return _catalogue(code).get(message, message)


def language_name(code: str) -> str:
    # Translators: the name of your own language, in that language.
    return translate(N_("English"), code)


def match_language(wish: str) -> str | None:
    """The language of a locale such as `zh-Hans`, if the bot speaks it."""
    wish = fold(wish).replace("_", "-")
    return next((code for code in (wish, wish.partition("-")[0]) if code in LANGUAGES), None)


@cache
def _catalogue(code: str) -> dict[str, str]:
    if code not in _CATALOGUES:
        return {}
    entries = polib.pofile(str(_CATALOGUES[code]), encoding="utf-8").translated_entries()
    return {entry.msgid: entry.msgstr for entry in entries}
