"""Mends a model's Markdown for chat apps, which have no tables, LaTeX or HTML."""

import re
from collections.abc import Iterator
from typing import Any

import pyromark
from telegramify_markdown.latex_escape.helper import LatexToUnicodeHelper
from wcwidth import wcswidth

from bot.support.text import code_block, escape

PHONE_COLUMNS = 36  # A wider table is written as a list of records.
MAX_LABEL_CHARS = 60

_latex: Any = LatexToUnicodeHelper()
_OPTIONS = pyromark.Options.ENABLE_TABLES
# Every repeat is bounded, which keeps the time linear whatever the text.
_PROSE = re.compile(
    r"""
      (?P<too_deep>^(?:[ \t]{0,8}(?:>|[-*+][ \t]|\d{1,9}[.)][ \t])){20})
    | (?P<math>
          \$\$(?P<block>[^$]{1,1000})\$\$
        | \\\[(?P<bracketed>(?:[^\\]|\\[^\[\]]){1,1000})\\\]
        | \\\((?P<rounded>(?:(?!\\[()]).){1,500})\\\)
        | (?<![0-9A-Za-z])\$(?P<inline>[^\s$](?:[^$\n]{0,300}[^\s$\\])?)\$(?![0-9A-Za-z])
      )
    | (?P<address>https?://(?:[^\s<>*|\[\]\\]|\\[_~$&]){1,2000})
    | (?P<keep>\\. | <https?://[^\s<>]{1,2000}> | <[\w.+-]{1,64}@[\w.-]{1,200}>)
    | (?P<line_break><br\s?/?>)
    | (?P<literal>
          (?<=[0-9A-Za-z)])\*{1,2}(?=[0-9A-Za-z(])  # 2*3, x**2
        | (?<!\w)__[a-z_]{1,30}__(?![0-9A-Za-z])    # __init__
        | (?<=\s)\|\|(?=\s)                         # a || b
      )
    | (?P<bold>\*\*[^\s*](?:[^*\n]{0,300}[^\s*])?\*\*)
    | (?P<commonmark>[<$~])
    """,
    re.VERBOSE | re.MULTILINE,
)
_UNFINISHED_LINK = re.compile(r"\[([^\[\]\n]{0,200})\](?:\([^()\s]{0,2000})?\Z")


def tidy(markdown: str, *, strict: bool) -> str:
    """Rewrite tables and LaTeX, and protect signs that would be misread as markup.

    `strict` is for a CommonMark parser, which drops HTML and is fussy about emphasis.
    """
    source, done = markdown.encode(), 0
    pieces: list[str] = []
    for start, end, replacement in _code_and_tables(markdown, strict):
        pieces += _mend_prose(source[done:start].decode(), strict), replacement
        done = end
    return "".join([*pieces, _mend_prose(source[done:].decode(), strict)])


def close_open_markup(markdown: str) -> str:
    """Make half-written Markdown look as it will when it is finished."""
    head, newline, line = markdown.rpartition("\n")
    if (head.count("```") + line.count("```")) % 2:
        return markdown.rstrip("`") + ("" if line.count("```") else "\n```")
    if "```" in line:
        return markdown
    line = _UNFINISHED_LINK.sub(r"\1", line).rstrip("*`~ ")
    closers = [mark for mark in ("**", "~~", "`") if line.count(mark) % 2]
    closers.sort(key=line.rfind, reverse=True)
    if "**" in closers and re.search(r"[\w)]\*\*[0-9(]", line):  # A power, not an opener.
        closers.remove("**")
    return head + newline + line + "".join(closers)


