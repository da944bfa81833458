"""The tools that are on offer, and the one guarded way to run them."""

import json
import logging
from dataclasses import replace
from typing import Any

from bot.support import metrics
from bot.support.deadline import deadline
from bot.support.i18n import _
from bot.support.logs import hide_keys, redact
from bot.support.settings import Settings
from bot.support.text import code_block, escape, one_line, well_formed
from bot.toolkit.context import NeedsApproval, ToolContext
from bot.toolkit.plugins import load_tools
from bot.toolkit.tool import Result, Tool, ToolError

MAX_RESULT_CHARS = 12_000
MAX_FILE_BYTES = 10 * 2**20  # Discord's limit, the lower of the two.
MAX_APPROVAL_CHARS = 8_000

log = logging.getLogger(__name__)


class Toolbox:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        found, self.problems = load_tools(settings.plugins)
        self._sources: dict[str, list[Tool]] = {}
        self.tools: dict[str, Tool] = {}
        self.supply("", list(found.values()))

    def supply(self, source: str, tools: list[Tool]) -> None:
        """Set one source's tools. Their order does not depend on which source was ready first."""
        self._sources[source] = tools
        disabled = {name.lower() for name in self._settings.disabled_tools}
        guarded = {name.lower() for name in self._settings.admin_tools}
        self.tools = {}
        for origin, supplied in sorted(self._sources.items()):
            for tool in supplied:
                names = {tool.name.lower(), origin.lower()}
                if not names & disabled:
                    self.tools.setdefault(
                        tool.name, replace(tool, admin_only=True) if names & guarded else tool
                    )

    def offered(self, *, is_admin: bool, is_private: bool) -> dict[str, Tool]:
        """Admins' tools work in private only, where no other member's words can steer them."""
        return {
            name: tool
            for name, tool in self.tools.items()
            if (is_admin or not tool.admin_only)
            and (is_private or not (tool.admin_only or tool.private_only))
        }

    async def run(self, tool: Tool, context: ToolContext, arguments: dict[str, Any]) -> Result:
        """Raises `ToolError` or `NeedsApproval`, and nothing else."""
        seconds = self._settings.tool_seconds
        try:
            is_risky = tool.side_effects or (tool.open_world and context.tainted)
            if is_risky and not tool.pre_approved:
                context.require_approval(_approval_question(tool, arguments))
            async with deadline(seconds):
                return _bounded(await tool.run(context, arguments))
        except NeedsApproval:
            raise
        except ToolError as error:
            message = str(error)
        except TimeoutError:
            message = _("It took longer than {seconds:g} seconds and was stopped.", seconds=seconds)
            if tool.side_effects:
                message += " " + _("Whether it took effect is unknown.")
        except (Exception, SystemExit) as error:
            log.exception("A tool failed", extra={"tool": tool.name})
            message = f"{type(error).__name__}: {error}"
        metrics.tool_errors.labels(tool.name).inc()
        raise ToolError(redact(well_formed(message))[:600])


def status_line(tool: Tool | None, name: str, arguments: dict[str, Any]) -> str:
    """Such as "Weather: Beijing"."""
    label = _(tool.label) if tool and tool.label else name
    first = next(iter(tool.parameters.get("properties", ())), None) if tool else None
    subject = arguments.get(first or "")
    return one_line(f"{label}: {subject}" if isinstance(subject, str | int | float) else label, 80)


def _approval_question(tool: Tool, arguments: dict[str, Any]) -> str:
    shown = json.dumps(arguments, ensure_ascii=False, indent=2)
    if len(shown) > MAX_APPROVAL_CHARS:  # Nobody should approve what they were not shown.
        raise ToolError(f"Arguments over {MAX_APPROVAL_CHARS} characters cannot be approved.")
    return _("Run {tool}?", tool=escape(tool.name)) + f"\n{code_block(shown)}"


def _bounded(result: Result) -> Result:
    if any(len(file.content) > MAX_FILE_BYTES for file in result.files):
        raise ToolError(f"It made a file over the limit of {MAX_FILE_BYTES >> 20} MB.")
    text = hide_keys(well_formed(result.text[: MAX_RESULT_CHARS + 1000])).strip() or "(no output)"
    if len(result.text) > MAX_RESULT_CHARS:
        text = f"{text[:MAX_RESULT_CHARS]}\n[Cut here; there were {len(result.text)} characters.]"
    return replace(result, text=text, display=well_formed(result.display))
