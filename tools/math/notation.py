"""Turns the many ways of typing a sum into one, and cuts it into tokens."""

import re
import unicodedata

from bot import ToolError
from bot.support.i18n import _
from tools.math.functions import OTHER_NAMES, TAKES_SEVERAL

_SIGNS = str.maketrans(
    {
        "×": "*",
        "·": "*",
        "⋅": "*",
        "∗": "*",
        "✕": "*",
        "÷": "/",
        "∕": "/",
        "⁄": "/",
        "−": "-",
        "–": "-",
    }
    | {
        "—": "-",
        "。": ".",
        "、": ", ",
        "[": "(",
        "]": ")",
        "{": "(",
        "}": ")",
        "【": "(",
        "】": ")",
    }
    | {"π": " pi ", "τ": " tau ", "$": "", "¥": "", "€": "", "£": "", "`": "", "\u200b": ""}
)
_WORDS = {
    "**": "^", "x": "*", "times": "*", "of": "*", "plus": "+", "minus": "-", "percent": "%",
    "deg": "°", "degree": "°", "度": "°", "radian": "rad", "根号": "√",
    "加": "+", "加上": "+", "减": "-", "减去": "-", "乘": "*", "乘以": "*", "除以": "/", "的": "*",
}  # fmt: skip
_TOKEN = re.compile(
    r"\s*(0x[0-9a-f]+(?<!x\d)|0b[01]+|(?:\d[\d_]*\.?\d*|\.\d+)(?:e[+-]?\d+)?|log(?:2|10)(?=\s*\()|atan2"
    r"|[a-z_]+|\*\*|//|!!|根号|[加减]上?去?|[乘除]以|,\s|\S)",
    re.ASCII,
)


def normalise(expression: str) -> str:
    # Compatibility forms would flatten 2³ to 23, and 1½ to 11/2.
    text = re.sub("[⁻⁺]?[⁰¹²³⁴-⁹]+", r"^(\g<0>)", expression.replace("º", "°"))
    text = re.sub("[¼-¾⅐-⅞]", r" \g<0>", text)
    text = " ".join(unicodedata.normalize("NFKC", text).translate(_SIGNS).split())
    text = re.sub(
        r"^(?:what is |what's |calculate |convert |计算|=)", "", text, flags=re.IGNORECASE
    )
    return re.sub(r"(?:等于|是)(?:多少|几)$", "", text.rstrip("=? ")).strip()


def tokenise(text: str) -> list[str]:
    text = re.sub(r"\b(?:math|numpy|np|statistics)\.", "", text.lower()).replace("divided by", "/")
    text = re.sub(
        r"(?<![\d.])\d{1,3}(?:[ ']\d{3})+(?![\d/])", lambda m: re.sub("[ ']", "", m[0]), text
    )
    tokens = [_WORDS.get(t) or OTHER_NAMES.get(t, t) for t in _TOKEN.findall(text)]
    return _without_thousands(tokens)


def _without_thousands(tokens: list[str]) -> list[str]:
    """A comma parts arguments in `max(100,200)`, and thousands in `1,000` or `max(1,000, 2)`."""
    lists = _enclosing_lists(tokens)
    spaced = {where for token, where in zip(tokens, lists, strict=True) if token == ", "}
    kept: list[str] = []
    for token, where in zip(tokens, lists, strict=True):
        if kept[-1:] == [","] and re.fullmatch(r"\d{3}(\.\d*)?", token) and _may_lead(kept):
            looks_like_thousands = token.startswith("0") or len(kept[-2]) != 3
            if not where or (where in spaced and looks_like_thousands):
                kept[-2:] = [f"{kept[-2]}_{token}"]
                continue
            if where in spaced or token.startswith("0"):
                raise ToolError(
                    _("It is unclear what the commas mean. Leave out those in numbers.")
                )
        kept.append(token)
    return [token.strip() for token in kept]


def _enclosing_lists(tokens: list[str]) -> list[int]:
    """For each token, where its list of arguments opens; 0 if it is not directly in one."""
    found, opened = [], [0]
    for at, token in enumerate(tokens):
        if token == "(":
            before = tokens[at - 1] if at else ""
            opened.append(at if before in TAKES_SEVERAL or (before == "(" and opened[-1]) else 0)
        elif token == ")" and len(opened) > 1:
            opened.pop()
        found.append(opened[-1])
    return found


def _may_lead(kept: list[str]) -> bool:
    return len(kept) > 1 and bool(re.fullmatch(r"[1-9]\d{0,2}(_\d{3})*", kept[-2]))
