"""Speech to text, through an OpenAI-compatible endpoint."""

from functools import cached_property

import aiohttp
import openai

from bot.model.config import configure
from bot.model.server import as_model_errors, open_client
from bot.support.settings import Settings
from bot.support.text import well_formed

TIMEOUT_SECONDS = 120


class Transcriber:
    def __init__(self, settings: Settings, http: aiohttp.ClientSession) -> None:
        table = {"base_url": settings.transcription_url, "api_key": settings.transcription_key}
        self._config = configure(
            settings, settings.transcription_model, {k: v for k, v in table.items() if v}
        )
        self._http = http

    @cached_property
    def _client(self) -> openai.AsyncOpenAI:
        return open_client(self._config, self._http).with_options(
            timeout=TIMEOUT_SECONDS, max_retries=2
        )

    async def transcribe(self, name: str, audio: bytes) -> str:
        async with as_model_errors(self._config.root):
            heard = await self._client.post(
                "/audio/transcriptions",
                cast_to=object,
                body={"model": self._config.model},
                files=[("file", (name, audio))],
                options={"headers": {"Content-Type": "multipart/form-data"}},
            )
        return well_formed(
            str(heard.get("text") or "" if isinstance(heard, dict) else heard)
        ).strip()
