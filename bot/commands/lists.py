"""Numbered lists whose entries are chosen by a number or a button."""

from bot.jobs import Answer, Problem
from bot.support.i18n import _
from bot.support.text import fold

MAX_BUTTONS = 25  # Discord's limit. The rest are reached by number.
_ALL = ("all", "clear", "全部")


def selection(argument: str, ids: list[str]) -> tuple[str, list[str]]:
    """Reads "cancel 2", "delete all" or a button's "cancel ID"."""
    words = fold(argument).replace(",", " ").split()
    if not words or words == ["list"]:
        return "", []
    numbered = {str(number): item for number, item in enumerate(ids, 1)}
    chosen = (
        ids
        if words[-1] in _ALL
        else [numbered.get(w, w) for w in words if w in numbered or w in ids]
    )
    is_action = words[0] in (
        "cancel",
        "delete",
        "remove",
        "forget",
        "drop",
        "resume",
        "clear",
        "取消",
        "删除",
    )
    if not (chosen and is_action):
        raise Problem(_("I found no such entry. Send the command alone to see the list."))
    return words[0], chosen


def after(done: str, listed: Answer | str) -> Answer:
    listed = Answer(listed) if isinstance(listed, str) else listed
    return Answer(f"{done}\n\n{listed.text}", listed.buttons)
