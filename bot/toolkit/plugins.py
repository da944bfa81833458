"""Finds tools in installed packages and in the operator's folder."""

import importlib.util
import inspect
import logging
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from bot.support.settings import SetupError
from bot.toolkit.tool import Tool, build_tool, is_tool

log = logging.getLogger(__name__)


def load_tools(folder: Path | None) -> tuple[dict[str, Tool], list[str]]:
    """The tools by name, and a line about each plugin that is broken."""
    # Errand's own come first, so that a plugin can replace one by taking its name.
    installed = sorted(
        entry_points(group="errand.tools"), key=lambda e: (not e.value.startswith("tools."), e.name)
    )
    loaders: list[tuple[str, Callable[[], object]]] = [(e.value, e.load) for e in installed]
    if folder and not folder.is_dir():
        raise SetupError(f"ERRAND_PLUGINS: {folder} is not a folder.")
    paths = sorted(folder.glob("[!_.]*.py")) if folder else []
    loaders += [(path.name, partial(_import_file, path)) for path in paths]
    tools: dict[str, Tool] = {}
    problems = []
    for name, load in loaders:
        try:
            found = {tool.name: tool for tool in _tools_in(load())}
        except (Exception, SystemExit) as error:
            problems.append(f"The plugin {name} did not load: {type(error).__name__}: {error}")
            log.error(problems[-1])
            continue
        for replaced in found.keys() & tools.keys():
            log.warning("The plugin %s replaces the tool %s", name, replaced)
        tools |= found
    return tools, problems


def _import_file(path: Path) -> ModuleType:
    """Under a name of its own, so that `tools.py` or `json.py` shadows nothing."""
    name = f"errand_plugin_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader  # noqa: PT018 - both always hold for a .py file
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _tools_in(holder: object) -> Iterator[Tool]:
    if is_tool(holder):
        yield build_tool(holder)
    elif inspect.isclass(holder):
        if names := [name for name, _ in inspect.getmembers(holder, is_tool)]:
            instance = holder()
            yield from (build_tool(getattr(instance, name)) for name in names)
    elif inspect.ismodule(holder):
        for member in list(vars(holder).values()):
            # What it merely imports from elsewhere is not its own.
            if f"{getattr(member, '__module__', '')}.".startswith(f"{holder.__name__}."):
                yield from _tools_in(member)
