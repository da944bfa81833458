"""Small helpers for text that came from outside."""

import re
import unicodedata
from urllib.parse import quote

# Only what could start markup, so that ordinary text and links come through unchanged.
_MARKUP = re.compile(r"[\\`*~|\[<$]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|^[#>]", re.MULTILINE)
_LINK = re.compile(
    r"(?:https?://|(?<![a-z0-9@./-])(?=[a-z0-9.-]{1,253}\.[a-z]{2}))[^\s<>\"`，。；！？、（）【】「」“”]+",
    re.IGNORECASE,
)
# Chinese is often typed with a full-width slash, and with no space after the command.
_COMMAND = re.compile(
    r"\s*[/／]([A-Za-z_Ａ-Ｚａ-ｚ0-9]{1,32})(?:@([A-Za-z0-9_]+))?(?=\s|$|[^\x00-\x7f])(.*)",
    re.DOTALL,
)
# Japanese and Korean come first, as they use Chinese characters too.
_SCRIPTS = {
    "ja": "[ぁ-ヿ]",
    "ko": "[가-힣]",
    "zh": "[一-鿿]",
    "ru": "[А-я]",
    "ar": "[ء-ي]",
    "th": "[ก-๛]",
}


def parse_command(text: str) -> tuple[str, str]:
    """A command's name and argument. Text that is no command has no name."""
    match = _COMMAND.match(text)
    return (fold(match[1]), match[3].strip()) if match else ("", text.strip())


def addressee(text: str) -> str:
    """The bot that a command such as `/help@some_bot` names."""
    match = _COMMAND.match(text)
    return match[2] or "" if match else ""


def escape(text: str) -> str:
    """Make text show as written inside Markdown."""
    return _MARKUP.sub(r"\\\g<0>", text)


def link(title: str, url: str) -> str:
    label = escape(one_line(title, 80).replace("[", "(").replace("]", ")"))
    return f"[{label}]({quote(url, safe=':/?#@!&+,;=%')})"


def find_links(text: str) -> list[str]:
    """The links in prose. As it is unclear where one ends, each likely ending is given."""
    return [
        reading
        for url in _LINK.findall(text)[:100]
        for reading in (
            url,
            url.rstrip(".,;:!?'"),
            url.rstrip(".,;:!?')]"),
            re.split(r"[^\x00-\x7f]", url)[0],
        )
    ]


def code_block(text: str) -> str:
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}\n{text}\n{fence}"


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def one_line(text: str, limit: int) -> str:
    return shorten(" ".join(text.split()), limit)


def fold(text: str) -> str:
    """A form in which letter case, outer spaces and full-width characters do not matter."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def well_formed(text: str) -> str:
    """Join surrogate pairs and replace lone halves, which JSON allows and UTF-8 does not."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def script_language(text: str) -> str:
    """The likeliest language for the text's script. Latin has none."""
    return next((code for code, script in _SCRIPTS.items() if re.search(script, text)), "")
