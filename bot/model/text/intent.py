"""Judges by the words around a call whether the model makes it, or only shows it.

The plainer a call's form, the more those words must promise it.
"""

import re

from bot.model.text.forms import Run

NEAR_CHARS = 600  # Words further from a call say nothing of it.

_SENTENCE_BREAK = re.compile(r"(?<=[.!?])(?<!e\.g\.)\s+|(?<=[。！？\n])")
_ACTS = re.compile(
    r"(?:\blet(?: me|['’]s| us)|\bI['’]ll|\bI will|\bI(?:['’]m| am) going to|\bI need to)"
    r" (?:(?!not|never|show|explain)\w+ ){0,3}?(?:check|look|search|call|use|fetch|get|find|do|try"
    r"|calculate|compute|convert|work|set|schedule|save|remember|read|open|run|query|retrieve)\b"
    r"|(?:^|[.!,] |\bI['’]m |\bI am )(?:checking|searching|fetching|looking|calculating)\b"
    r"|(?:我|正在|马上)[^，。不\n]{0,8}(?:查|搜|算|调用|使用|设置|获取|记|看)",
    re.IGNORECASE | re.MULTILINE,
)
_AWAITS = re.compile(
    r"one moment|please wait|hold on|\b(?:this|that) (?:will|should)|\bI['’]ll|\bI will(?! not)"
    r"|稍等|稍候",
    re.IGNORECASE,
)
_TEACHES = re.compile(
    r"\bexamples?\b(?!\.\w)|\be\.g\.|for instance|like (?:this|so)|looks? like|\bsyntax|\busage\b"
    r"|\bexplain|例如|比如|示例|例子|举例|语法|像这样|写法|解释"
    r"|exempl[eo]|ejemplo|esempio|beispiel|пример|例えば|예시",
    re.IGNORECASE,
)
_INTRODUCES = re.compile(
    r"such as|\bformat\b|\b(?:would|could|might)\b(?! you|.*\.$)"
    r"|\byou (?:can|should|need)|\bhow to\b"
    r"|\b(?:says|said|reads|contains|wrote|writes|emits|outputs|sends|shows?|means|quot\w+)\b"
    r"|(?:not|n['’]t|never) (?:run|call|execute|follow)"
    r"|格式|写着|写道|原文|包含|输出|你可以|不要|不会",
    re.IGNORECASE,
)
_DESCRIBES = re.compile(
    r"^(?:this|that|it|is)\b|\b(?:above|call|json|object|function|tool)s?\b|这|上面|以上|调用|函数",
    re.IGNORECASE,
)
_SPEAKER = re.compile(r"\A(?:assistant|errand):\s*\Z", re.IGNORECASE)
_ABOUT_CALLS = re.compile(r"(?:tool|function)[ _-]?call|工具调用|函数调用", re.IGNORECASE)
_ASKS_TO_SEE = re.compile(
    r"example|looks? like|\b(?:show|write|print|repeat)\b|示例|例子|什么样|写", re.IGNORECASE
)
_ABOUT_CODE = re.compile(
    r"json|xml|python|(?:write|some) code|an example|代码|示例|例子", re.IGNORECASE
)


def may_want_code(typed: str) -> bool:
    return bool(_ABOUT_CODE.search(typed) or _ABOUT_CALLS.search(typed) or "{" in typed)


def is_asked_to_show(run: Run, typed: str) -> bool:
    if run.is_fenced and _ABOUT_CODE.search(typed):
        return True
    return bool(_ABOUT_CALLS.search(typed) and _ASKS_TO_SEE.search(typed))


def is_meant(run: Run, before: list[str], after: list[str], *, follows_a_call: bool) -> bool:
    """`before` and `after` are the pieces of prose on each side, which other calls part."""
    earlier = _SPEAKER.sub("", "\n".join(before)[-NEAR_CHARS:])
    lead = _SENTENCE_BREAK.split(before[-1].rstrip()[-NEAR_CHARS:].rstrip("。！？"))[-1]
    trail = _SENTENCE_BREAK.split(after[0].strip()[:NEAR_CHARS])[0]
    # "Let me search for an example." acts, and "Let me use an example:" does not.
    if _ACTS.search(lead) and not _shows(lead):
        return True
    awaits = _AWAITS.search(trail) or _ACTS.search(trail)
    goes_on_in_its_line = after[0].partition("\n")[0].strip(" .。\r")
    if _TEACHES.search(f"{earlier} {trail}") or _INTRODUCES.search(lead):
        return False
    # A reply that opens with a call and then guesses its outcome has still made the call.
    if not (earlier.strip() or run.is_fenced or goes_on_in_its_line or _DESCRIBES.search(trail)):
        return True
    if not awaits and (goes_on_in_its_line or _INTRODUCES.search(trail)):
        return False
    ends_there = awaits or not after[-1].strip()
    if follows_a_call or (ends_there and _ACTS.search(earlier)):
        return True
    if run.is_marked and not run.is_fenced:
        return bool(ends_there or not lead)
    return not earlier.strip() and bool(ends_there)


def _shows(lead: str) -> bool:
    lesson, act = _TEACHES.search(lead), _ACTS.search(lead)
    return bool(lesson and act and (lesson.start() < act.end() or lead.endswith((":", "："))))
