"""What all turns share."""

from dataclasses import dataclass, field
from typing import Any

import aiohttp

from bot.features.catalogue import Features
from bot.features.fields import PluginFields
from bot.features.memory import Memory
from bot.features.people import Standing
from bot.features.reminders.schedule import Scheduler
from bot.messages import Incoming
from bot.model.router import Router
from bot.model.transcriber import Transcriber
from bot.platforms import Platforms
from bot.store.cache import Cache
from bot.support.background import Background
from bot.support.settings import Settings
from bot.toolkit.context import ToolContext
from bot.toolkit.toolbox import Toolbox


@dataclass(frozen=True)
class Agent:
    settings: Settings
    http: aiohttp.ClientSession
    platforms: Platforms
    features: Features
    cache: Cache
    router: Router
    transcriber: Transcriber
    toolbox: Toolbox
    background: Background = field(default_factory=Background)

    def tool_context(self, standing: Standing, incoming: Incoming, **fields: Any) -> ToolContext:
        person, preferences = standing.person, standing.preferences
        can_be_reached = not self.platforms.is_local(person.account)
        return ToolContext(
            self.settings,
            self.http,
            self.cache,
            incoming,
            PluginFields(person, preferences),
            preferences,
            Memory(person),
            Scheduler(self.features.reminders, person, incoming, can_be_reached),
            **fields,
        )
