"""Reads the file of MCP servers, which is often a copy of another client's."""

import json
import logging
import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import Any

from dotenv import dotenv_values
from pydantic import ValidationError

from bot.support.logs import keep_password_secret
from bot.support.settings import SetupError, describe
from bot.toolkit.mcp.command import split_command
from bot.toolkit.mcp.config import (
    ServerConfig,
    gather_fields,
    has_server,
    is_comment,
    plain_key,
    validate,
)
from bot.toolkit.mcp.variables import Variables, hide_if_secret

MAX_FILE_BYTES = 2**20
_TOP_KEYS = {"mcpservers", "servers", "mcp.servers", "contextservers"}
_SECRET_OPTION = re.compile(r"(?i)[\w-]*(key|token|secret|password|authorization)")

log = logging.getLogger(__name__)


def read_servers(path: Path) -> dict[str, ServerConfig]:
    """The servers that are switched on."""
    warnings: list[str] = []
    servers, place = {}, ""
    try:
        for name, entry in _entries(_parse(path, warnings), warnings).items():
            place = f"{name}: "
            if (
                isinstance(entry, dict)
                and entry.get("type") == "inMemory"
                and "command" not in entry
            ):
                warnings.append(f"{name} is left out: it is built into another client.")
            elif config := _server(entry, path):
                servers[name.strip()] = config
    except ValidationError as error:
        raise SetupError(f"ERRAND_MCP_CONFIG: {place}{describe(error)}") from None
    except (OSError, ValueError) as error:
        raise SetupError(f"ERRAND_MCP_CONFIG: {place}{error}") from None
    if servers:  # What concerns the whole file is said once, with its first server.
        next(iter(servers.values())).warnings += warnings
    else:
        log.warning("ERRAND_MCP_CONFIG has no server that is on", extra={"cause": warnings or ""})
    return servers


def _parse(path: Path, warnings: list[str]) -> object:
    import json5

    def as_dict(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1:
                warnings.append(f'The file has "{key}" {count} times, and only the last counts.')
        return dict(pairs)

    text = re.sub(r"(?m)^```\w*", "", _read_text(path))
    if text.lstrip().startswith('"'):  # A README's excerpt, without the outer braces.
        text = f"{{{text}\n}}"
    try:
        return json5.loads(text, object_pairs_hook=as_dict)
    except RecursionError:
        raise ValueError("the file is nested too deeply.") from None
    except ValueError as error:
        fault = re.sub(r"^<string>:(\d+)", r"line \1:", str(error))
        hint = " Quotes, commas and colons must be ASCII." if re.search("[“”，：]", text) else ""
        raise ValueError(f"{fault}.{hint}") from None


def _read_text(path: Path) -> str:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"the file is over the limit of {MAX_FILE_BYTES >> 20} MB.")
    content = path.read_bytes()
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        raise ValueError("the file is not UTF-8 text. Save it again as UTF-8.") from None
    if not text.strip():
        raise ValueError('the file is empty. It needs "mcpServers".')
    for number, line in enumerate(text.splitlines(), 1):
        # JSON5 would read C:\Users as C:Users.
        escapes = re.findall(r"\\(.)", re.split(r"(?:^|\s)//", line)[0])
        if set(escapes) - set("\\\"'/bfnrtu"):
            raise ValueError(f"line {number}: write each \\ as \\\\, or use / in paths.")
    return text


def _entries(document: object, warnings: list[str]) -> dict[str, Any]:
    if not isinstance(document, dict):
        raise ValueError('the file must be an object with "mcpServers".')
    groups, unknown = [], []
    for key, value in document.items():
        if plain_key(key) in _TOP_KEYS:
            groups.append(_by_name(key, value))
        elif plain_key(key) == "mcp" and isinstance(value, dict) and "servers" in value:
            groups.append(_by_name(key, value["servers"]))
        elif plain_key(key) == "mcp" and _are_servers(value):
            groups.append(value)
        elif key not in ("$schema", "inputs"):
            unknown.append(key)
    if not groups:
        if _are_servers(document):
            return document
        raise ValueError('the file needs "mcpServers": {"NAME": {"command": …}}.')
    if unknown:
        warnings.append(f"These keys of the file are unknown, and ignored: {', '.join(unknown)}.")
    return _merged(groups, warnings)


