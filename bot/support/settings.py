"""Settings, from the environment or `.env`."""

import difflib
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar
from zoneinfo import ZoneInfo

import platformdirs
import tzlocal
from dotenv import dotenv_values
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    ValidationError,
)
from yarl import URL

from bot.support.i18n import LANGUAGES, match_language
from bot.support.logs import keep_password_secret, keep_secret
from bot.support.text import fold
from bot.support.zones import read_zone

ENV_FILE = Path(".env")
ACCOUNT = re.compile(r"\w+:[\w.-]{1,64}", re.ASCII)
TOKEN_ENDING = "_BOT_TOKEN"


class SetupError(Exception):
    """Something that the operator must mend. The message says what."""


def _zone(name: str) -> ZoneInfo:
    if zone := read_zone(name):
        return zone
    raise ValueError("not a time zone; use a name such as Asia/Shanghai")


def _plain(value: str) -> str:
    return unicodedata.normalize("NFKC", value).strip()


def _split(value: str) -> list[str]:
    return [item.strip() for item in re.split("[,;、]", _plain(value)) if item.strip()]


def _accounts(value: str) -> list[str]:
    accounts = re.sub(r"\s*:\s*", ":", " ".join(_split(value))).lower().split()
    for account in accounts:
        if account != "*" and not ACCOUNT.fullmatch(account):
            raise ValueError(
                f"{account!r} is not of the form PLATFORM:ID, as the bot shows a person's id"
            )
    return accounts


def _no_wildcard(accounts: frozenset[str]) -> frozenset[str]:
    if "*" in accounts:
        raise ValueError("admins must be named one by one")
    return accounts


def _http_url(value: str) -> str:
    url = URL(value := _plain(value))
    if url.scheme not in ("http", "https") or not url.host:
        raise ValueError("must be a URL that starts with http:// or https://")
    return value.rstrip("/")


def _secret(value: str) -> str:
    if not re.fullmatch(r"[!-~]+", value := _plain(value).removeprefix("Bot ")):
        raise ValueError("holds spaces or characters that no key has; paste it again")
    keep_secret(value, value.partition(":")[2])  # In ID:KEY, the key is secret by itself.
    return value


def _language(value: str) -> str:
    if code := match_language(value):
        return code
    raise ValueError(f"must be one of {', '.join(LANGUAGES)}")


def _digits(value: object) -> object:
    return re.sub(r",(?=\d{3}\b)", "", _plain(value)) if isinstance(value, str) else value


HttpUrl = Annotated[str, AfterValidator(_http_url)]
Secret = Annotated[str, AfterValidator(_secret), Field(repr=False)]
Names = Annotated[tuple[str, ...], BeforeValidator(_split)]
Accounts = Annotated[frozenset[str], BeforeValidator(_accounts)]
Count = Annotated[PositiveInt, BeforeValidator(_digits)]
Limit = Annotated[NonNegativeInt, BeforeValidator(_digits)]  # 0 means no limit.
Rate = Annotated[NonNegativeFloat, BeforeValidator(_digits)]
Seconds = Annotated[PositiveFloat, BeforeValidator(_digits)]
UserPath = Annotated[Path, AfterValidator(Path.expanduser)]
SearchProvider = Annotated[Literal["searxng", "brave", "tavily", "ddgs"], BeforeValidator(fold)]
Api = Annotated[Literal["chat", "responses", "functions"], BeforeValidator(fold)]

# Names that the ecosystem already has go without Errand's prefix.
_UNPREFIXED = ("openai", "redis", "searxng", "brave", "tavily", "open_meteo")


def variable(field: str) -> str:
    return field.upper() if field.startswith(_UNPREFIXED) else f"ERRAND_{field.upper()}"


class PlatformSettings(BaseModel):
    """An adapter's own settings. Each field is read from its name in capitals."""

    model_config = ConfigDict(alias_generator=str.upper, frozen=True)


_Model = TypeVar("_Model", bound=BaseModel)


