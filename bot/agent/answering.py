"""Answers a question with the model: drives the loop, and ends the turn whatever happens."""

import json
import secrets
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from bot.agent import question, summary
from bot.agent.calls import run_call
from bot.agent.loop import run_loop
from bot.agent.occasion import Occasion
from bot.features.usage import OverBudget
from bot.jobs import Answer, Outcome, Problem, Work
from bot.messages import Button, Source
from bot.model.errors import Failure, ModelError
from bot.model.model import Asker
from bot.model.prompt import Prompt
from bot.reply.markdown import close_open_markup
from bot.support.i18n import LANGUAGES, _, language
from bot.support.text import escape, link, one_line, shorten
from bot.toolkit.context import NeedsApproval
from bot.toolkit.toolbox import status_line
from bot.turns import UNKNOWN_OUTCOME, Call, Step, Turn

MAX_SOURCES = 5
PICTURE_TURNS = 6  # A picture is sent again with this many turns, its own included.


class Answering:
    def __init__(self, occasion: Occasion) -> None:
        model = occasion.agent.router.choose(occasion.standing.preferences.model)
        if model is None:
            raise Problem(
                _(
                    "No model is set up, so I cannot answer questions yet. The operator needs to "
                    "set OPENAI_MODEL, with OPENAI_API_KEY or OPENAI_BASE_URL. "
                    "/weather, /calc and /search work without one."
                ),
                Outcome.MODEL_FAILED,
            )
        self._occasion, self._model = occasion, model
        self._system = question.system_prompt(occasion)
        self._asker = Asker(self._show, occasion.reserve)
        self._read_step: Callable[[], str] = str
        self._questions: list[str] = []

    async def resume(self) -> Answer | None:
        """Carry on the turn that another process began for this job, if one did."""
        if not (work := self._occasion.ticket.progress.work):
            return None
        for call in work.turn.calls:
            if call.started and call.result is None:
                call.result = UNKNOWN_OUTCOME
        return await self.carry_on(work)

    async def begin(self, typed: str, replaces: str = "") -> Answer:
        try:
            async with self._occasion.interruptible():
                await self._model.discover()
                room = self._room() * 3 // 5
                turn, notices = await question.compose(self._occasion, typed, max(room, 500))
        except TimeoutError:
            turn, notices = Turn(self._occasion.incoming.event, typed or "…", typed=typed), []
        except OverBudget as refusal:
            raise Problem(str(refusal), Outcome.OVER_BUDGET) from None
        return await self.carry_on(Work(turn, replaces, notices))

    async def carry_on(self, work: Work) -> Answer:
        occasion, self._work = self._occasion, work
        # Tools' results follow the question, or they would pull the answer into English.
        asked_in = question.written_in(f"{work.turn.typed} {work.turn.spoken}")
        if not occasion.standing.preferences.language and asked_in in LANGUAGES:
            language.set(asked_in)
        try:
            async with occasion.interruptible():
                is_answered = await run_loop(work.turn, self, occasion.agent.settings.max_rounds)
        except TimeoutError:
            return self._stopped()
        except ModelError as error:
            return self._failed(error)
        except OverBudget as refusal:
            if not work.turn.steps:
                raise Problem(str(refusal), Outcome.OVER_BUDGET) from None
            closed = work.turn.closed("[Stopped before the end.]")
            return self._finish(closed, Outcome.OVER_BUDGET, self._written(), str(refusal))
        if not is_answered:
            return self._paused()
        if work.turn.steps[-1].overlong:
            work.notices.append(_("The answer reached my limit of length, so I cut it off."))
        elif work.turn.steps[-1].cut_off:
            work.notices.append(_("The answer was cut off at the model's limit."))
        return self._finish(work.turn, Outcome.ANSWERED, self._written())

    # What the loop calls.

    async def ask_model(self, *, may_call: bool) -> Step:
        agent, turns = self._occasion.agent, self._turns()
        names = [name for turn in turns[-PICTURE_TURNS:] for name in turn.pictures]
        pictures = await agent.features.conversations.pictures.data_urls(names)
        step = await agent.router.ask(
            self._model, self._prompt(turns, may_call, pictures), self._asker
        )
        self._read_step = str
        return step

    def show_calls(self, calls: list[Call]) -> None:
        tools = self._occasion.tools
        self._occasion.preview.show_tools(
            [status_line(tools.get(c.name), c.name, json.loads(c.arguments)) for c in calls]
        )

    async def run_call(self, call: Call) -> None:
        try:
            await run_call(self._occasion, self._work, self._turns(), call)
        except NeedsApproval as needed:
            self._questions.append(str(needed))

    async def checkpoint(self) -> None:
        await self._occasion.ticket.save(work=self._work)

    # How a turn ends.

    def _stopped(self) -> Answer:
        if self._occasion.ticket.progress.stop:
            outcome, note = Outcome.STOPPED, _("Stopped.")
        else:
            outcome, note = Outcome.TIMED_OUT, _("That took too long, so I stopped.")
        half = self._read_step()
        turn = self._work.turn.closed(f"{half}\n[Stopped before the end.]".strip())
        return self._finish(turn, outcome, close_open_markup(self._written(half)), f"⏹ {note}")

    def _failed(self, error: ModelError) -> Answer:
        turn, outcome = self._work.turn, Outcome.MODEL_FAILED
        if turn.calls and error.kind in (Failure.EMPTY, Failure.MARKUP):
            results = dict.fromkeys(shorten(call.result or "", 1500) for call in turn.calls)
            found = "\n\n".join(list(results)[-5:])
            intro = _("The model gave no answer, so here is what the tools returned:")
            return self._finish(turn.closed(found), outcome, f"{intro}\n\n{escape(found)}")
        closed = turn.closed("[The answer failed.]")
        closed.failed = not any(call.started for call in turn.calls)
        words = error.explain(to_admin=self._occasion.may_see_details)
        self._work.sources = []
        return self._finish(closed, outcome, self._written(), f"⚠️ {words}")

    def _paused(self) -> Answer:
        work, code = self._work, secrets.token_hex(4)
        closed = work.turn.closed("[Waiting for approval.]")
        answer = self._finish(closed, Outcome.PAUSED, self._written(), *self._questions)
        self._occasion.change.pause(
            Work(work.turn, work.turn.id, sources=work.sources, approval=code)
        )
        buttons = Button(_("Approve"), f"/approve {code}"), Button(_("Decline"), f"/decline {code}")
        return replace(answer, buttons=buttons)

    def _finish(self, turn: Turn, outcome: Outcome, *paragraphs: str) -> Answer:
        occasion, work = self._occasion, self._work
        last = occasion.history[-1] if occasion.history else None
        occasion.change.add_turn(turn, work.replaces or (last.id if last and last.failed else ""))
        occasion.afterwards = partial(summary.consider, occasion, self._model, turn, self._room())
        if outcome is not Outcome.ANSWERED:  # No answer says that these have happened.
            work.notices += map(_what_became_of, (call for call in turn.calls if call.started))
        text = "\n\n".join(filter(None, paragraphs))
        footer = [_source_list(work.sources, text), *dict.fromkeys(work.notices)]
        return Answer("\n\n".join(filter(None, [text, *footer])), (), tuple(work.files), outcome)

    def _turns(self) -> list[Turn]:
        """All that the model may be shown."""
        past = [turn for turn in self._occasion.history if not turn.failed]
        if past and past[-1].id == self._work.replaces:
            past.pop()
        return [*past, self._work.turn]

    def _room(self) -> int:
        """How many bytes of a prompt are left for the conversation."""
        return self._model.max_bytes - self._prompt([]).fixed_size

    def _prompt(
        self, turns: list[Turn], may_call: bool = True, pictures: dict[str, str] | None = None
    ) -> Prompt:
        tools = list(self._occasion.tools.values())
        return Prompt(self._system, turns, tools, may_call, pictures or {})

    def _show(self, read: Callable[[], str]) -> None:
        self._read_step = read
        self._occasion.preview.show_text(self._so_far)

    def _so_far(self) -> str:
        return self._written(self._read_step())

    def _written(self, unfinished: str = "") -> str:
        """Words before a tool call belong to the answer too."""
        texts = [*(step.text for step in self._work.turn.steps), unfinished]
        return question.STAMP.sub("", "\n\n".join(filter(None, texts)))


def _what_became_of(call: Call) -> str:
    if call.result == UNKNOWN_OUTCOME:
        return (
            _("{tool} was started.", tool=escape(call.name))
            + " "
            + _("Whether it took effect is unknown.")
        )
    return _(
        "{tool} has run: {result}",
        tool=escape(call.name),
        result=escape(one_line(call.result or "", 200)),
    )


def _source_list(sources: list[Source], answer: str) -> str:
    """Those that the answer links to itself need no second mention."""
    titles = {source.url: source.title for source in sources}
    if not titles or all(url in answer for url in titles):
        return ""
    cited_first = sorted(titles, key=lambda url: url not in answer)[:MAX_SOURCES]
    return _("Sources:") + "".join(f"\n- {link(titles[url] or url, url)}" for url in cited_first)
