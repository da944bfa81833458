"""Turns Discord's messages and interactions into the core's events."""

import re
from collections.abc import Mapping
from typing import Any

import discord
from msgspec.structs import replace

from bot.adapter import MenuEntry
from bot.messages import Attachment, Incoming, Place, conversation_id

ORIGINAL = "@original"  # An interaction's own message.
USER_INSTALL_MESSAGES = 5  # Discord's limit on follow-ups where the bot is no member.
_MESSAGE_MENU = 3


def from_message(message: discord.Message, bot_id: int) -> Incoming | None:
    is_written = message.type in (discord.MessageType.default, discord.MessageType.reply)
    if message.author.bot or not is_written:
        return None
    resolved = message.reference and message.reference.resolved
    replied = resolved if isinstance(resolved, discord.Message) else None
    is_to_bot = bool(replied and replied.author.id == bot_id)
    is_private = message.guild is None
    is_mentioned = any(user.id == bot_id for user in message.mentions)
    is_own_thread = (
        isinstance(message.channel, discord.Thread) and message.channel.owner_id == bot_id
    )
    is_followed = is_to_bot or (is_own_thread and not replied and not message.mentions)
    # Without the message-content intent, a message that does not mention the bot comes empty.
    if not (
        is_private or is_mentioned or (is_followed and (message.content or message.attachments))
    ):
        return None
    others = None if is_to_bot else replied
    quoted: list[Any] = [*message.message_snapshots] or ([replied] if replied else [])
    files = [
        *message.attachments,
        *(file for one in quoted for file in one.attachments if not is_to_bot),
    ]
    place = Place(
        "discord",
        str(message.channel.id),
        reply_to="" if is_private else str(message.id),
        private=is_private,
    )
    return replace(
        _sent_by(
            message.id, message.author, message.guild.id if message.guild else None, place, bot_id
        ),
        text=re.sub(rf"<@!?{bot_id}>[,，:：]?", "", message.content).strip(),
        message_id=str(message.id),
        quote="\n".join(one.content for one in quoted),
        quoted_account=f"discord:{others.author.id}" if others else "",
        attachments=tuple(
            replace(
                Attachment.of_type(f.content_type, f.url, f.filename, f.size),
                is_own_voice=f in message.attachments and f.is_voice_message(),
            )
            for f in files
        ),
    )


def from_interaction(
    interaction: discord.Interaction, menu: Mapping[str, MenuEntry], bot_id: int
) -> Incoming:
    data: Any = interaction.data
    # A user-installed app also runs in DMs between friends, which are not private.
    is_private = interaction.context.dm_channel
    is_guest = (
        interaction.is_user_integration()
        and not interaction.is_guild_integration()
        and not is_private
    )
    place = Place(
        "discord",
        str(interaction.channel_id),
        private=is_private,
        token=interaction.token,
        max_messages=USER_INSTALL_MESSAGES if is_guest else 0,
    )
    incoming = _sent_by(interaction.id, interaction.user, interaction.guild_id, place, bot_id)
    incoming = replace(incoming, locale=str(interaction.locale))
    resolved = data.get("resolved") or {}
    if interaction.type is discord.InteractionType.component:
        is_hidden = bool(interaction.message and interaction.message.flags.ephemeral)
        incoming = replace(incoming, text=data["custom_id"], pressed=ORIGINAL)
    elif data.get("type") == _MESSAGE_MENU:
        is_hidden, target = True, resolved["messages"][data["target_id"]]
        files = tuple(map(_attachment, target.get("attachments") or ()))
        incoming = replace(incoming, quote=_words(target), attachments=files, placeholder=ORIGINAL)
    else:
        options = {option["name"]: option["value"] for option in data.get("options") or ()}
        entry = menu.get(data["name"])
        is_hidden = bool(options.get("private") or (entry and entry.personal))
        can_thread = (
            interaction.guild_id
            and not is_hidden
            and not isinstance(interaction.channel, discord.Thread)
        )
        incoming = replace(
            incoming,
            text=f"/{data['name']} {options.get(entry.argument, '') if entry else ''}".strip(),
            attachments=tuple(map(_attachment, (resolved.get("attachments") or {}).values())),
            placeholder=ORIGINAL,
            new_thread=bool(options.get("thread") and can_thread),
        )
    return replace(incoming, place=replace(place, ephemeral=is_hidden and not is_private))


def in_thread_of(message_id: int, incoming: Incoming, bot_id: int) -> Incoming:
    """A thread has the id of the message that it starts from, so its history can begin now."""
    conversation = conversation_id(incoming.account, bot_id, Place("discord", str(message_id)))
    return replace(incoming, conversation=conversation, message_id=str(message_id))


def _sent_by(
    event: int, user: discord.User | discord.Member, guild: int | None, place: Place, bot_id: int
) -> Incoming:
    account = f"discord:{user.id}"
    return Incoming(
        f"discord:{event}",
        account,
        conversation_id(account, bot_id, place),
        place,
        "",
        discord.utils.snowflake_time(event).timestamp(),
        name=user.display_name,
        groups=(f"discord:{guild}",) if guild else (),
        roles=tuple(f"discord:{role.id}" for role in getattr(user, "roles", ()) if role),
    )


def _attachment(file: dict[str, Any]) -> Attachment:
    return Attachment.of_type(file.get("content_type"), file["url"], file["filename"], file["size"])


def _words(message: dict[str, Any]) -> str:
    embedded = (
        embed.get(key) for embed in message.get("embeds") or () for key in ("title", "description")
    )
    return "\n".join(filter(None, (message.get("content"), *embedded)))
