"""Tells the calls that a model makes in its text from those that it only shows or quotes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from bot.model.matching import fits, resolve, typed
from bot.model.prompt import Prompt
from bot.model.text.forms import FENCE, NAME, OPENER, Run, Written, read_run
from bot.model.text.thoughts import CODE, without_thoughts
from bot.model.text.values import Cursor
from bot.support.text import well_formed

HEAD_CHARS = 160  # A call names its tool, or its arguments, within this many.
MAX_RUNS = 100  # Any after these are taken as text.

_STARTS = re.compile(
    rf"(?P<marked>{OPENER})"
    rf"|(?:^|(?<=[:：.。!！]))[ \t]{{0,8}}"
    rf"(?P<bare>(?:(?:Action:\s)?{FENCE}|<code>)\s{{0,8}}[\w{{\[<]"
    rf"|[{{\[]|(?<![.])(?:Action: *|call:)?{NAME}(?:\(|\s?\{{|\sAction Input:))"
    rf"|{CODE}|^ {{0,3}}>[^\n]*",
    re.DOTALL | re.MULTILINE,
)
_CODE = re.compile(CODE, re.DOTALL)
_ARGUMENTS_FIRST = re.compile(r"""["'](?:arguments|tool_calls?)["']\s*:""")
_NAMED = re.compile(r"""name["']?\s*[:=]\s*["']([^"']+)|=([\w.-]+)>""")
_WORD = re.compile(r"[\w.-]+")
_UNFINISHED = re.compile(
    r"(?:<[^\s<>]{0,30}|<\|start\|>[^\n]{0,80}|<\|channel\|>[^\n]{0,80}|<\w+ [name]{0,4}"
    r"|<code>\s*|\[[A-Z_]{0,20}|(?m:^)(?:`{1,3}\w*\s*|Action:.{0,80}| ?to=[\w.]*))\Z"
)
_INVENTED_RESULT = re.compile(r"<\|?tool_(?:response|result|output)|\[TOOL_RESULTS\]|Observation:")
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])(?<!e\.g\.)\s+|(?<=[。！？\n])")

_EXPLAINS = re.compile(
    r"\bexamples?\b(?!\.\w)|\be\.g\.|for instance|such as|like (?:this|so)|looks? like|\bformat\b"
    r"|\bsyntax|\b(?:would|could|might)\b(?! you)|\byou (?:can|should|need)|\bhow (?:to|a|the|it)\b"
    r"|\b(?:says|said|reads|contains|wrote|writes|emits|shows?|means|quot\w+|never|don't|do not)\b"
    r"|例如|比如|示例|例子|举例|格式|语法|像这样|写法|写着|写道|原文|包含|你可以|不要",
    re.IGNORECASE,
)
_INTENDS = re.compile(
    r"\b(?:let me|let's|let us|I['’]ll|I will|I(?:['’]m| am) going to|I need to|one moment"
    r"|checking|calling|searching|looking)\b|我来|让我|我将|我会|我需要|我先|我帮|正在|稍等|稍候",
    re.IGNORECASE,
)
_ABOUT_CALLS = re.compile(r"(?:tool|function)[ _-]?call|工具调用|函数调用", re.IGNORECASE)
_ASKS_TO_SEE = re.compile(
    r"example|looks? like|\b(?:show|write|print|repeat)\b|示例|例子|什么样|写", re.IGNORECASE
)
_ABOUT_CODE = re.compile(r"json|xml|python|\bcode\b|example|代码|示例|例子", re.IGNORECASE)


@dataclass
class Reading:
    text: str
    calls: list[Written] = field(default_factory=list)
    is_garbled: bool = False
    """It tried to make a call of which not even the name can be read."""