def _merged(groups: list[dict[str, Any]], warnings: list[str]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for group in groups:
        warnings += (f'Only the last server named "{n}" counts.' for n in group if n in entries)
        entries |= group
    return entries


def _are_servers(group: object) -> bool:
    return isinstance(group, dict) and bool(group) and all(map(has_server, group.values()))


def _by_name(key: str, group: object) -> dict[str, Any]:
    if isinstance(group, list) and all(isinstance(one, dict) and "name" in one for one in group):
        named = {str(one["name"]): one for one in group}
        if len(named) == len(group):
            return named
    if not isinstance(group, dict):
        raise ValueError(f'"{key}" must give each server a name: {{"NAME": {{"command": …}}}}.')
    if list(group) == ["mcpServers"] and not has_server(group["mcpServers"]):
        return _by_name(key, group["mcpServers"])  # A whole file was pasted into another.
    return {name: entry for name, entry in group.items() if not is_comment(name, entry)}


def _server(entry: object, path: Path) -> ServerConfig | None:
    if not isinstance(entry, dict):
        raise ValueError('must be an object with either "command" or "url".')
    fields = gather_fields(entry)
    if fields.get("disabled") is True or fields.get("enabled") is False:
        return None  # Its variables need not be set.
    warnings = fields.pop("warnings")
    variables = Variables(path, {}, warnings)
    env = variables.fill(fields.pop("env", {}))
    if isinstance(env, dict):
        env = _env_file(variables.fill(fields.get("env_file")), path, warnings) | env
        variables.own = env
    split_command(fields, variables)
    config = validate(variables.fill(fields) | {"env": env, "warnings": warnings})
    if config.disabled or not config.enabled:
        return None
    _settle_transport(config)
    _hide_secrets(config)
    return config


def _env_file(name: object, path: Path, warnings: list[str]) -> dict[str, str]:
    if not isinstance(name, str):
        return {}
    if not (file := path.parent / name).is_file():
        warnings.append(f'"envFile" is ignored: there is no file {file}.')
        return {}
    values = dotenv_values(file, encoding="utf-8-sig", interpolate=False)
    return {key: value for key, value in values.items() if value is not None}


def _settle_transport(config: ServerConfig) -> None:
    config.url = config.url.strip()
    config.headers = {name.strip(): value.strip() for name, value in config.headers.items()}
    if config.command and config.url and config.type:
        unused = "url" if config.type == "stdio" else "command"
        setattr(config, unused, "")
        config.warnings.append(f'"{unused}" is ignored, as "type" is {config.type}.')
    if bool(config.command) == bool(config.url):
        raise ValueError(" ".join(['needs either "command" or "url".', *config.warnings]))
    kind, idle = ("url", ["args", "env", "cwd"]) if config.url else ("command", ["headers"])
    idle = [key for key in idle if getattr(config, key)]
    if config.type and (config.type == "stdio") != bool(config.command):
        idle.append("type")
    config.warnings += (f'"{key}" is ignored, as the server has a "{kind}".' for key in idle)


def _hide_secrets(config: ServerConfig) -> None:
    for name, value in (*config.env.items(), *config.headers.items()):
        hide_if_secret(name, value)
    for before, word in pairwise(["", *config.args, config.url]):
        keep_password_secret(word)
        for option, value in [(before, word), *re.findall(r"(?:^|[?&])([\w-]+)[=:]([^&]+)", word)]:
            if _SECRET_OPTION.fullmatch(option):
                hide_if_secret(option, value)
