"""Errand's conversation core. These are the names that a tool needs; adapters use `bot.adapter`."""

from bot.messages import File, Source
from bot.toolkit.context import NeedsZone, Schedule, ToolContext
from bot.toolkit.tool import Result, ToolError, tool

__all__ = ["File", "NeedsZone", "Result", "Schedule", "Source", "ToolContext", "ToolError", "tool"]