class Reader:
    """Reads the text of one reply to a prompt."""

    def __init__(self, prompt: Prompt) -> None:
        self._prompt = prompt
        self.tools = {tool.name: tool.schema.get("parameters", {}) for tool in prompt.tools}

    def preview(self, raw: str) -> str:
        """The text up to anything that may turn out to be a call or a thought."""
        text = well_formed(without_thoughts(raw)).strip()
        end = len(text)
        if unfinished := _UNFINISHED.search(text, max(end - HEAD_CHARS, 0)):
            is_closing_fence = unfinished[0].startswith("`") and not text.count("```") % 2
            end = end if is_closing_fence and "```" in text else unfinished.start()
        for start in _STARTS.finditer(text) if self.tools else ():
            is_too_short_to_tell = start["bare"] and len(text) - start.start() < HEAD_CHARS
            if is_too_short_to_tell or self._may_be_call(start):
                return text[: min(end, start.start())].strip()
        line = text[:end].rpartition("\n")[2]
        if any(name.startswith(line.strip()) for name in (*self.tools, "functools", "to=")):
            end -= len(line)
        return text[:end].strip()

    def read(self, raw: str) -> Reading:
        text = well_formed(without_thoughts(raw)).strip()
        runs = list(self._runs(text)) if self.tools else []
        ends = [0, *(run.end for run in runs)]
        starts = [*(run.start for run in runs), len(text)]
        prose = [text[end:start] for end, start in zip(ends, starts, strict=True)]
        reading = Reading("")
        for run, before, after in zip(runs, prose, prose[1:], strict=False):
            reading.text += before
            is_invented = bool(_INVENTED_RESULT.match(after.lstrip()))
            is_own = not (self._is_asked_to_show(run) or self._is_quoted(run, text))
            around = before, "" if is_invented else after
            if not (is_own and self._is_made(run, *around, follows_a_call=bool(reading.calls))):
                reading.text += text[run.start : run.end]
                continue
            reading.calls += map(self._checked, run.calls)
            reading.is_garbled = not reading.calls
            if is_invented:
                break
        else:
            # What follows the last call was written without its result, so it is no answer.
            reading.text += "" if reading.calls else prose[-1]
        reading.text = reading.text.strip()
        return reading

    def _runs(self, text: str) -> Iterator[Run]:
        at, count = 0, 0
        while count < MAX_RUNS and (start := _STARTS.search(text, at)):
            at = start.end()
            begin = start.start("bare") if start["bare"] else start.start()
            if self._may_be_call(start):
                count += 1
                run = read_run(cursor := Cursor(text, begin))
                if run.is_marked and not run.calls and text[begin - 1 : begin] in ("", "\n"):
                    run.is_broken |= run.end == len(text) or bool(self._name_after(run, text))
                if run.is_broken and not run.is_fenced:
                    self._close_broken(run, text)
                if run.calls or (run.is_broken and run.is_marked):
                    yield run
                    at = max(at, run.end)
                    continue
                at = max(at, cursor.at)
            if code := _CODE.match(text, begin):
                at = code.end()

    def _close_broken(self, run: Run, text: str) -> None:
        """Make an unreadable call one that the model can be told of."""
        if name := self._name_after(run, text):
            run.calls.append(Written(name, None, source=text[run.end :].partition("</")[0]))
        elif run.calls:
            return
        run.end = len(text)

    def _name_after(self, run: Run, text: str) -> str | None:
        head = text[run.end : run.end + HEAD_CHARS]
        named = _NAMED.search(head) or _WORD.search(head)
        return resolve(named[named.lastindex or 0], self.tools) if named else None

    def _may_be_call(self, start: re.Match[str]) -> bool:
        if not start["bare"]:
            return bool(start["marked"])
        head = start.string[start.start() : start.start() + HEAD_CHARS]
        named = _NAMED.search(head)
        words = {word.rpartition(".")[2] for word in _WORD.findall(head)}
        return bool(
            words & self.tools.keys()
            or _ARGUMENTS_FIRST.search(head)
            or (named and resolve(named[named.lastindex or 0], self.tools))
        )

    def _is_made(self, run: Run, before: str, after: str, *, follows_a_call: bool) -> bool:
        """Judges by the words around it. The plainer its form, the more they must promise it."""
        lead = _SENTENCE_BREAK.split(before.rstrip()[-400:].rstrip("。！？"))[-1]
        trail = after.strip()[:400]
        announces = _INTENDS.search(lead) and not lead.endswith((":", "："))
        if _EXPLAINS.search(lead) and not announces:
            return False
        goes_on_in_its_line = after.partition("\n")[0].strip(" .。\r")
        if not _INTENDS.search(trail) and (goes_on_in_its_line or _EXPLAINS.search(trail)):
            return False
        intends = follows_a_call or bool(_INTENDS.search(f"{before[-400:]} {trail}"))
        if run.is_marked and not run.is_fenced:
            is_in_a_sentence = before.rstrip(" ")[-1:].isalnum()
            return intends or not (is_in_a_sentence or (lead and trail))
        is_alone = not (lead or trail)
        return (is_alone or intends) and all(self._is_offered(c, is_alone) for c in run.calls)

    def _is_offered(self, call: Written, is_alone: bool) -> bool:
        """Alone, a call with wrong arguments is still a call, which its tool will correct."""
        call = self._checked(call)
        if call.name not in self.tools:
            return False
        return is_alone or call.arguments is None or fits(call.arguments, self.tools[call.name])

    def _is_asked_to_show(self, run: Run) -> bool:
        asked = self._prompt.turns[-1].typed
        if run.is_fenced and _ABOUT_CODE.search(asked):
            return True
        return bool(_ABOUT_CALLS.search(asked) and _ASKS_TO_SEE.search(asked))

    def _is_quoted(self, run: Run, text: str) -> bool:
        # A bare name is in many texts, so a call with no arguments is known by its tags too.
        sources = {c.source for c in run.calls if re.search(r"[{(>]", c.source)}
        return any(
            _squeezed(source) in self._others_words
            for source in sources or [text[run.start : run.end]]
        )

    @cached_property
    def _others_words(self) -> str:
        """All in the conversation that the model did not write."""
        turns = self._prompt.turns
        results = [call.result or "" for turn in turns for call in turn.calls]
        # An error may spell out the right call, which the model does well to copy.
        found = [result for result in results if not result.startswith("Error:")]
        return _squeezed("\0".join([*(turn.question for turn in turns), *found]))

    def _checked(self, call: Written) -> Written:
        name = resolve(call.name, self.tools, call.arguments) or call.name
        schema = self.tools.get(name, {})
        free = [key for key in schema.get("properties", ()) if key not in (call.arguments or ())]
        if call.arguments is None or len(call.positional) > len(free):
            return Written(name, None)
        arguments = dict(zip(free, call.positional, strict=False)) | call.arguments
        return Written(name, typed(arguments, schema))


def _squeezed(text: str) -> str:
    """Without the spaces, quotes and escapes that change when text is copied."""
    return re.sub(r"""\\[nrt]|&quot;|[\s"'“”\\]""", "", text).casefold()
