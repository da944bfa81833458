"""Markdown as plain text with styled ranges, which no character in the text can break."""

import re

from telegramify_markdown import RenderConfig, convert

from bot.messages import Entity, Part
from bot.reply.markdown import tidy

_MAY_BE_MARKUP = re.compile(r"[\\`*_~|\[<>#$&\t]|^(?:\s|[-+=]|\d+[.)])", re.MULTILINE)
# Other schemes are refused by Telegram or, like `tg://user`, notify someone.
_WEB_LINK = re.compile(r"https?://[^\s/]+\.[^\s/]+(/\S*)?", re.IGNORECASE)

_style = RenderConfig.isolated()
_style.cite_expandable = False
_style.markdown_symbol.unordered_list_item = "•"
_style.markdown_symbol.task_uncompleted = "☐"
for _level in "1234":
    setattr(_style.markdown_symbol, f"heading_level_{_level}", "")


def to_entities(markdown: str) -> Part:
    if not _MAY_BE_MARKUP.search(markdown):
        return Part(markdown)
    text, found = convert(tidy(markdown, strict=True), latex_escape=False, config=_style)
    entities = [
        Entity(entity.type, entity.offset, entity.length, entity.url, entity.language)
        for entity in found
        if entity.type != "custom_emoji"
        and (entity.type != "text_link" or _WEB_LINK.fullmatch(entity.url or ""))
    ]
    entities.sort(key=lambda entity: (entity.offset, -entity.length))
    return Part(text, tuple(entities))
