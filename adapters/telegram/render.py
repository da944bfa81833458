"""Markdown as Telegram messages: text with entities, split after rendering."""

from collections import deque

from msgspec.structs import replace

from bot.messages import Entity, Part
from bot.reply.entities import to_entities
from bot.reply.split import end_of_part, utf16_length

MAX_UNITS = 4096
MAX_ENTITIES = 100  # Telegram ignores any more.


def render(markdown: str) -> list[Part]:
    whole = to_entities(markdown)
    text, waiting = whole.text, deque(whole.entities)
    parts: list[Part] = []
    carried: list[Entity] = []
    start = offset = 0  # The same position, in characters and in UTF-16 units.
    while start < len(text):
        end = end_of_part(text, start, _room(offset, waiting, len(carried)))
        piece = text[start:end]
        limit = offset + utf16_length(piece)
        while waiting and waiting[0].offset < limit:
            carried.append(waiting.popleft())
        if piece.strip():
            piece = piece.rstrip()
            clipped = (_clip(entity, offset, offset + utf16_length(piece)) for entity in carried)
            parts.append(Part(piece, tuple(e for e in clipped if e.length > 0)[:MAX_ENTITIES]))
        carried = [entity for entity in carried if entity.offset + entity.length > limit][
            : MAX_ENTITIES // 2
        ]
        start, offset = end, limit
    return parts


def _room(offset: int, waiting: deque[Entity], carried: int) -> int:
    """Less than a full message if that keeps a code block in one piece, or entities in bounds."""
    for count, entity in enumerate(waiting, carried + 1):
        if (ahead := entity.offset - offset) >= MAX_UNITS:
            break
        would_be_cut = entity.type == "pre" and entity.length <= MAX_UNITS < ahead + entity.length
        if ahead and (count > MAX_ENTITIES or would_be_cut):
            return ahead
    return MAX_UNITS


def _clip(entity: Entity, start: int, end: int) -> Entity:
    first, last = max(entity.offset, start), min(entity.offset + entity.length, end)
    return replace(entity, offset=first - start, length=last - first)
