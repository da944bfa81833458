"""Discord's application commands, derived from the core's list."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

import discord

from adapters.discord import rest
from bot.adapter import Host, MenuEntry
from bot.support.i18n import LANGUAGES, N_, translate

MESSAGE_MENU = N_("Ask Errand")
_STRING, _BOOLEAN, _ATTACHMENT = 3, 5, 11
# Installed on a server or on an account; used in servers, the bot's DM and other DMs.
_EVERYWHERE = {"integration_types": [0, 1], "contexts": [0, 1, 2]}
_ASK_OPTIONS = (
    ("private", _BOOLEAN, N_("Show the answer to you alone")),
    ("thread", _BOOLEAN, N_("Answer in a new thread")),
    ("file", _ATTACHMENT, N_("A picture, recording or document")),
)


async def sync(host: Host, client: discord.Client, application: int) -> None:
    """Only when something has changed, as Discord limits how often commands may be written."""
    wanted, path = payloads(host.menu.values()), f"/applications/{application}/commands"
    digest = hashlib.sha256(json.dumps([application, wanted]).encode()).hexdigest()
    if await host.store.get("commands") == digest:
        present = await rest.request(client, rest.Target("GET", path, {}))
        if {command["name"] for command in present} >= {command["name"] for command in wanted}:
            return
    await rest.request(client, rest.Target("PUT", path, {}), wanted)
    await host.store.set("commands", digest)


def payloads(entries: Iterable[MenuEntry]) -> list[dict[str, Any]]:
    slash = [
        {"type": 1, "name": entry.name, **_described(entry.description), "options": _options(entry)}
        for entry in entries
        if entry.description
    ]
    menu = {"type": 3, "name": MESSAGE_MENU, "name_localizations": _localised(MESSAGE_MENU)}
    return [command | _EVERYWHERE for command in (*slash, menu)]


def _options(entry: MenuEntry) -> list[dict[str, Any]]:
    options: list[dict[str, Any]] = []
    if entry.argument:
        text = {"type": _STRING, "name": entry.argument, **_described(entry.argument)}
        options.append(text | {"required": entry.required, "autocomplete": bool(entry.choices)})
    extras = {"ask": _ASK_OPTIONS, "retry": _ASK_OPTIONS[:1]}.get(entry.name, ())
    options += [{"type": kind, "name": name, **_described(words)} for name, kind, words in extras]
    return options


def _described(words: str) -> dict[str, Any]:
    return {"description": words, "description_localizations": _localised(words)}


def _localised(words: str) -> dict[str, str]:
    """A catalogue for a bare language serves the first of Discord's locales that has it."""
    locales = [locale.value for locale in discord.Locale]
    found = {}
    for code in LANGUAGES[1:]:
        if locale := next(
            (one for one in locales if f"{one}-".lower().startswith(f"{code}-")), None
        ):
            found[locale] = translate(words, code)
    return found
