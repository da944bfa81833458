"""Answers a question with the model: drives the loop, and ends the turn whatever happens."""

import json
import secrets
from collections.abc import Callable
from functools import partial

import msgspec

from bot.core import question, summary
from bot.core.loop import run_loop
from bot.core.request import Problem, Request
from bot.features.usage import OverBudget
from bot.messages import Answer, Button, File
from bot.model.errors import Failure, ModelError
from bot.model.model import Asker
from bot.model.prompt import Prompt
from bot.reply.markdown import close_open_markup
from bot.store.history import opening_of
from bot.support.i18n import _
from bot.support.text import escape, link, shorten
from bot.toolkit.context import NeedsApproval
from bot.toolkit.tool import Source, ToolError
from bot.toolkit.toolbox import status_line
from bot.turns import UNKNOWN_OUTCOME, Call, Step, Turn

APPROVAL_SECONDS = 3600
MAX_SOURCES = 5
MAX_FILES = 5
PICTURE_TURNS = 6  # A picture is sent again with this many turns, its own included.


class Work(msgspec.Struct, omit_defaults=True):
    """A turn under way, with all that is needed to carry it on in another process."""

    turn: Turn
    replaces: str = ""
    """The id of a stored turn that this one takes the place of."""
    notices: list[str] = []
    sources: list[Source] = []
    files: list[File] = []
    approval: str = ""
    approved_round: int = 0


