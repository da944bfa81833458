"""Gets a step from the chosen model, through retries and fallbacks."""

import asyncio
import logging
import random
import time

import aiohttp

from bot.model.config import read_models
from bot.model.errors import NEEDS_OPERATOR, PASSING, Failure, ModelError
from bot.model.model import Alert, Asker, Model
from bot.model.prompt import Prompt
from bot.model.server import Slots
from bot.support.i18n import N_
from bot.support.settings import Settings
from bot.turns import Step

PAUSES = (0.5, 1, 2, 4)
MAX_RETRY_AFTER_SECONDS = 60
SKIP_SECONDS = 60

log = logging.getLogger(__name__)


class Router:
    def __init__(self, settings: Settings, http: aiohttp.ClientSession, alert: Alert) -> None:
        configs, self.offered = read_models(settings)
        limits: dict[str, int] = {}
        for config in configs.values():
            limits[config.root] = limits.get(config.root) or config.concurrency
        slots = {root: Slots(limit) for root, limit in limits.items()}
        self.models = {
            name: Model(
                name, config, http, slots[config.root], alert, settings.model_silence_seconds
            )
            for name, config in configs.items()
        }
        self._fallbacks = [self.models[name] for name in settings.fallback_models]
        self._alert = alert

    def choose(self, wish: str) -> Model | None:
        """The user's choice while it is still offered; else the default, if there is one."""
        if not self.offered:
            return None
        return self.models[wish if wish in self.offered else self.offered[0]]

    async def ask(self, first: Model, prompt: Prompt, asker: Asker) -> Step:
        chain = list(dict.fromkeys([first, *self._fallbacks]))
        chain.sort(key=lambda model: model.down_until > time.monotonic())
        errors: dict[Model, ModelError] = {}
        for model in chain:
            has_spare = model is not chain[-1]
            try:
                step = await self._persist(model, prompt, asker, has_spare=has_spare)
            except ModelError as error:
                errors[model] = error
                await self._note_failure(model, error)
                if error.kind is Failure.FILTERED:
                    raise
            else:
                model.down_until = 0
                return step
        raise errors[first]

    async def _persist(
        self, model: Model, prompt: Prompt, asker: Asker, *, has_spare: bool
    ) -> Step:
        pauses = list(PAUSES[:1] if has_spare else PAUSES)
        longest_wait = PAUSES[-1] if has_spare else MAX_RETRY_AFTER_SECONDS
        # Worth a second try, but not a third.
        second_chances = {Failure.MARKUP} if has_spare else {Failure.MARKUP, Failure.SILENT}
        while True:
            try:
                return await model.ask(prompt, asker)
            except ModelError as error:
                asker.show(str)  # Withdraws the half answer.
                may_pass = error.kind in PASSING or error.kind in second_chances
                if not may_pass or not pauses or error.wait > longest_wait:
                    raise
                second_chances.discard(error.kind)
                await asyncio.sleep(max(error.wait, pauses.pop(0) * random.uniform(0.7, 1.1)))

    async def _note_failure(self, model: Model, error: ModelError) -> None:
        fields = {"model": model.name, "kind": error.kind.name.lower(), "status": error.status}
        log.warning("The model failed", extra=fields)
        if error.kind in (*PASSING, *NEEDS_OPERATOR, Failure.SILENT):
            for other in self.models.values():
                is_same_server = other.config.root == model.config.root
                if other is model or (is_same_server and error.kind is Failure.UNREACHABLE):
                    other.down_until = time.monotonic() + SKIP_SECONDS
        if error.kind in NEEDS_OPERATOR:
            await self._alert(
                f"{error.kind.name}:{model.name}",
                N_("The model {model} needs your attention."),
                model=model.name,
                cause=error.kind.value,
                detail=error.detail,
            )
