"""The questions of a first run. Each answer is tried before the next is asked for."""

import asyncio
import os
import re
import textwrap
from collections.abc import Awaitable, Callable

from dotenv import set_key
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter

from bot import platforms
from bot.app import open_app
from bot.cli.doctor import try_model, try_platform
from bot.model.config import configure
from bot.model.errors import Failure, ModelError
from bot.model.server import as_model_errors, open_client
from bot.support.logs import redact
from bot.support.net import open_session
from bot.support.settings import ENV_FILE, TOKEN_ENDING, Settings, SetupError, read_settings
from bot.support.text import fold

MODELS_SHOWN = 30

_PROVIDERS = {
    "OpenAI": "https://api.openai.com/v1",
    "DeepSeek": "https://api.deepseek.com/v1",
    "Qwen": "https://dashscope.aliyuncs.com/compatible-mode/v1",
    "Zhipu": "https://open.bigmodel.cn/api/paas/v4",
    "Moonshot": "https://api.moonshot.cn/v1",
    "Gemini": "https://generativelanguage.googleapis.com/v1beta/openai",
    "Mistral": "https://api.mistral.ai/v1",
    "Groq": "https://api.groq.com/openai/v1",
    "OpenRouter": "https://openrouter.ai/api/v1",
    "Ollama": "http://localhost:11434/v1",
}

Values = dict[str, str]


async def ask_for_settings() -> Settings:
    print("Errand needs a bot token. Any one will do; others can be added to .env later.\n")
    for kind in platforms.with_tokens():
        if kind.token_help:
            steps = f"{kind.name.title()}: {kind.token_help}"
            print(textwrap.fill(steps, 90, initial_indent="  ", subsequent_indent="    "))
    print()
    values = await _until_it_works(_ask_for_token)
    if not _settings({}).openai_model:
        values |= await _until_it_works(_ask_for_model)
    _save(values)
    print(f"\nSaved in {ENV_FILE.resolve()}. Starting; Ctrl-C stops the bot.\n")
    return _settings(values)


async def _until_it_works(ask: Callable[[], Awaitable[Values]]) -> Values:
    while True:
        try:
            return await ask()
        except SetupError as error:
            print(f"  {redact(str(error))}")


async def _ask_for_token() -> Values:
    token = await _prompt("Token: ", is_secret=True)
    fitting = (
        k.name for k in platforms.with_tokens() if re.fullmatch(k.token_pattern, fold(token))
    )
    if not token or not (platform := next(fitting, "")):
        raise SetupError("Paste the token, or press Ctrl-C to leave.")
    values = {platform.upper() + TOKEN_ENDING: token}
    async with open_app(_settings(values)) as app:
        print(f"  {(await try_platform(app, platform)).replace('     ', '  ')}")
    return values


async def _ask_for_model() -> Values:
    print("\nWhich model server?")
    wish = await _choose(
        list(_PROVIDERS), "A number, any OpenAI-compatible URL, or Enter for none: "
    )
    if not wish:
        return {}
    values = {"OPENAI_BASE_URL": _PROVIDERS.get(wish, wish)}
    _settings(values)
    values["OPENAI_API_KEY"] = await _prompt("API key (Enter if it needs none): ", is_secret=True)
    names = await _list_models(_settings(values))
    values["OPENAI_MODEL"] = await _choose(names, "Model, by number or name: ")
    async with open_app(_settings(values)) as app:
        if not (model := app.agent.router.choose(values["OPENAI_MODEL"])):
            raise SetupError("A model needs a name.")
        print("  Trying it...")
        try:
            print(f"  {await try_model(model)}")
        except SetupError as error:
            if fold(await _prompt(f"  {redact(str(error))}\nKeep it anyway? [y/N] ")) not in (
                "y",
                "yes",
            ):
                raise SetupError("Then choose again.") from None
    return values


async def _list_models(settings: Settings) -> list[str]:
    config = configure(settings, "", {})
    try:
        async with open_session() as http, as_model_errors(config.root), asyncio.timeout(20):
            listed = await open_client(config, http).get("/models", cast_to=object)
    except ModelError as error:
        if error.kind in (Failure.BAD_KEY, Failure.UNREACHABLE, Failure.SILENT):
            raise SetupError(f"{error.kind.value} {error.advice}") from None
        return []  # Not every server lists its models.
    entries = listed.get("data") or [] if isinstance(listed, dict) else []
    return [entry["id"] for entry in sorted(entries, key=lambda one: -(one.get("created") or 0))]


async def _choose(names: list[str], question: str) -> str:
    for number, name in enumerate(names[:MODELS_SHOWN], 1):
        print(f"  {number:>2}. {name}")
    if len(names) > MODELS_SHOWN:
        print(f"  and {len(names) - MODELS_SHOWN} more: type part of a name to see them.")
    typed = await _prompt(question, names)
    choices = {str(number): name for number, name in enumerate(names, 1)} | {
        fold(n): n for n in names
    }
    return choices.get(fold(typed), typed)


async def _prompt(question: str, names: list[str] | None = None, *, is_secret: bool = False) -> str:
    completer = (
        WordCompleter(names, ignore_case=True, sentence=True, match_middle=True) if names else None
    )
    session: PromptSession[str] = PromptSession(completer=completer, is_password=is_secret)
    return (await session.prompt_async(question)).strip()


def _settings(values: Values) -> Settings:
    return read_settings({**os.environ, **values})


def _save(values: Values) -> None:
    ENV_FILE.touch(mode=0o600)
    ENV_FILE.chmod(0o600)
    for name, value in values.items():
        if value:
            set_key(ENV_FILE, name, value, quote_mode="auto")