class Conversation:
    def __init__(self, request: Request) -> None:
        model = request.app.router.choose(request.standing.preferences.model)
        if model is None:
            raise Problem(
                _(
                    "No model is set up, so I cannot answer questions yet. The operator needs to "
                    "set OPENAI_MODEL, with OPENAI_API_KEY or OPENAI_BASE_URL. "
                    "/weather, /calc and /search work without one."
                )
            )
        self._request, self._model = request, model
        self._system = question.system_prompt(request)
        self._asker = Asker(self._show, request.reserve)
        self._read_step: Callable[[], str] = str
        self._questions: list[str] = []
        recorded = request.ticket.progress.get("work")
        self.resumed = msgspec.json.decode(recorded, type=Work) if recorded else None

    async def answer(self, typed: str, *, replaces: str = "") -> Answer:
        if self.resumed:
            return await self.carry_on(self.resumed)
        try:
            async with self._request.interruptible():
                room = self._room() * 3 // 5
                turn, notices = await question.compose(self._request, typed, max(room, 500))
        except TimeoutError:
            turn, notices = Turn(self._request.incoming.event, typed or "…", typed=typed), []
        return await self.carry_on(Work(turn, replaces, notices))

    async def carry_on(self, work: Work) -> Answer:
        request, self._work = self._request, work
        for call in work.turn.calls:
            if self.resumed and call.started and call.result is None:
                call.result = UNKNOWN_OUTCOME
        try:
            async with request.interruptible():
                is_answered = await run_loop(work.turn, self, request.app.settings.max_rounds)
        except TimeoutError:
            return self._stopped()
        except ModelError as error:
            return self._failed(error)
        except OverBudget as refusal:
            request.outcome = "over_budget"
            closed = work.turn.closed("[Stopped before the end.]")
            closed.failed = not work.turn.steps
            return self._finish(closed, self._written(), str(refusal))
        if not is_answered:
            return self._paused()
        if work.turn.steps[-1].cut_off:
            work.notices.append(_("The answer was cut off at the model's limit."))
        return self._finish(work.turn, self._written())

    # What the loop calls.

    async def ask_model(self, *, may_call: bool) -> Step:
        request, work = self._request, self._work
        past = [turn for turn in request.history if not turn.failed]
        if past and past[-1].id == work.replaces:
            past.pop()
        turns = [*past, work.turn]
        names = [name for turn in turns[-PICTURE_TURNS:] for name in turn.pictures]
        prompt = self._prompt(turns, may_call, await request.app.media.get(names))
        step = await request.app.router.ask(self._model, prompt, self._asker)
        self._read_step = str
        return step

    def show_calls(self, calls: list[Call]) -> None:
        tools = self._request.tools
        self._request.preview.show_tools(
            [status_line(tools.get(c.name), c.name, json.loads(c.arguments)) for c in calls]
        )

    async def run_call(self, call: Call) -> None:
        request, work = self._request, self._work
        if not (tool := request.tools.get(call.name)):
            call.result = f"Error: there is no such tool. There are: {', '.join(request.tools)}."
            return
        turns = [*request.history, work.turn]
        context = request.tool_context(
            approved=work.approved_round == len(work.turn.steps),
            tainted=work.turn.untrusted,
            known_links=frozenset(url for turn in turns for url in turn.links),
        )
        try:
            result = await request.app.toolbox.run(tool, context, json.loads(call.arguments))
        except NeedsApproval as needed:
            self._questions.append(str(needed))
        except ToolError as error:
            call.result = f"Error: {error}"
            work.turn.untrusted |= tool.untrusted
        else:
            call.result = result.text
            work.turn.untrusted |= tool.untrusted
            work.turn.links += [source.url for source in result.sources]
            # A page that was read counts for more than one among many hits.
            at = 0 if len(result.sources) == 1 else len(work.sources)
            work.sources[at:at] = result.sources
            work.files += result.files[: MAX_FILES - len(work.files)]
            work.notices += filter(None, [result.notice])

    async def checkpoint(self) -> None:
        await self._request.ticket.save(
            self._request.change, work=msgspec.json.encode(self._work).decode()
        )

    # How a turn ends.

    def _stopped(self) -> Answer:
        is_asked_for = self._request.ticket.stopped
        self._request.outcome = "stopped" if is_asked_for else "timed_out"
        half = self._read_step()
        turn = self._work.turn.closed(f"{half}\n[Stopped before the end.]".strip())
        note = _("Stopped.") if is_asked_for else _("That took too long, so I stopped.")
        return self._finish(turn, close_open_markup(self._written(half)), f"⏹ {note}")

    def _failed(self, error: ModelError) -> Answer:
        request, turn = self._request, self._work.turn
        request.outcome = "model_failed"
        if turn.calls and error.kind in (Failure.EMPTY, Failure.MARKUP):
            results = dict.fromkeys(shorten(call.result or "", 1500) for call in turn.calls)
            found = "\n\n".join(list(results)[-5:])
            intro = _("The model gave no answer, so here is what the tools returned:")
            return self._finish(turn.closed(found), f"{intro}\n\n{escape(found)}")
        closed = turn.closed("[The answer failed.]")
        closed.failed = not any(call.started for call in turn.calls)
        words = error.explain(to_admin=request.may_see_details)
        self._work.sources = []
        return self._finish(closed, self._written(), f"⚠️ {words}")

    def _paused(self) -> Answer:
        work, change = self._work, self._request.change
        self._request.outcome = "paused"
        work.approval = secrets.token_hex(4)
        answer = self._finish(
            work.turn.closed("[Waiting for approval.]"), self._written(), *self._questions
        )
        kept = Work(work.turn, work.turn.id, sources=work.sources, approval=work.approval)
        change.approval, change.approval_seconds = (
            msgspec.json.encode(kept).decode(),
            APPROVAL_SECONDS,
        )
        buttons = (
            Button(_("Approve"), f"/approve {work.approval}"),
            Button(_("Decline"), f"/decline {work.approval}"),
        )
        return msgspec.structs.replace(answer, buttons=buttons)

    def _finish(self, turn: Turn, *paragraphs: str) -> Answer:
        request, work = self._request, self._work
        last = request.history[-1] if request.history else None
        replaces = work.replaces or (last.id if last and last.failed else "")
        request.change_history(
            turn=msgspec.json.encode(turn).decode(), replaces=replaces and opening_of(replaces)
        )
        request.afterwards = partial(summary.consider, request, self._model, turn, self._room())
        text = "\n\n".join(filter(None, paragraphs))
        footer = [_source_list(work.sources, text), *dict.fromkeys(work.notices)]
        return Answer("\n\n".join(filter(None, [text, *footer])), files=tuple(work.files))

    def _room(self) -> int:
        """How many bytes of a prompt are left for the conversation."""
        return self._model.max_bytes - self._prompt([]).fixed_size

    def _prompt(
        self, turns: list[Turn], may_call: bool = True, pictures: dict[str, str] | None = None
    ) -> Prompt:
        return Prompt(
            self._system, turns, list(self._request.tools.values()), may_call, pictures or {}
        )

    def _show(self, read: Callable[[], str]) -> None:
        self._read_step = read
        self._request.preview.show_text(self._so_far)

    def _so_far(self) -> str:
        return self._written(self._read_step())

    def _written(self, unfinished: str = "") -> str:
        """Words before a tool call belong to the answer too."""
        texts = [*(step.text for step in self._work.turn.steps), unfinished]
        return "\n\n".join(filter(None, texts))


def _source_list(sources: list[Source], answer: str) -> str:
    """Those that the answer links to itself need no second mention."""
    titles = {source.url: source.title for source in sources}
    if not titles or all(url in answer for url in titles):
        return ""
    cited_first = sorted(titles, key=lambda url: url not in answer)[:MAX_SOURCES]
    return _("Sources:") + "".join(f"\n- {link(titles[url] or url, url)}" for url in cited_first)
