"""Runs one of the model's calls, and adds what came of it to the turn."""

import json
from functools import partial

from bot.agent import trust
from bot.agent.occasion import Occasion
from bot.jobs import Work
from bot.support.i18n import _
from bot.support.text import one_line
from bot.toolkit.tool import Result, ToolError
from bot.turns import Call, Turn

MAX_FILES = 5


async def run_call(occasion: Occasion, work: Work, turns: list[Turn], call: Call) -> None:
    """Raises `NeedsApproval`. `turns` are those that the model has been shown."""
    if not (tool := occasion.tools.get(call.name)):
        call.result = (
            f"Error: there is no such tool. There are: {', '.join(occasion.tools)}. "
            "If none is needed, just reply to the user's message."
        )
        return
    if tool.side_effects and tool.pre_approved:  # So that a crash cannot make it run twice.
        call.started = True
        await occasion.ticket.save(work=work)
    context = occasion.tool_context(
        approved=work.approved_round == len(work.turn.steps),
        tainted=trust.is_tainted(turns),
        typed=f"{work.turn.typed}\n{work.turn.spoken}".strip(),
        is_own_words=partial(trust.is_own_words, work.turn),
        typed_links=partial(trust.typed_links, turns),
        known_links=frozenset(url for turn in turns for url in turn.links),
    )
    try:
        result = await occasion.agent.toolbox.run(tool, context, json.loads(call.arguments))
    except ToolError as error:
        result = Result(f"Error: {error}")
    call.result = result.text
    work.turn.untrusted |= tool.untrusted
    work.turn.links += [source.url for source in result.sources]
    # A page that was read counts for more than one among many hits.
    at = 0 if len(result.sources) == 1 else len(work.sources)
    work.sources[at:at] = result.sources
    work.notices += filter(None, [result.notice])
    for file in result.files:
        stored = await occasion.keep_files([file]) if len(work.files) < MAX_FILES else ()
        if stored and len(work.files) < MAX_FILES:  # Another call may have added one meanwhile.
            work.files += stored
        else:
            name = one_line(file.name, 80)
            call.result += f"\n[Not sent after all, as an answer takes {MAX_FILES} files: {name}]"
            work.notices.append(
                _("An answer takes {most} files, so I left out the rest.", most=MAX_FILES)
            )
