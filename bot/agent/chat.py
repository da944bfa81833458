"""What a command can do with its conversation."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from bot.agent.answering import Answering
from bot.agent.occasion import Occasion
from bot.jobs import Answer, Outcome, Problem, StoredFile, Work
from bot.messages import File
from bot.support.i18n import _
from bot.support.text import escape, fold
from bot.toolkit.context import ToolContext
from bot.toolkit.tool import Tool, ToolError
from bot.toolkit.toolbox import status_line


class Chat:
    def __init__(self, occasion: Occasion) -> None:
        self._occasion = occasion

    @property
    def models(self) -> Sequence[str]:
        """Those on offer. The first is the default."""
        return self._occasion.agent.router.offered

    @property
    def tools(self) -> Mapping[str, Tool]:
        return self._occasion.tools

    def tool_context(self) -> ToolContext:
        return self._occasion.tool_context(direct=True)

    async def keep_files(self, files: Iterable[File]) -> tuple[StoredFile, ...]:
        """For an answer."""
        return await self._occasion.keep_files(files)

    def clear(self) -> None:
        self._occasion.change.clear = True

    async def ask(self, typed: str) -> Answer:
        incoming, history, replaces = self._occasion.incoming, self._occasion.history, ""
        if incoming.edited:
            # Platforms also report an edit when only a link preview or a reaction has changed.
            same = [turn for turn in history if turn.message_id == incoming.message_id]
            if same and same[-1].typed == typed:
                return Answer("")
            if same and same[-1] is history[-1]:
                replaces = same[-1].id
        answering = Answering(self._occasion)
        return await answering.resume() or await answering.begin(typed, replaces)

    async def retry(self) -> Answer:
        occasion = self._occasion
        if not occasion.history or (last := occasion.history[-1]).summary:
            raise Problem(_("There is no question to answer again."))
        answering = Answering(occasion)
        occasion.change.drop_paused()
        # What has taken effect stays, or the model would do it a second time.
        acted = (
            n for n, step in enumerate(last.steps, 1) if any(call.started for call in step.calls)
        )
        kept = last.steps[: max(acted, default=0)]
        again = replace(last, id=occasion.incoming.event, steps=kept, failed=False)
        return await answering.resume() or await answering.carry_on(Work(again, replaces=last.id))

    async def settle(self, code: str, *, is_approved: bool) -> Answer:
        """Go on with the turn that waits for approval."""
        occasion, answering = self._occasion, Answering(self._occasion)
        if answer := await answering.resume():
            return answer
        histories = occasion.agent.features.conversations.histories
        work = await histories.paused(occasion.ticket.job.conversation)
        if work is None or fold(code) not in ("", work.approval):
            raise Problem(_("That request has expired, is already settled, or is not yours."))
        for call in work.turn.steps[-1].calls:
            if call.result is None and not is_approved:
                call.result = "The user declined this call. Do not try it again."
            elif call.result is None and (tool := self.tools.get(call.name)):
                call.started = tool.side_effects
        work.approved_round = len(work.turn.steps)
        occasion.reply.take_over(occasion.incoming.pressed)
        occasion.change.drop_paused()
        await occasion.reply.record(occasion.change, work=work)
        return await answering.carry_on(work)

    async def run_tool(self, name: str, **arguments: object) -> Answer:
        """With no model."""
        occasion = self._occasion
        if not (tool := self.tools.get(name)):
            raise Problem(_("That tool is switched off here."))
        occasion.preview.show_tools([status_line(tool, name, arguments)])
        try:
            async with occasion.interruptible():
                result = await occasion.agent.toolbox.run(tool, self.tool_context(), arguments)
        except TimeoutError:
            raise Problem("⏹ " + _("Stopped."), Outcome.STOPPED) from None
        except ToolError as error:
            raise Problem(f"⚠️ {escape(str(error))}") from None
        text = "\n\n".join(filter(None, [result.display or escape(result.text), result.notice]))
        return Answer(text, files=await self.keep_files(result.files))
