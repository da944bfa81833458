"""Asks a server about a model, in each of the ways that some server answers."""

import asyncio
import logging
import math
import re
import time
from dataclasses import dataclass, field, replace
from typing import Any

import openai

from bot.model.config import ModelConfig

MAX_CONTEXT_TOKENS = 32_000  # Every turn pays for the history, so more is the operator's choice.
MIN_CONTEXT_TOKENS = 512
WAIT_SECONDS = 2
TIMEOUT_SECONDS = 15
RETRY_SECONDS = 30
REFRESH_SECONDS = 3600
# Ollama's /v1 samples at 1.0 unless told otherwise, at which small models garble their calls.
OLLAMA_SAMPLING = {"temperature": 0.3, "top_p": 0.9}

_CONTEXT_KEYS = ("max_model_len", "context_length", "context_window", "max_context_length", "n_ctx")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Facts:
    context_tokens: int | None = None
    options: dict[str, float] = field(default_factory=dict)
    ignores_tools: bool = False
    """Its chat template has no place for them."""


class Discovery:
    def __init__(self, config: ModelConfig, client: openai.AsyncOpenAI) -> None:
        self.facts = Facts()
        self._config, self._client = config, client
        self._task: asyncio.Task[None] | None = None
        self._due = math.inf if config.is_openai else 0.0
        self._wait_until = 0.0

    async def refresh(self) -> None:
        """Waits briefly for facts if none were ever had. Otherwise they come in the background."""
        now = time.monotonic()
        if now >= self._due:
            if not self._task:
                self._wait_until = now + WAIT_SECONDS
            self._due = now + RETRY_SECONDS
            self._task = asyncio.create_task(self._find())
        if self._task and not self._task.done() and now < self._wait_until:
            await asyncio.wait([self._task], timeout=self._wait_until - now)

    async def _find(self) -> None:
        name, base = self._config.model, self._config.root.removesuffix("/v1")
        answers = await asyncio.gather(
            self._fetch("/models"),
            self._fetch(f"{base}/props"),
            self._fetch(f"{base}/api/show", {"model": name}),
            self._fetch(f"{base}/api/ps"),
        )
        try:
            facts = _facts(name, *(answer or {} for answer in answers))
        except (TypeError, AttributeError, ValueError):
            log.info("A server described itself in an unknown form", extra={"model": name})
            facts = Facts()
        if None not in answers or facts != Facts():
            # Ollama tells the size only while the model is loaded.
            size = facts.context_tokens or self.facts.context_tokens
            if size or not facts.options:
                self._due = time.monotonic() + REFRESH_SECONDS
            elif not self.facts.options:
                self._due = 0  # The first question loads it.
            self.facts = replace(facts, context_tokens=size)

    async def _fetch(self, url: str, body: object = None) -> dict[str, Any] | None:
        """Empty if the server has no such page, and None if it may answer another time."""
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                if body:
                    answer = await self._client.post(url, cast_to=object, body=body)
                else:
                    answer = await self._client.get(url, cast_to=object)
        except openai.APIStatusError as error:
            return None if error.status_code in (429, 502, 503) else {}
        except (openai.APIError, TimeoutError):
            return None
        except ValueError:
            return {}
        if isinstance(answer, list):
            return {"data": answer}
        return answer if isinstance(answer, dict) else {}


def _facts(name: str, listing: Any, props: Any, shown: Any, running: Any) -> Facts:
    if "modelfile" in shown or "model_info" in shown or "parameters" in shown:
        return _of_ollama(name, shown, running)
    listed = listing.get("data") or []
    # OpenRouter takes endings such as ":nitro", and llama.cpp any name for its one model.
    by_id = {entry.get("id"): entry for entry in listed}
    entry = by_id.get(name) or by_id.get(name.rpartition(":")[0]) or {}
    size = _context(
        props.get("default_generation_settings"),
        entry.get("top_provider"),
        entry.get("meta"),
        entry,
    )
    abilities = props.get("chat_template_caps") or {}
    return Facts(size, ignores_tools=abilities.get("supports_tools") is False)


def _of_ollama(name: str, shown: Any, running: Any) -> Facts:
    lines = re.findall(r"^(\w+) +(\d+(?:\.\d+)?)\s*$", shown.get("parameters") or "", re.MULTILINE)
    own = {key: float(value) for key, value in lines}
    names = (name.lower(), f"{name.lower()}:latest")
    loaded = [one for one in running.get("models") or () if str(one.get("name")).lower() in names]
    # The length that a model was trained for is also told, but is not the one being served.
    size = _context(*loaded, {"n_ctx": int(own.get("num_ctx", 0))})
    return Facts(size, {key: own.get(key, usual) for key, usual in OLLAMA_SAMPLING.items()})


def _context(*holders: object) -> int | None:
    sizes = [one.get(key) for one in holders if isinstance(one, dict) for key in _CONTEXT_KEYS]
    told = (size for size in sizes if isinstance(size, int) and size >= MIN_CONTEXT_TOKENS)
    return next((min(size, MAX_CONTEXT_TOKENS) for size in told), None)
