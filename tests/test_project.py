"""The manual and the catalogues agree with the code."""

import ast
import re
from collections import defaultdict
from pathlib import Path
from string import Formatter
from typing import get_type_hints

import polib
import pytest

from bot import platforms
from bot.commands import COMMANDS
from bot.features.catalogue import Features
from bot.features.person import Feature
from bot.support.settings import Settings

ROOT = Path(__file__).parents[1]
SOURCES = [
    path for package in ("bot", "adapters", "tools") for path in (ROOT / package).rglob("*.py")
]


def test_the_settings_page_lists_every_setting_with_its_default():
    rows = dict(
        re.findall(
            r"^\| `([A-Z_]+)` \| ?(.*?) ?\|", (ROOT / "docs/settings.md").read_text(), re.MULTILINE
        )
    )
    kinds = [Settings, *(kind.settings_type for kind in platforms.with_tokens())]
    fields = {field.alias: field for kind in kinds for field in kind.model_fields.values()}
    assert set(rows) == set(fields)
    for name, field in fields.items():
        if field.default and isinstance(field.default, str | int | float):
            assert rows[name] == f"`{field.default}`"
    assert set(re.findall(r"([A-Z_]+)=", (ROOT / ".env.example").read_text())) - set(rows) == {
        "HTTPS_PROXY"
    }


def test_the_commands_page_lists_every_command():
    assert set(re.findall(r"`/(\w+)", (ROOT / "docs/commands.md").read_text())) == set(COMMANDS)


def test_links_in_the_manual_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)


@pytest.mark.parametrize(
    "catalogue", list(ROOT.glob("bot/locales/*.po")), ids=lambda path: path.stem
)
def test_a_catalogue_has_every_message_with_the_same_placeholders(catalogue):
    marked = {
        node.args[0].value
        for path in SOURCES
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("_", "N_")
        if isinstance(node.args[0], ast.Constant)
    }
    entries = polib.pofile(str(catalogue)).translated_entries()
    assert {entry.msgid for entry in entries} == marked
    for entry in entries:
        original, translated = (
            {part[1:3] for part in Formatter().parse(s) if part[1]}
            for s in (entry.msgid, entry.msgstr)
        )
        assert original == translated


def test_no_source_file_is_over_300_lines():
    files = [*SOURCES, *ROOT.glob("bot/**/*.lua")]
    assert [path for path in files if len(path.read_text().splitlines()) > 300] == []


def test_each_kind_of_key_is_spelled_by_one_module():
    """With its Lua file. The migration spells the forms of two releases."""
    owners = defaultdict(set)
    for path in [*SOURCES, *ROOT.glob("bot/**/*.lua")]:
        for kind in re.findall(r"errand:([a-z-]+)", path.read_text()):
            if "migration" not in path.parts:
                owners[kind].add(path.with_suffix(""))
    assert len(owners) > 20
    assert {kind: paths for kind, paths in owners.items() if len(paths) > 1} == {}


def test_every_feature_is_in_the_catalogue():
    assert set(Feature.__subclasses__()) == set(get_type_hints(Features).values())