def _code_and_tables(markdown: str, strict: bool) -> Iterator[tuple[int, int, str]]:
    """The byte range of each, and what to put there."""
    source, table_end, has_code = markdown.encode(), 0, False
    rows: list[list[str]] = []
    may_have_any = re.search(r"[`|\t]|~~~|    ", markdown)
    events: Any = pyromark.events_with_range(markdown, options=_OPTIONS) if may_have_any else ()
    for event, span in events:
        start, end = span["start"], span["end"]
        match event:
            case {"Start": {"Table": _}}:
                rows, table_end = [], end
            case {"Start": "TableHead" | "TableRow"}:
                rows.append([])
            case {"Start": "TableCell"}:
                rows[-1].append(source[start:end].decode().strip().replace(r"\|", "|"))
            case {"End": "Table"}:
                yield start, end, _table(rows, strict)
            case {"Code": _} if start >= table_end:
                yield start, end, source[start:end].decode()
            case {"Start": {"CodeBlock": _}}:
                has_code = False
            case {"Text": text} if text.strip():
                has_code = True
            case {"End": "CodeBlock"}:
                # telegramify-markdown takes quadratic time over empty blocks.
                yield start, end, source[start:end].decode() if has_code else ""


def _table(rows: list[list[str]], strict: bool) -> str:
    plain = [[re.sub(r"^(\*\*|`)(.+)\1$", r"\2", cell) for cell in row] for row in rows]
    widths = [max(map(wcswidth, column)) for column in zip(*plain, strict=False)]
    has_markup = any(re.search(r"\]\(|[\\$<`]|\*\*", cell) for row in plain for cell in row)
    if sum(widths) + 2 * (len(widths) - 1) <= PHONE_COLUMNS and not has_markup:
        plain.insert(1, ["-" * width for width in widths])
        lines = (
            "  ".join(
                cell + " " * (width - wcswidth(cell))
                for cell, width in zip(row, widths, strict=False)
            )
            for row in plain
        )
        return "\n" + code_block("\n".join(line.rstrip() for line in lines)) + "\n"
    header, *body = rows
    records = []
    for column, name in enumerate(header if body else ()):
        if len(name) > MAX_LABEL_CHARS:  # It is shown once, and not in every record.
            records.append(f"({column + 1}) {name}")
            header[column] = plain[0][column] = f"({column + 1})"
    for first, *others in body:
        title = ": ".join(filter(None, (plain[0][0], first.removeprefix("**").removesuffix("**"))))
        facts = (
            f"- {name}: {cell}" for name, cell in zip(header[1:], others, strict=False) if cell
        )
        records.append("\n".join([f"**{title}**" if title else "", *facts]))
    return "\n" + tidy("\n\n".join(records or header), strict=strict) + "\n"


def _mend_prose(text: str, strict: bool) -> str:
    has_one_star = text.count("*") == 1 and not strict

    def mend(match: re.Match[str]) -> str:
        found = match[0]
        match match.lastgroup:
            case "math":
                formula = (
                    match["block"] or match["bracketed"] or match["rounded"] or match["inline"]
                )
                return escape(_readable(formula))
            case "address":  # Discord reads no markup in one, and no escapes either.
                bare = found.replace("\\", "")
                return re.sub(r"[$~]|_(?=.)", r"\\\g<0>", bare) if strict else bare
            case "too_deep":  # An invisible character ends the nesting.
                return found + "\u200b"
            case "line_break":
                return "\n"
            case "literal":
                is_harmless = found == "*" and has_one_star
                return found if is_harmless else re.sub(r"[*_|]", r"\\\g<0>", found)
            case "bold":
                return _bold(match, strict)
            case "commonmark" if strict and not _is_strikethrough(match):
                return "\\" + found
        return found

    return _PROSE.sub(mend, text)


def _is_strikethrough(match: re.Match[str]) -> bool:
    return match[0] == "~" and "~~" in match.string[max(match.start() - 1, 0) : match.end() + 1]


def _bold(match: re.Match[str], strict: bool) -> str:
    bold = f"**{_mend_prose(match[0][2:-2], strict)}**"
    if not strict:
        return bold
    # CommonMark ignores `**“词”**的`. An empty comment beside the stars makes them count.
    before, after = (
        match.string[match.start() - 1 : match.start()],
        match.string[match.end() : match.end() + 1],
    )
    return "<!---->" * before.isalnum() + bold + "<!---->" * after.isalnum()


def _readable(formula: str) -> str:
    converted: str = _latex.convert(formula.strip())
    return converted.strip() or formula
