"""Takes out the reasoning that some servers leave in a model's text."""

import re

CODE = r"```.*?(?:```|\Z)|`[^`\n]*`"

_TAGS = ("think", "thinking", "thought", "reasoning", "seed:think", "mm:think")
_ENDINGS = {f"<{tag}>": f"</{tag}>" for tag in _TAGS} | {
    "[THINK]": "[/THINK]",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis<|message|>": "<|end|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
}
_TOKENS = re.compile(
    rf"{CODE}|(?P<opener>{'|'.join(map(re.escape, _ENDINGS))})|(?P<closer></(?:\w+:)?think>)"
    r"|(?P<header>(?:<\|start\|>assistant)?<\|channel\|>final<\|message\|>|<\|return\|>)",
    re.DOTALL,
)
# A tag that is spoken of stands inside a sentence, or in quotes.
_MID_SENTENCE = re.compile(r"""(?:[^\s.!?。！？] |(?:^|[\s\u4e00-\u9fff])["'“‘「(（*]+)\Z""")
_IN_ARGUMENT = re.compile(r'": ?"[^"\n]*\Z')
_AS_SUBJECT = re.compile(r"</think> [a-z]+ [a-z]")
_BETWEEN_HANZI = re.compile(r"[\u4e00-\u9fff]</think>[\u4e00-\u9fff，。]")


def without_thoughts(raw: str) -> str:
    if "<" not in raw and "[THINK]" not in raw:
        return raw
    kept: list[str] = []
    done, at, may_be_thinking = 0, 0, True
    while token := _TOKENS.search(raw, at):
        start, at = token.span()
        if token["opener"]:
            may_be_thinking = False
            if raw[max(done, start - 80) : start].rpartition("\n")[2].strip():
                continue  # A model that explains these tags in mid-sentence is not thinking.
            end = raw.find(ending := _ENDINGS[token[0]], at)
            at = len(raw) if end < 0 else end + len(ending)
        elif token["closer"] and may_be_thinking and not _is_mention(raw, start):
            # The chat template had opened the thought.
            kept, done, may_be_thinking = [], start, False
        elif not token["header"]:
            continue
        kept.append(raw[done:start])
        done = at
    return "".join(kept) + raw[done:]


def _is_mention(raw: str, start: int) -> bool:
    return bool(
        _MID_SENTENCE.search(raw[max(start - 8, 0) : start])
        or _IN_ARGUMENT.search(raw, max(start - 200, 0), start)
        or _BETWEEN_HANZI.match(raw, max(start - 1, 0))
        or (not start and _AS_SUBJECT.match(raw))
    )
