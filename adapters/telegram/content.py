"""What a Telegram message holds."""

from collections.abc import Mapping

from telegram import Message, MessageEntity

from bot.messages import Attachment


def has_any(message: Message) -> bool:
    """False for service messages, such as a member joining."""
    return bool(text_of(message) or attachments(message) or message.location)


def replied_to(message: Message) -> Message | None:
    """In a forum, every message that is no reply points at its topic's first message."""
    replied = message.reply_to_message
    return replied if replied and not replied.forum_topic_created else None


def text_of(message: Message) -> str:
    text = message.text or message.caption or ""
    if not text:
        sign = message.sticker or message.dice
        text = (sign and sign.emoji) or _rich_text(message.api_kwargs.get("rich_message"))
    entities = message.entities or message.caption_entities
    hidden_links = [e.url for e in entities if e.type == MessageEntity.TEXT_LINK and e.url]
    return "\n".join([text, *hidden_links])


def location(message: Message | None) -> str:
    point = message and message.location
    return f"{point.latitude:.4f}, {point.longitude:.4f}" if point else ""


def attachments(message: Message | None, *, quoted: bool = False) -> tuple[Attachment, ...]:
    if not message:
        return ()
    if message.photo:
        largest = max(message.photo, key=lambda size: size.width)
        return (Attachment("image", largest.file_id, "", largest.file_size or 0),)
    if sound := message.voice or message.audio or message.video_note:
        name = getattr(sound, "file_name", None) or (
            "voice.mp4" if message.video_note else "voice.ogg"
        )
        is_own = not (quoted or message.forward_origin or message.audio)
        return (Attachment("voice", sound.file_id, name, sound.file_size or 0, is_own),)
    if video := message.video or message.animation:
        # Passed on so that the sender is told it cannot be read.
        return () if quoted else (Attachment("document", video.file_id, "video.mp4"),)
    if file := message.document:
        return (
            Attachment.of_type(
                file.mime_type, file.file_id, file.file_name or "", file.file_size or 0
            ),
        )
    return ()


def _rich_text(node: object) -> str:
    """The words of a rich message, which python-telegram-bot leaves as plain data."""
    if isinstance(node, Mapping):
        return " ".join(filter(None, (_rich_text(v) for key, v in node.items() if key != "type")))
    if isinstance(node, list):
        return " ".join(filter(None, map(_rich_text, node)))
    return node if isinstance(node, str) else ""
