"""Lets the model keep and drop lasting facts about the user."""

from bot import Result, ToolContext, ToolError, tool
from bot.support.i18n import N_, _
from bot.support.text import escape, fold


@tool(label=N_("Remember"), private_only=True)
async def remember(context: ToolContext, fact: str) -> Result:
    """Remember one short, lasting fact that the user tells you about themselves."""
    fact = " ".join(fact.split())
    if not context.memory.is_new(fact):
        return Result(_("That is already remembered."))
    if context.may_be_steered(fact):
        context.require_approval(_("Remember this? {fact}", fact=escape(fact)))
    await context.memory.save(fact)
    return Result("Saved.", notice="🧠 " + _("Remembered: {fact}", fact=escape(fact)))


@tool(label=N_("Forget"), private_only=True)
async def forget_fact(context: ToolContext, fact: str) -> Result:
    """Drop one remembered fact, given in its exact words."""
    known, wish = context.memory.facts, fold(fact).strip("-. ")
    matches = [key for key, words in known.items() if fold(words).strip(". ") == wish]
    matches = matches or [key for key, words in known.items() if wish and wish in fold(words)]
    if len(matches) != 1:
        raise ToolError(f"Give one of these exactly: {list(known.values())}")
    words = escape(known[matches[0]])
    if context.may_be_steered(known[matches[0]]):
        context.require_approval(_("Forget this? {fact}", fact=words))
    await context.memory.drop(matches[0])
    return Result("Dropped.", notice="🧠 " + _("Forgotten: {fact}", fact=words))
