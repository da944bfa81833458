"""One model on one server, with what has been learned about it."""

import logging
import sys
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import aiohttp

from bot.model import quirks as quirk_rules
from bot.model.assembly import Assembly
from bot.model.config import ModelConfig
from bot.model.discovery import Discovery
from bot.model.errors import Failure, ModelError
from bot.model.offer import Shown, Terms, stricter
from bot.model.prompt import Prompt, fit
from bot.model.server import Slots, exchange, open_client
from bot.model.wires import WIRES
from bot.support import metrics
from bot.support.i18n import N_
from bot.support.text import shorten
from bot.turns import Step, Turn

BYTES_PER_TOKEN = 3.5  # A first guess, between English and Chinese.
PROMPT_SHARE = 0.8  # The rest of the context is for the answer.
RESERVED_FOR_ANSWER = 4_000  # Tokens: more than most answers take, reasoning included.
MAX_MENDS = 8
LEAST_LEARNED_BYTES = 6_000  # No server's context is smaller than this.
LESSON_SECONDS = 24 * 3600  # Servers get upgraded, so what was learned is then tried afresh.

log = logging.getLogger(__name__)
Alert = Callable[..., Awaitable[None]]


Settle = Callable[[int], None]


async def _free_of_charge(_tokens: int) -> Settle:
    return lambda _spent: None


@dataclass
class Asker:
    """Who waits for a request, and pays for it."""

    show: Callable[[Callable[[], str]], None] = lambda _read: None
    reserve: Callable[[int], Awaitable[Settle]] = _free_of_charge
    """Called with an estimate before every try, which it may refuse by raising. What it returns
    is told the real cost, however the try ends."""
    in_background: bool = False


