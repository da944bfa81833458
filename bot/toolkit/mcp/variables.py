"""`${NAME}`, its other forms and `~`, so that the file need hold no keys or private paths."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bot.support.logs import keep_password_secret, keep_secret

_BRACED = re.compile(r"(?:\$\{(env:|input:)?|\{env:)([\w./-]+)(?::-([^{}]*))?\}")
# Elsewhere in a value, `$` and `%` may belong to a password or a shell script.
_BARE = re.compile(r"^(Bearer )?(?:\$([A-Z_][A-Z\d_]*)|%([A-Z_][A-Z\d_]*)%)(?=$|[/\\]\S*$)")
_IN_PATH_LIST = re.compile(r"^\$PATH(?=:)|(?<=:)\$PATH$")
_HOME = re.compile(r"^(-[\w-]+=)?~(?=$|[/\\])")
_SECRET_NAME = re.compile("key|token|secret|pass|auth|cookie", re.IGNORECASE)


def hide_if_secret(name: str, value: str) -> None:
    keep_password_secret(value)
    if _SECRET_NAME.search(name):
        keep_secret(value.strip().removeprefix("Bearer "))


@dataclass
class Variables:
    file: Path
    own: dict[str, Any]
    """The server's `env`, which its other values may name."""
    warnings: list[str]

    def fill(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.fill(item) for key, item in value.items() if item is not None}
        if isinstance(value, list):
            return [self.fill(item) for item in value]
        if not isinstance(value, str):
            return value
        value = _IN_PATH_LIST.sub("${PATH}", value)
        if _BRACED.search(value):
            value = _BRACED.sub(self._braced, value)
        else:
            value = _BARE.sub(self._bare, value)
        return _HOME.sub(lambda match: f"{match[1] or ''}{Path.home()}", value)

    def _braced(self, match: re.Match[str]) -> str:
        kind, name, default = match.groups()
        if kind == "input:":  # VS Code would ask for it.
            name = re.sub(r"\W", "_", name).upper()
        value = self._look_up(name)
        if default is not None:
            return value or default
        if value is not None:
            return value
        if kind == "input:" or not name.isidentifier():
            return self._left(match[0], name)
        raise ValueError(f"the variable {name} is not set.")

    def _bare(self, match: re.Match[str]) -> str:
        value = self._look_up(name := match[2] or match[3])
        return self._left(match[0], name) if value is None else f"{match[1] or ''}{value}"

    def _left(self, written: str, name: str) -> str:
        self.warnings.append(f"{written} is passed on as written: the variable {name} is not set.")
        return written

    def _look_up(self, name: str) -> str | None:
        folder = self.file.absolute().parent
        workspace = folder.parent if folder.name in (".vscode", ".cursor") else folder
        editors = {
            "workspaceFolder": str(workspace),
            "workspaceFolderBasename": workspace.name,
            "userHome": str(Path.home()),
            "pathSeparator": os.sep,
            "/": os.sep,
        }
        value = os.environ.get(name, str(self.own[name]) if name in self.own else editors.get(name))
        hide_if_secret(name, value or "")
        return value
