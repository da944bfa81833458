"""Separates a model's answer from the reasoning and call markup that some servers leave in it."""

import re

from bot.support.text import well_formed

_THINK = "think|thinking|thought|reasoning"
_CALL_OPENERS = (
    "<tool_call>",
    "<tool_calls>",
    "<function=",
    "<function_call",
    "<minimax:tool_call>",
    "[TOOL_CALLS]",
    "<|python_tag|>",
    "<|tool_call",
    "<｜tool▁call",
    "<｜DSML｜",
)
_OPENERS = (*_CALL_OPENERS, *(f"<{s}{tag}>" for tag in _THINK.split("|") for s in ("", "/")))
_TOKENS = re.compile(
    r"```.*?(?:```|\Z)|`[^`\n]*`"
    rf"|(?P<thought><(?P<tag>{_THINK})>.*?(?:</(?P=tag)>|\Z))"
    r"|(?P<closer></think>)"
    rf"|(?P<call>{'|'.join(map(re.escape, _CALL_OPENERS))})",
    re.DOTALL,
)
_JSON_CALL = re.compile(r'\[?\s*\{\s*(?:"type":\s*"function",\s*)?"name":\s*"([\w-]+)"')


def visible(raw: str, tools: frozenset[str], *, is_final: bool) -> tuple[str, bool]:
    """The text that a reader should see, and whether a call was written as text."""
    kept: list[str] = []
    done, has_call = 0, False
    for token in _TOKENS.finditer(raw) if "<" in raw or "[T" in raw else ():
        # A model that explains these tags in mid-sentence is not thinking.
        is_mention = bool(raw[done : token.start()].rpartition("\n")[2].strip())
        if token["closer"]:
            kept.clear()  # The chat template had opened the thought.
        elif token["call"] and tools:
            raw, has_call = raw[: token.start()], True
            break
        elif token["thought"] and not is_mention:
            kept.append(raw[done : token.start()])
        elif token["thought"]:
            kept.append(raw[done : token.end()])
        else:
            continue
        done = token.end()
    text = well_formed("".join(kept) + raw[done:]).strip()
    if (call := _JSON_CALL.match(text)) and call[1] in tools:
        return "", True
    return (text if is_final else _without_unfinished_tag(text)), has_call


def _without_unfinished_tag(text: str) -> str:
    if (
        text.startswith(("{", "["))
        and len(text) < 80
        and '"name"'.startswith(text.lstrip("[{ \n")[:6])
    ):
        return ""
    start = max(text.rfind("<", -24), text.rfind("[", -24))
    is_unfinished = start >= 0 and any(opener.startswith(text[start:]) for opener in _OPENERS)
    return text[:start] if is_unfinished else text
