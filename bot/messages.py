"""What passes between an adapter and the core."""

from dataclasses import dataclass
from typing import Literal

from msgspec import Struct


class Place(Struct, frozen=True, omit_defaults=True):
    """A reply address. It travels with the message, so any replica can answer."""

    platform: str
    chat: str
    thread: str = ""
    reply_to: str = ""
    private: bool = False
    """A chat between the bot and one person."""
    ephemeral: bool = False
    """A shared chat in which only the asker sees the reply."""
    token: str = ""
    """The platform's short-lived permit to answer one interaction."""
    by_user: bool = False
    """`chat` is a user's id, and stands for the private chat with them."""
    max_messages: int = 0
    """How many messages a reply may take, where the platform limits that."""

    @property
    def confidential(self) -> bool:
        return self.private or self.ephemeral


def platform_of(account: str) -> str:
    return account.partition(":")[0]


def private_place(account: str) -> Place:
    platform, _, user = account.partition(":")
    return Place(platform, user, private=True, by_user=True)


def conversation_id(account: str, bot_id: object, place: Place) -> str:
    """One user in one place. A private chat is the same place whatever id the platform gives it."""
    chat = "" if place.private else f"/{place.chat}"
    return f"{account}@{bot_id}{chat}" + (f"#{place.thread}" if place.thread else "")


class Attachment(Struct, frozen=True, omit_defaults=True):
    kind: Literal["image", "voice", "document"]
    ref: str
    """Its URL, or whatever `Adapter.locate` needs to find that."""
    name: str = ""
    size: int = 0
    is_own_voice: bool = False
    """The sender recorded it just now. Any other sound holds a stranger's words."""

    @classmethod
    def of_type(cls, media_type: str | None, ref: str, name: str, size: int) -> "Attachment":
        family, _, form = (media_type or "").partition("/")
        if family == "image" and "svg" not in form:
            return cls("image", ref, name, size)
        return cls("voice" if family == "audio" else "document", ref, name, size)


class Incoming(Struct, frozen=True, omit_defaults=True):
    """One event meant for the bot. A button press arrives as the command on the button."""

    event: str
    """Unique to the event, and the same if the platform delivers it again."""
    account: str
    """The sender, as `platform:ID`."""
    conversation: str
    """One user in one place."""
    place: Place
    text: str
    sent_at: float
    name: str = ""
    locale: str = ""
    groups: tuple[str, ...] = ()
    """The ids, as `platform:ID`, of the group or server that the message is in."""
    roles: tuple[str, ...] = ()
    anonymous: bool = False
    """The sender speaks as a group or channel, so `account` may be several people."""
    message_id: str = ""
    edited: bool = False
    quote: str = ""
    quoted_account: str = ""
    attachments: tuple[Attachment, ...] = ()
    location: str = ""
    """A shared position, as `latitude, longitude`."""
    album: str = ""
    cut_short: bool = False
    """So long that the sender's client may have put the rest in another message."""
    placeholder: str = ""
    """A message that the platform already shows in the reply's stead."""
    pressed: str = ""
    """The message whose button was pressed."""
    new_thread: bool = False
    """The asker wants the answer in a thread of its own."""


class Button(Struct, frozen=True):
    label: str
    command: str
    """Sent as the presser's own message. At most 64 bytes."""


class File(Struct, frozen=True):
    """A picture or document for the user. The name's ending says which."""

    name: str
    content: bytes

    @property
    def is_picture(self) -> bool:
        return self.name.lower().endswith((".png", ".jpg", ".jpeg"))


@dataclass(frozen=True)
class Source:
    title: str
    url: str


class Entity(Struct, frozen=True, omit_defaults=True):
    """A styled range of text, measured in UTF-16 units."""

    type: str
    offset: int
    length: int
    url: str | None = None
    language: str | None = None


class Part(Struct, frozen=True):
    """One rendered message that fits its platform."""

    text: str
    entities: tuple[Entity, ...] = ()
    buttons: tuple[Button, ...] = ()
