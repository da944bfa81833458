"""Turns Telegram's updates into the core's events, and drops those not meant for the bot."""

import logging
import re
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace
from telegram import Bot, CallbackQuery, Chat, Message, MessageEntity, Update, User

from adapters.telegram import content
from bot.adapter import Host
from bot.messages import Incoming, Place, conversation_id
from bot.reply.split import utf16_length
from bot.support.text import addressee, parse_command

KINDS = ("message", "edited_message", "callback_query", "stopped_message_generation")
CUT_SHORT_UNITS = 3500  # Clients cut a paste at a line end, somewhere below 4,096.
EDIT_SECONDS = 3600  # A later edit is a correction for the record, not a new question.

log = logging.getLogger(__name__)


@contextmanager
def _skipping_oddities() -> Iterator[None]:
    """One odd update must not block all that come after it."""
    try:
        yield
    except Exception:
        log.exception("An update could not be read")


class UpdateReader:
    def __init__(self, host: Host, bot: Bot) -> None:
        self._host, self._bot = host, bot
        self._albums: deque[str] = deque(maxlen=1000)

    async def read(self, payloads: list[dict[str, Any]]) -> list[Incoming]:
        updates, events = [], []
        for payload in payloads:
            with _skipping_oddities():
                updates.append(update := Update.de_json(payload, self._bot))
                # In a group, one item's caption addresses the bot for its whole album.
                if (item := update.message) and item.media_group_id and self._is_addressed(item):
                    self._albums.append(item.media_group_id)
        for update in updates:
            with _skipping_oddities():
                if update.message:
                    await self._note_upgrade(update.message)
                if event := self._read_one(update):
                    events.append(await self._with_former_id(event))
        return events

    def _read_one(self, update: Update) -> Incoming | None:
        event = f"telegram:{self._bot.id}:{update.update_id}"
        if update.callback_query:
            return self._press(event, update.callback_query)
        if stopped := update.api_kwargs.get("stopped_message_generation"):
            chat, thread = str(stopped["chat"]["id"]), str(stopped.get("message_thread_id") or "")
            place, account = Place("telegram", chat, thread, private=True), f"telegram:{chat}"
            conversation = conversation_id(account, self._bot.id, place)
            return Incoming(
                event, account, conversation, place, "/stop", time.time(), pressed="draft"
            )
        message = update.message or update.edited_message
        if not message or not self._is_for_bot(message):
            return None
        incoming = self._message(event, message)
        if update.edited_message:
            is_question = incoming.text and parse_command(incoming.text)[0] in ("", "ask")
            edited_at = (message.edit_date or message.date).timestamp()
            if not is_question or edited_at - incoming.sent_at > EDIT_SECONDS:
                return None
            return replace(incoming, edited=True, album="", cut_short=False, sent_at=edited_at)
        return incoming

    def _is_for_bot(self, message: Message) -> bool:
        # With `sender_chat`, `from` is a placeholder that is marked as a bot.
        is_person = message.sender_chat or (message.from_user and not message.from_user.is_bot)
        if not is_person or message.is_automatic_forward or not content.has_any(message):
            return False
        return self._is_addressed(message) or message.media_group_id in self._albums

    def _is_addressed(self, message: Message) -> bool:
        if message.chat.type == Chat.PRIVATE:
            return True
        if message.forward_origin:
            return False
        text, username = message.text or message.caption or "", self._bot.username.lower()
        if command := parse_command(text)[0]:
            named = addressee(text).lower()
            return named == username or (not named and command in self._host.menu)
        replied = content.replied_to(message)
        entities = message.parse_entities() | message.parse_caption_entities()
        return bool(replied and replied.from_user and replied.from_user.id == self._bot.id) or any(
            (entity.type == MessageEntity.MENTION and words.lower() == f"@{username}")
            or (entity.user and entity.user.id == self._bot.id)
            for entity, words in entities.items()
        )

    def _message(self, event: str, message: Message) -> Incoming:
        words, replied = content.text_of(message), content.replied_to(message)
        is_from_bot = bool(replied and replied.from_user and replied.from_user.id == self._bot.id)
        quoted = (
            message.quote.text if message.quote else content.text_of(replied) if replied else ""
        )
        if message.forward_origin:  # Someone else's words are never the user's command.
            text, quoted = "", words
        else:
            mention = rf"(?<![A-Za-z0-9_/])@{self._bot.username}(?![A-Za-z0-9_])[,，:：]?"
            text = re.sub(mention, "", words, flags=re.IGNORECASE).strip()
        others = None if is_from_bot else replied
        sender = others and (others.sender_chat or others.from_user)
        return replace(
            self._sent_by(event, message.sender_chat or message.from_user, message),
            text=text,
            sent_at=message.date.timestamp(),
            message_id=str(message.message_id),
            quote=quoted,
            quoted_account=f"telegram:{sender.id}" if sender else "",
            attachments=content.attachments(message) + content.attachments(others, quoted=True),
            location=content.location(message) or content.location(others),
            album=message.media_group_id or "",
            cut_short=utf16_length(words) >= CUT_SHORT_UNITS,
        )

    def _press(self, event: str, query: CallbackQuery) -> Incoming | None:
        if not (query.data and isinstance(query.message, Message)):
            return None
        pressed = str(query.message.message_id)
        return replace(
            self._sent_by(event, query.from_user, query.message), text=query.data, pressed=pressed
        )

    def _sent_by(self, event: str, sender: Chat | User | None, message: Message) -> Incoming:
        assert sender
        is_private = message.chat.type == Chat.PRIVATE
        # Without that flag, the id marks a mere chain of replies.
        thread = str(message.message_thread_id or "") if message.is_topic_message else ""
        reply_to = "" if is_private else str(message.message_id)
        place = Place("telegram", str(message.chat_id), thread, reply_to, is_private)
        account, is_user = f"telegram:{sender.id}", isinstance(sender, User)
        return Incoming(
            event,
            account,
            conversation_id(account, self._bot.id, place),
            place,
            "",
            time.time(),
            name=sender.full_name or getattr(sender, "title", None) or "",
            locale=getattr(sender, "language_code", None) or "",
            groups=() if is_private else (f"telegram:{message.chat_id}",),
            anonymous=not is_user,
        )

    async def _note_upgrade(self, message: Message) -> None:
        if message.migrate_to_chat_id or message.migrate_from_chat_id:
            new, old = (
                message.migrate_to_chat_id or message.chat_id,
                message.migrate_from_chat_id or message.chat_id,
            )
            await self._host.store.set(f"former:{new}", str(old))

    async def _with_former_id(self, incoming: Incoming) -> Incoming:
        """A group that became a supergroup keeps its histories and its grant."""
        place = incoming.place
        if place.private or not (former := await self._host.store.get(f"former:{place.chat}")):
            return incoming
        conversation = conversation_id(incoming.account, self._bot.id, replace(place, chat=former))
        return replace(
            incoming, conversation=conversation, groups=(*incoming.groups, f"telegram:{former}")
        )