class Model:
    def __init__(
        self,
        name: str,
        config: ModelConfig,
        http: aiohttp.ClientSession,
        slots: Slots,
        alert: Alert,
        silence_seconds: float,
    ) -> None:
        self.name, self.config = name, config
        self.origin = f"{config.model} {config.root.rpartition('@')[2]}"
        self.client = open_client(config, http)
        self.down_until = 0.0
        self._slots, self._alert, self._silence_seconds = slots, alert, silence_seconds
        self._bytes_per_token = BYTES_PER_TOKEN
        self._discovery = Discovery(config, self.client)
        self._terms: Terms
        self._forget_lessons()

    @property
    def max_bytes(self) -> int:
        """The largest prompt that fits."""
        return int(min(self._configured_bytes, self._learned_bytes))

    @property
    def context_tokens(self) -> int:
        is_set = "context_tokens" in self.config.model_fields_set
        found = None if is_set else self._discovery.facts.context_tokens
        return found or self.config.context_tokens

    @property
    def _configured_bytes(self) -> float:
        return self.context_tokens * PROMPT_SHARE * self._bytes_per_token

    @property
    def _options(self) -> dict[str, Any]:
        return self._discovery.facts.options | self.config.options

    async def discover(self) -> None:
        """Makes `max_bytes` the server's own figure, if it tells one soon."""
        await self._discovery.refresh()

    async def ask(self, prompt: Prompt, asker: Asker) -> Step:
        """Get one step, mending the request for as long as refusals say how."""
        await self.discover()
        if time.monotonic() > self._forget_at:
            self._forget_lessons()
        # A learned size is a guess, so it trims history but never refuses a question.
        alone = replace(prompt, turns=prompt.turns[-1:]).size
        room = max(self.max_bytes, min(alone, int(self._configured_bytes)))
        quirks, terms = self._quirks, self._terms
        if self._discovery.facts.ignores_tools:
            quirks |= {"tools"}
        refusals: list[ModelError] = []
        while len(refusals) < MAX_MENDS + len(terms.withdrawn):
            shown = terms.show(prompt.tools)
            fitted = fit(replace(prompt, tools=shown), room)
            api, body = self._write(fitted, quirks)
            try:
                step = await self._request(api, body, fitted, asker)
            except ModelError as error:
                metrics.model_errors.labels(error.kind.name.lower()).inc()
                refusals.append(error)
                if error.kind is Failure.TOO_LONG:
                    room = self._smaller(fitted, error)
                elif quirk := self._quirk_behind(error, fitted, body, quirks):
                    quirks |= {quirk}
                elif mended := await stricter(
                    terms, prompt.tools, error, partial(self._refuses, quirks, asker)
                ):
                    terms = mended
                else:
                    quirks, terms = quirks | {"tools"}, Terms()
                continue
            if refusals:
                await self._learn(quirks, room, refusals[-1])
                await self._learn_terms(terms, prompt, refusals[-1])
            await self._watch_for_silent_cut(fitted, step)
            return _with_real_names(step, shown)
        raise refusals[-1]

    def _write(self, prompt: Prompt, quirks: frozenset[str]) -> tuple[str, dict[str, Any]]:
        api = "responses" if "chat" in quirks else self.config.default_api
        body = WIRES[api].write(prompt, self.origin, quirks)
        # With no tools it is a summary, which is asked once. Writing to the cache costs extra.
        is_worth_caching = prompt.tools or len(prompt.turns) > 1
        is_claude = api == "chat" and "claude" in self.config.model.lower()
        if is_claude and is_worth_caching and "cache_control" not in quirks:
            body = quirk_rules.with_cache_marks(body)
        return api, quirk_rules.shape(body, self._options, quirks, api)

    async def _refuses(self, quirks: frozenset[str], asker: Asker, tools: list[Shown]) -> bool:
        """Try tools with the shortest of questions, whose answer nobody sees."""
        prompt = Prompt("Be brief.", [Turn("", "Say OK.")], tools)
        unseen = replace(asker, show=lambda _read: None)
        try:
            await self._request(*self._write(prompt, quirks), prompt, unseen)
        except ModelError as error:
            if not quirk_rules.is_about_request(error):
                raise
            return True
        return False

    async def _request(self, api: str, body: dict[str, Any], prompt: Prompt, asker: Asker) -> Step:
        assembly = Assembly(prompt)
        read, size = assembly.text_so_far, prompt.size
        prompt_tokens, is_billed = int(size / self._bytes_per_token), False
        settle = await asker.reserve(prompt_tokens + RESERVED_FOR_ANSWER)
        try:
            async with self._slots.take(in_background=asker.in_background):
                is_billed = True
                await exchange(
                    self.client,
                    WIRES[api],
                    {"model": self.config.model} | body,
                    assembly,
                    lambda: asker.show(read) if assembly.chars else None,
                    self._silence_seconds,
                )
        except ModelError as error:
            is_billed = bool(assembly.chars or assembly.usage) or error.kind is Failure.SILENT
            raise
        finally:
            tokens = sum(assembly.usage or (prompt_tokens, assembly.chars // 2)) if is_billed else 0
            settle(tokens)
            metrics.tokens.labels(self.name).inc(tokens)
        step = assembly.step(self.origin)
        if assembly.usage and assembly.usage[0] and not prompt.pictures:
            step.prompt_bytes, step.prompt_tokens = size, assembly.usage[0]
            seen = min(max(size / step.prompt_tokens, 1.5), 4.2)
            self._bytes_per_token += (seen - self._bytes_per_token) / 4
        return step

    def _quirk_behind(
        self, error: ModelError, prompt: Prompt, body: dict[str, Any], known: frozenset[str]
    ) -> str | None:
        """None if the tools may be the cause. Raises if nothing can be done."""
        quirk = quirk_rules.diagnose(error, prompt, body, self._options, known)
        if quirk == "pictures" and prompt.turns[-1].pictures:
            raise ModelError(Failure.NO_VISION, error.detail)
        sent_tools = "tools" in body or "functions" in body
        if quirk is None and sent_tools and quirk_rules.may_be_about_tools(error):
            return None
        if quirk is None or (quirk == "chat" and self.config.api):
            raise error
        return quirk

    @staticmethod
    def _smaller(prompt: Prompt, error: ModelError) -> int:
        """Drop half of what can be dropped."""
        least = replace(prompt, turns=prompt.turns[-1:]).size
        if len(prompt.turns) > 1:
            return (least + prompt.size) // 2 if len(prompt.turns) > 2 else least
        if not prompt.turns[0].calls:
            raise error
        return least * 2 // 3

    async def _learn(self, quirks: frozenset[str], room: int, refusal: ModelError) -> None:
        """Only a change that made a request succeed is remembered."""
        new = quirks - self._quirks - {"pictures", "encrypted_content"}  # These fit one chat only.
        self._quirks |= new
        if room < self.max_bytes:
            self._learned_bytes = max(room, LEAST_LEARNED_BYTES)
        if new:
            log.info("Adapted to a server", extra={"model": self.name, "without": ",".join(new)})
        if "tools" in new:
            words = N_("The model {model} does not accept tools, so I describe them in its prompt.")
            await self._alert(f"tools:{self.name}", words, model=self.name, detail=refusal.detail)

    async def _learn_terms(self, terms: Terms, prompt: Prompt, refusal: ModelError) -> None:
        known = self._terms  # Another request may have learned something meanwhile.
        self._terms = Terms(
            known.is_plain or terms.is_plain,
            terms.most or known.most,
            known.withdrawn | terms.withdrawn,
        )
        before, after = ({t.real_name for t in one.show(prompt.tools)} for one in (known, terms))
        if lost := ", ".join(sorted(before - after)):
            await self._alert(
                f"withdrawn:{self.name}:{lost[:100]}",
                N_(
                    "The server of {model} refuses these tools, so it is not offered them: {tools}."
                ),
                model=self.name,
                tools=shorten(lost, 600),
                detail=refusal.detail,
            )

    async def _watch_for_silent_cut(self, prompt: Prompt, step: Step) -> None:
        """Some servers silently drop the start of a long prompt. Their count gives it away."""
        if prompt.turns[-1].steps or step.prompt_tokens < 1000:
            return
        earlier = [turn.steps[0] for turn in prompt.turns[:-1] if turn.steps]
        if any(
            before.origin == self.origin
            and 0 < before.prompt_bytes < 0.8 * step.prompt_bytes
            and step.prompt_tokens <= before.prompt_tokens * 1.02
            for before in earlier
        ):
            fitting = int(step.prompt_tokens * PROMPT_SHARE * BYTES_PER_TOKEN)
            self._learned_bytes = min(self._learned_bytes, max(fitting, LEAST_LEARNED_BYTES))
            words = N_(
                "The server of {model} cuts prompts at about {tokens} tokens, so I keep less "
                "history. Raise its context size (OLLAMA_CONTEXT_LENGTH for Ollama), or lower "
                "ERRAND_CONTEXT_TOKENS."
            )
            await self._alert(f"cut:{self.name}", words, model=self.name, tokens=step.prompt_tokens)

    def _forget_lessons(self) -> None:
        self._quirks: frozenset[str] = frozenset()
        self._terms = Terms()
        self._learned_bytes = sys.maxsize
        self._forget_at = time.monotonic() + LESSON_SECONDS


def _with_real_names(step: Step, shown: list[Shown]) -> Step:
    names = {tool.name: tool.real_name for tool in shown}
    for call in step.calls:
        call.name = names.get(call.name, call.name)
    return step