class Settings(BaseModel):
    """Each field is documented in docs/settings.md, under the name that `variable` gives it."""

    model_config = ConfigDict(alias_generator=variable, frozen=True)

    openai_api_key: Secret = ""
    openai_base_url: HttpUrl = "https://api.openai.com/v1"
    openai_model: str = ""
    model_api: Api | None = None
    models: Names = ()
    fallback_models: Names = ()
    models_file: UserPath | None = None
    model_concurrency: Limit = 0
    model_silence_seconds: Seconds = 180
    context_tokens: Annotated[Count, Field(ge=1000)] = 16_000
    system_prompt: str = ""
    transcription_model: str = "whisper-1"
    transcription_url: HttpUrl = ""
    transcription_key: Secret = ""

    redis_url: Annotated[str, Field(repr=False)] = ""
    data_dir: UserPath = Field(default_factory=lambda: platformdirs.user_data_path("errand"))
    history_days: Limit = 90
    media_megabytes: Count = 100

    allowed: Accounts = frozenset()
    admins: Annotated[Accounts, AfterValidator(_no_wildcard)] = frozenset()
    messages_per_minute: Limit = 30
    daily_tokens: Limit = 2_000_000
    total_daily_tokens: Limit = 50_000_000
    max_turns: Count = 500
    max_rounds: Count = 10
    turn_seconds: Seconds = 900
    tool_seconds: Seconds = 30

    search_providers: Annotated[tuple[SearchProvider, ...], BeforeValidator(_split)] = ()
    searxng_url: HttpUrl = ""
    brave_api_key: Secret = ""
    brave_api_url: HttpUrl = "https://api.search.brave.com"
    tavily_api_key: Secret = ""
    tavily_api_url: HttpUrl = "https://api.tavily.com"
    open_meteo_url: HttpUrl = ""
    open_meteo_geocoding_url: HttpUrl = ""
    open_meteo_api_key: Secret = ""
    plugins: UserPath | None = None
    mcp_config: UserPath | None = None
    disabled_tools: Names = ()
    admin_tools: Names = ()

    timezone: Annotated[ZoneInfo, BeforeValidator(_zone)] = Field(
        default_factory=tzlocal.get_localzone
    )
    language: Annotated[str, AfterValidator(_language)] = "en"
    log_level: Annotated[
        Literal["debug", "info", "warning", "error", "critical"], BeforeValidator(fold)
    ] = "info"
    http_host: str = "127.0.0.1"
    http_port: Limit = 9180

    _given: Mapping[str, str] = PrivateAttr({})

    def read(self, kind: type[_Model]) -> _Model:
        """More settings, from the same variables. Raises `SetupError`."""
        return _validated(kind, self._given)

    def has_token(self, platform: str) -> bool:
        return platform.upper() + TOKEN_ENDING in self._given


def read_settings(variables: Mapping[str, str]) -> Settings:
    """An empty value counts as unset, as Compose and `.env.example` leave them."""
    given = {name.upper(): value.strip() for name, value in variables.items() if value.strip()}
    for name, value in given.items():
        keep_password_secret(value)
        if name.endswith(TOKEN_ENDING):  # Also that of a platform which is not started.
            keep_secret(value)
    settings = _validated(Settings, given)
    settings._given = given
    return settings


def _validated(kind: type[_Model], given: Mapping[str, str]) -> _Model:
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise SetupError(describe(error)) from None


def describe(error: ValidationError) -> str:
    """Names each fault, and leaves out the value, which may be a secret."""
    faults: list[Any] = error.errors(include_input=False, include_url=False)
    return "\n".join(
        f"{'.'.join(map(str, fault['loc']))}: {fault['msg'].removeprefix('Value error, ')}"
        for fault in faults
    )


def load_env_file(platforms: Iterable[str]) -> None:
    """Add `.env` to the environment, where plugins and proxy-aware libraries see it too."""
    try:
        values = dotenv_values(ENV_FILE, encoding="utf-8-sig", interpolate=False)
    except UnicodeDecodeError:
        raise SetupError(f"{ENV_FILE} is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise SetupError(f"{ENV_FILE} cannot be read: {error.strerror}.") from None
    known = {variable(field) for field in Settings.model_fields}
    prefixes = tuple(f"{platform.upper()}_" for platform in platforms)
    for written, value in values.items():
        name = _plain(written).upper()
        name = name if name in known or name.startswith(prefixes) else written
        if value and not os.environ.get(name):
            try:
                os.environ[name] = value
            except ValueError:
                raise SetupError(f"{name}: this locale cannot hold it. Set PYTHONUTF8=1.") from None


def expand_variables(value: Any, setting: str) -> Any:
    """Fill in each `${NAME}` from the environment, so that a settings file need hold no keys."""

    def look_up(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise SetupError(f"{setting}: the variable {match[1]} is not set.")
        return os.environ[match[1]]

    if isinstance(value, dict):
        return {key: expand_variables(item, setting) for key, item in value.items()}
    if isinstance(value, list):
        return [expand_variables(item, setting) for item in value]
    return re.sub(r"\$\{(?:env:)?(\w+)\}", look_up, value) if isinstance(value, str) else value


def misspellings(variables: Mapping[str, str]) -> list[str]:
    """A warning for each `ERRAND_` variable that is no setting."""
    known = [variable(field) for field in Settings.model_fields]
    return [
        f"{name} is not a setting. Did you mean "
        f"{difflib.get_close_matches(name.upper(), known, n=1, cutoff=0)[0]}?"
        for name in variables
        if name.upper().startswith("ERRAND_") and name.upper() not in known
    ]
