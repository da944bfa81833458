"""Turns a command line, as a README gives it, into a program and its arguments."""

import os
import re
import shlex
from pathlib import Path
from typing import Any

from bot.toolkit.mcp.variables import Variables

_ABSOLUTE = re.compile(r"/|[A-Za-z]:[\\/]")


def split_command(fields: dict[str, Any], variables: Variables) -> None:
    """Leave only the program in `command`. Words are split before variables can add spaces."""
    command, args = fields.get("command"), fields.get("args", [])
    args = _words(args) if isinstance(args, str) else args
    if isinstance(command, str):
        command = _command_words(command.strip(), str(fields.get("cwd", "")), variables)
    if not (command and isinstance(command, list) and isinstance(args, list)):
        return
    if any(word in ("&&", "|", ";", ">") for word in command):
        variables.warnings.append('"command" is run with no shell. For && or |, use sh -c.')
    words = [*command, *args] if os.name == "nt" else _without_windows([*command, *args])
    while words[1:] and (setting := re.fullmatch(r"(\w+)=(.*)", str(words[0]))):
        variables.own[setting[1]] = variables.fill(setting[2])
        del words[0]
    fields["command"], *fields["args"] = words


def _command_words(line: str, folder: str, variables: Variables) -> list[str]:
    def is_file(word: str) -> bool:
        # Unlike `Path.is_file`, this takes a name that is too long for a file.
        return os.path.isfile(Path(variables.fill(folder), variables.fill(word)))  # noqa: PTH113

    words = _words(line)
    is_spaced_path = _ABSOLUTE.match(line) and not is_file(words[0])
    return [line] if is_file(line) or is_spaced_path else words


def _without_windows(words: list[Any]) -> list[Any]:
    if len(words) > 2 and re.fullmatch(r"cmd(\.exe)? /c", f"{words[0]} {words[1]}".lower()):
        words = words[2:] if words[3:] else _words(str(words[2]))
    if words[0] in ("npx.cmd", "uvx.exe", "uv.exe", "node.exe"):
        return [words[0].partition(".")[0], *words[1:]]
    return words


def _words(line: str) -> list[str]:
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""  # Keeps C:\bin whole.
    lexer.whitespace += "\u3000\xa0"
    try:
        return list(lexer) or [line]
    except ValueError:
        return [line]  # A lone quote is part of a name.
