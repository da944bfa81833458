"""The models that the operator has named."""

import tomllib
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError
from yarl import URL

from bot.support.logs import keep_password_secret, keep_secret
from bot.support.settings import (
    Api,
    Count,
    HttpUrl,
    Limit,
    Secret,
    Settings,
    SetupError,
    describe,
    expand_variables,
)


class ModelConfig(BaseModel):
    """One table of ERRAND_MODELS_FILE, with what it leaves out filled in from the settings."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    model: str
    base_url: HttpUrl
    api_key: Secret = ""
    api: Api | None = None
    context_tokens: Count = Settings.model_fields["context_tokens"].default
    """Unless it is set, the server's own figure takes its place."""
    concurrency: Limit = 0
    options: dict[str, Any] = {}
    headers: dict[str, str] = {}

    @property
    def root(self) -> str:
        """People often paste the whole endpoint."""
        url = URL(self.base_url)
        path = url.path.rstrip("/").removesuffix("/chat/completions").removesuffix("/responses")
        return str(url.with_path(path))

    @property
    def is_openai(self) -> bool:
        return f".{URL(self.base_url).host}".endswith(".api.openai.com")

    @property
    def default_api(self) -> str:
        # OpenAI's newest models take tools on the Responses API alone.
        return self.api or ("responses" if self.is_openai else "chat")


def read_models(settings: Settings) -> tuple[dict[str, ModelConfig], list[str]]:
    """Every model by its name, and the names that users may choose. The first is the default."""
    tables = _read_file(settings)
    spares = [name for name in tables if name not in settings.fallback_models]
    offered = list(dict.fromkeys(filter(None, (settings.openai_model, *settings.models, *spares))))
    names = dict.fromkeys((*offered, *settings.fallback_models))
    return {name: configure(settings, name, tables.get(name, {})) for name in names}, offered


def configure(settings: Settings, name: str, table: dict[str, Any]) -> ModelConfig:
    values: dict[str, Any] = {"model": name}
    if "context_tokens" in settings.model_fields_set:
        values["context_tokens"] = settings.context_tokens
    # The main server's key and ways are never applied to another server.
    if str(table.get("base_url", "")).rstrip("/") in ("", settings.openai_base_url):
        values |= {
            "base_url": settings.openai_base_url,
            "api": settings.model_api,
            "concurrency": settings.model_concurrency,
        } | ({"api_key": settings.openai_api_key} if settings.openai_api_key else {})
    try:
        config = ModelConfig.model_validate(values | table)
    except ValidationError as error:
        raise SetupError(f"ERRAND_MODELS_FILE, [{name}] {describe(error)}") from None
    keep_password_secret(config.base_url)
    keep_secret(*filter(_is_keylike, config.headers.values()))
    return config


def _is_keylike(header: str) -> bool:
    return "://" not in header and any(map(str.isdigit, header))


def _read_file(settings: Settings) -> dict[str, dict[str, Any]]:
    if not settings.models_file:
        return {}
    try:
        tables = tomllib.loads(settings.models_file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise SetupError(f"ERRAND_MODELS_FILE: {error}") from None
    for name, table in tables.items():
        if not isinstance(table, dict):
            raise SetupError(f'ERRAND_MODELS_FILE: "{name}" must be under a ["model name"] line.')
    expanded: dict[str, dict[str, Any]] = expand_variables(tables, "ERRAND_MODELS_FILE")
    return expanded
