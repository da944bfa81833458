"""One server's entry, in the spelling of whichever client it was written for."""

import difflib
import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, field_validator
from pydantic.alias_generators import to_camel

from bot.support.text import fold

MAX_SECONDS = 3600

# Each field's other names, as `plain_key` gives them.
_SYNONYMS = {
    "args": ["arguments"],
    "env": ["environment"],
    "cwd": ["workingdirectory"],
    "url": ["serverurl", "baseurl", "httpurl", "uri"],
    "headers": ["httpheaders"],
    "type": ["transport", "transporttype"],
    "enabled": ["isactive", "active", "enable"],
    "enabled_tools": ["includetools", "tools"],
    "disabled_tools": ["excludetools"],
    "auto_approve": ["alwaysallow"],
}
_LABELS = {"$schema", "name", "description", "id", "tags", "provider", "providerurl", "logourl"}
_TRANSPORTS = {"local": "stdio", "streamablehttp": "http", "streamable": "http", "remote": "http"}
# A server can do without these, so a value that makes no sense is a warning.
_OPTIONAL = {"type", "timeout", "env_file", "enabled", "enabled_tools", "auto_approve"}


def _as_patterns(value: object) -> object:
    if isinstance(value, bool):
        return ["*"] if value else []
    return re.findall(r"[^\s,，]+", value) if isinstance(value, str) else value


_Patterns = Annotated[list[str], BeforeValidator(_as_patterns)]
_Text = Annotated[str, BeforeValidator(lambda v: str(v).lower() if isinstance(v, bool) else v)]


class ServerConfig(BaseModel, coerce_numbers_to_str=True):
    command: str = ""
    args: list[_Text] = []
    env: dict[str, _Text] = Field({}, repr=False)
    env_file: str = ""
    cwd: str = ""
    url: str = ""
    headers: dict[str, _Text] = Field({}, repr=False)
    type: Literal["stdio", "http", "sse"] | None = None
    timeout: float | None = Field(None, gt=0)
    """For one call, in seconds."""
    disabled: bool = False
    enabled: bool = True
    admin_only: bool | None = None
    enabled_tools: _Patterns = []
    disabled_tools: _Patterns = []
    auto_approve: _Patterns = []
    warnings: list[str] = []
    """What the operator wrote that has no effect."""

    @field_validator("type", mode="before")
    @classmethod
    def _known_transport(cls, written: object) -> str:
        name = plain_key(str(written))
        return _TRANSPORTS.get(name, name)

    @field_validator("timeout")
    @classmethod
    def _in_seconds(cls, number: float) -> float:
        """Some clients count in seconds, up to an hour, and others in milliseconds."""
        return number if number <= MAX_SECONDS else min(number / 1000, MAX_SECONDS)


def plain_key(key: str) -> str:
    return re.sub(r"[\s_-]", "", fold(key))


_FIELDS = {
    spelling: field
    for field in ServerConfig.model_fields
    if field != "warnings"
    for spelling in (plain_key(field), *_SYNONYMS.get(field, ()))
}


def has_server(entry: object) -> bool:
    return isinstance(entry, dict) and any(
        _FIELDS.get(plain_key(key)) in ("command", "url", "type") for key in entry
    )


def is_comment(key: str, value: object) -> bool:
    return isinstance(value, str) and key.startswith(("//", "#", "_comment", "comment"))


def gather_fields(entry: dict[str, Any]) -> dict[str, Any]:
    """The entry under `ServerConfig`'s own names, with a warning for each key that has none."""
    for key in ("transport", "requestInit", "command"):
        if isinstance(nested := entry.get(key), dict):
            entry = entry | {key: nested.get("path")} | nested | {"path": None}
    warnings: list[str] = []
    fields: dict[str, Any] = {"warnings": warnings}
    # Of two keys that disagree, the one in Errand's own spelling counts.
    for key, value in sorted(
        entry.items(), key=lambda item: item[0] not in ServerConfig.model_fields
    ):
        field = _FIELDS.get(plain_key(key))
        if field == "enabled_tools" and value == []:
            warnings.append(f'"{key}" is empty, so it leaves no tool out.')
        if value in (None, "", [], {}) or plain_key(key) in _LABELS or is_comment(key, value):
            continue
        if not field:
            warnings.append(_unknown(key))
        elif fields.setdefault(field, value) == value:
            continue
        elif field in ("auto_approve", "disabled_tools") and _are_lists(fields[field], value):
            fields[field] = fields[field] + value
        else:
            warnings.append(f'"{key}" is ignored: another key says otherwise.')
    return fields


def validate(fields: dict[str, Any]) -> ServerConfig:
    try:
        return ServerConfig.model_validate(fields)
    except ValidationError as error:
        faults = {str(fault["loc"][0]): fault["msg"] for fault in error.errors()}
        if not faults.keys() <= _OPTIONAL:
            raise
    fields["warnings"] += [f'"{to_camel(name)}" is ignored: {why}.' for name, why in faults.items()]
    return ServerConfig.model_validate({k: v for k, v in fields.items() if k not in faults})


def _are_lists(*values: object) -> bool:
    return all(isinstance(value, list) for value in values)


def _unknown(key: str) -> str:
    words = f'The key "{key}" is unknown, and ignored.'
    if close := difflib.get_close_matches(plain_key(key), _FIELDS, n=1, cutoff=0.8):
        return f'{words} Did you mean "{to_camel(_FIELDS[close[0]])}"?'
    return words
