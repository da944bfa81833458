"""Whose words a prompt holds, and whether a call only repeats the asker's own."""

import re
from collections.abc import Iterable, Iterator

from bot.support.text import find_links, fold
from bot.turns import Turn

# Every sign that could carry meaning is a token, so nothing can be smuggled between words.
_TOKEN = re.compile(r"[a-zà-ɏа-я]+(?:['’][a-z]+)?|\d+|[^\s.,;:!?'\"’“”()、。-]")
_CONTRACTION = re.compile(r"['’](?:s|m|re|ve|d|ll)$")
# What changes when "I live in Oslo" is noted as "The user lives in Oslo".
_FILLERS = re.compile(
    "an?|am|are|is|has|have|i|me|my|s?he|her|his|they|their|the|that|user|please|[我的他她是请]"
)
_NEGATION = re.compile(r"not|no|never|.*n['’]t|[不没别非]")


def is_tainted(turns: Iterable[Turn]) -> bool:
    """For as long as they are in the prompt, strangers' words can steer the model."""
    return any(turn.untrusted or turn.pictures for turn in turns)


def typed_links(turns: Iterable[Turn]) -> Iterator[str]:
    return (url for turn in turns for url in find_links(turn.typed))


def is_own_words(turn: Turn, words: str) -> bool:
    """Whether the asker said this, in one piece, in the message that is being answered."""
    if not (wanted := _gist(words)):
        return False
    said = f" {_gist(turn.typed)} | {_gist(turn.spoken)} "
    at = said.find(f" {wanted} ")
    return at >= 0 and not _NEGATION.fullmatch(said[:at].rpartition(" ")[2])


def _gist(text: str) -> str:
    tokens = (_CONTRACTION.sub("", one) for one in _TOKEN.findall(fold(text).replace("用户", "")))
    return " ".join(
        re.sub("(?<=..)e?s$|(?<=..)e$", "", one) for one in tokens if not _FILLERS.fullmatch(one)
    )
