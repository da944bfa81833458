"""Tells the calls that a model makes in its text from those that it only shows or quotes."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from bot.model.prompt import Prompt
from bot.model.text.forms import FENCE, NAME, OPENER, Run, Written, read_run
from bot.model.text.intent import is_asked_to_show, is_meant, may_want_code
from bot.model.text.matching import fits, resolve, typed
from bot.model.text.thoughts import CODE, without_thoughts
from bot.model.text.values import Cursor
from bot.support.text import well_formed

HEAD_CHARS = 160  # A call names its tool, or its arguments, within this many.
MAX_RUNS, MAX_STARTS = 100, 5_000  # Past so many calls, or things like one, all is text.

_STARTS = re.compile(
    rf"(?P<marked>{OPENER})|(?:^|(?<=[:：.。!！]))[ \t]{{0,8}}(?P<bare>"
    rf"(?:(?:Action:\s)?{FENCE}|<code>|<tools>)\s{{0,8}}[\w{{\[<]"
    rf"|\{{|\[\s{{0,8}}(?:\{{|{NAME}(?:\(|\Z)|\Z)"
    rf"|(?<![.])(?:Action: *|call:)?{NAME}(?:\(|\s?\{{|\sAction Input:))"
    rf"|{CODE}|^ {{0,3}}>[^\n]*",
    re.DOTALL | re.MULTILINE,
)
_CODE = re.compile(CODE, re.DOTALL)
_ARGUMENTS_FIRST = re.compile(r"""["'](?:arguments|tool_calls?)["']\s*:""")
_WHOLE_FORM = re.compile(
    r"""\{\s*["']name["']:\s*["'][a-z][\w.-]+["'],\s*["']arguments["']:\s*\{"""
)
_NAMED = re.compile(r"""name["']?\s*[:=]\s*["']([^"']+)|=([\w.-]+)>""")
_WORD = re.compile(r"[\w.-]+")
_UNFINISHED = re.compile(
    r"(?:<[^\s<>]{0,30}|<\|start\|>[^\n]{0,80}|<\|channel\|>[^\n]{0,80}|<\w+ [name]{0,4}"
    r"|<(?:code|tools)>\s*|\[[A-Z_]{0,20}|(?m:^)(?:`{1,3}\w*\s*|Action:.{0,80}| ?to=[\w.]*))\Z"
)
_INVENTED_RESULT = re.compile(
    r"<\|?tool_(?:response|result|output)|\[TOOL_RESULTS\]|Observation:"
    r"|(?:<\|im_start\|>)?(?:user|tool)\n|</think>"
)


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
        text = _cleaned(raw)
        end = len(text)
        if unfinished := _UNFINISHED.search(text, max(end - HEAD_CHARS, 0)):
            is_closing_fence = unfinished[0].startswith("`") and not text.count("```") % 2
            end = end if is_closing_fence and "```" in text else unfinished.start()
        for start in islice(_STARTS.finditer(text), MAX_STARTS) if self.tools else ():
            is_too_short_to_tell = start["bare"] and len(text) - start.start() < HEAD_CHARS
            if is_too_short_to_tell or self._may_be_call(start):
                return text[: min(end, start.start())].strip()
        line = text[:end].rpartition("\n")[2]
        if any(name.startswith(line.strip()) for name in (*self.tools, "functools", "to=")):
            end -= len(line)
        return text[:end].strip()

    def read(self, raw: str) -> Reading:
        text = _cleaned(raw)
        runs = list(self._runs(text)) if self.tools else []
        ends = [0, *(run.end for run in runs)]
        starts = [*(run.start for run in runs), len(text)]
        prose = [text[end:start] for end, start in zip(ends, starts, strict=True)]
        reading = Reading("")
        for number, run in enumerate(runs, 1):
            before, after = prose[:number], prose[number:]
            if is_invented := bool(_INVENTED_RESULT.match(after[0].lstrip())):
                after = [""]
            is_meant_here = is_meant(run, before, after, follows_a_call=bool(reading.calls))
            if not (is_meant_here and self._may_run(run, text)):
                reading.text += before[-1] + text[run.start : run.end]
                continue
            reading.text += "" if reading.calls else before[-1]
            reading.calls += map(self._checked, run.calls)
            reading.is_garbled = not reading.calls
            if is_invented:
                break
        else:
            # What follows a call was written without its result, so it is no answer.
            reading.text += "" if reading.calls else prose[-1]
        reading.text = reading.text.strip()
        return reading

    def _runs(self, text: str) -> Iterator[Run]:
        at, count = 0, 0
        for _ in range(MAX_STARTS):
            if count == MAX_RUNS or not (start := _STARTS.search(text, at)):
                return
            at = start.end()
            begin = start.start("bare") if start["bare"] else start.start()
            if self._may_be_call(start):
                count += 1
                run = read_run(cursor := Cursor(text, begin))
                if self._is_attempt(run, text):
                    self._close_broken(run, text)
                if run.calls or (run.is_marked and run.end == len(text) and run.is_broken):
                    yield run
                    at = max(at, run.end)
                    continue
                at = max(at, cursor.at)
            if code := _CODE.match(text, begin):
                at = code.end()

    def _is_attempt(self, run: Run, text: str) -> bool:
        """What follows the run was meant as a call, though it cannot be read."""
        rest = text[run.end : run.end + HEAD_CHARS].lstrip()
        if run.is_fenced or not run.is_marked:
            return run.is_broken and rest.startswith(("{", "[{")) and not run.is_fenced
        if run.is_broken:
            return run.end > run.start or bool(self._tool_in(rest))
        opens_a_line = text[run.start - 1 : run.start] in ("", "\n")
        is_prose = rest[:1].isalpha() and not rest.startswith(tuple(self.tools))
        return opens_a_line and not (run.calls or is_prose)

    def _close_broken(self, run: Run, text: str) -> None:
        """Make an unreadable call one that the model can be told of."""
        if name := self._tool_in(text[run.end :]):
            run.calls.append(Written(name, None, source=text[run.end :].partition("</")[0]))
        elif run.calls:
            return
        run.end, run.is_broken = len(text), True

    def _tool_in(self, text: str) -> str | None:
        named = _NAMED.search(head := text[:HEAD_CHARS])
        words = (word.rpartition(".")[2] for word in _WORD.findall(head))
        stated = named and resolve(named[named.lastindex or 0], self.tools)
        return stated or next((word for word in words if word in self.tools), None)

    def _may_be_call(self, start: re.Match[str]) -> bool:
        if not start["bare"]:
            return bool(start["marked"])
        head = start.string[start.start() : start.start() + HEAD_CHARS]
        return bool(_ARGUMENTS_FIRST.search(head) or self._tool_in(head))

    def _may_run(self, run: Run, text: str) -> bool:
        if is_asked_to_show(run, self._prompt.turns[-1].typed) or self._is_quoted(run, text):
            return False
        if run.is_marked and not run.is_fenced:
            return True
        # Alone, a call with wrong arguments is still a call, which its tool will correct.
        is_alone = run.end - run.start == len(text)
        if (
            is_alone
            and _WHOLE_FORM.match(text)
            and not may_want_code(self._prompt.turns[-1].question)
        ):
            return True  # Even if the tool is made up. The model is then told so.
        return all(
            call.name in self.tools
            and (
                (is_alone and written.name == call.name)
                or call.arguments is None
                or fits(call.arguments, self.tools[call.name])
            )
            for written, call in zip(run.calls, map(self._checked, run.calls), strict=True)
        )

    def _is_quoted(self, run: Run, text: str) -> bool:
        # A bare name is in many texts, so a call with no arguments is known by its tags too.
        sources = {c.source for c in run.calls if re.search(r"[{(>]", c.source)}
        sources = sources or {text[run.start : run.end]}
        # A model may put what it copies in its own family's form.
        usual = ({"name": call.name, "arguments": call.arguments} for call in run.calls)
        sources |= {json.dumps(call, ensure_ascii=False) for call in usual}
        return any(_squeezed(source) in self._others_words for source in sources)

    @cached_property
    def _others_words(self) -> str:
        """All in the conversation that the model did not write."""
        turns = self._prompt.turns
        results = [call.result or "" for turn in turns for call in turn.calls]
        return _squeezed("\0".join([*(turn.question for turn in turns), *results]))

    def _checked(self, call: Written) -> Written:
        name = resolve(call.name, self.tools, call.arguments) or call.name
        schema = self.tools.get(name, {})
        free = [key for key in schema.get("properties", ()) if key not in (call.arguments or ())]
        if call.arguments is None or len(call.positional) > len(free):
            return Written(name, None)
        arguments = dict(zip(free, call.positional, strict=False)) | call.arguments
        return Written(name, typed(arguments, schema))


def _cleaned(raw: str) -> str:
    return well_formed(without_thoughts(raw)).lstrip("\ufeff").strip()


def _squeezed(text: str) -> str:
    """Without the spaces, quotes and escapes that change when text is copied."""
    return re.sub(r"""\\[nrt]|&quot;|[\s"'“”\\]""", "", text).casefold()
