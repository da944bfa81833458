import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.support.logs import redact
from bot.support.settings import SetupError
from bot.toolkit.mcp import read_servers

URL = "https://wiki.example/mcp"
PLAIN = json.dumps({"command": "npx", "args": ["-y", "笔记//x"]}, ensure_ascii=False)


def read(folder, text, encoding="utf-8"):
    (path := folder / "mcp.json").write_bytes(text.encode(encoding))
    return read_servers(path)


def read_entry(folder, entry):
    return read(folder, json.dumps({"mcpServers": {"a": entry}})).get("a")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        '// C:\\Users\r\n{"mcpServers": { /* mine */\r\n"a": ENTRY,\r\n},}',
        '{"inputs": [], "servers": {"a": ENTRY}}',
        '{"mcp": {"servers": {"a": ENTRY}}}',
        '{"mcp": {"a": {"type": "local", "command": ["npx", "-y", "笔记//x"]}}}',
        '"mcpServers": {"a": ENTRY}',
        '{"a": ENTRY}',
        '```json\n{"mcpServers": {"mcpServers": {"//": "mine", "a": ENTRY}}}\n```',
        '{"context_servers": {"a": {"command": {"path": "npx.cmd", "args": ["-y", "笔记//x"]}}}}',
        '{"servers": [{"name": "a", "command": "npx -y 笔记//x"}]}',
        '{"servers": {"a": {"command": "cmd", "args": ["/c", "npx", "-y", "笔记//x"]}}}',
        '{"servers": {"a": ENTRY, "b": {"isActive": false, "url": "${UNSET_NAME}"}}}',
    ],
)
def test_each_clients_layout_gives_the_same_server(tmp_path, text, encoding):
    ((name, config),) = read(tmp_path, text.replace("ENTRY", PLAIN), encoding).items()
    assert (name, config.command, config.args) == ("a", "npx", ["-y", "笔记//x"])
    assert not config.warnings


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({"serverUrl": f" {URL} ", "transportType": "SSE"}, {"url": URL, "type": "sse"}),
        ({"baseUrl": URL, "type": "streamableHttp", "command": ""}, {"url": URL, "type": "http"}),
        ({"transport": {"type": "streamable_http", "url": URL}}, {"url": URL, "type": "http"}),
        ({"url": URL, "autoApprove": ["a"], "alwaysAllow": ["b"]}, {"auto_approve": ["a", "b"]}),
        ({"url": URL, "autoApprove": False}, {"auto_approve": []}),
        ({"command": "A=1 b"}, {"command": "b", "env": {"A": "1"}}),
        ({"command": "/no such/b"}, {"command": "/no such/b"}),
        ({"url": URL, "requestInit": {"headers": {"A": "b"}}}, {"headers": {"A": "b"}}),
        ({"url": URL, "timeout": 1800}, {"timeout": 1800}),
        ({"url": URL, "timeout": "30000"}, {"timeout": 30}),
        ({"command": "a", "env": {"A": True, "B": 1, "C": None}}, {"env": {"A": "true", "B": "1"}}),
        ({"command": "a 'b c' ${SPACED}", "args": ["d"]}, {"args": ["b c", "x y", "d"]}),
        (
            {"command": "~/a", "args": ["--in=~/b", "~c"]},
            {"command": f"{Path.home()}/a", "args": [f"--in={Path.home()}/b", "~c"]},
        ),
        (
            {"command": "a", "args": ["${env:SPACED}", "${input:spaced}", "$SPACED", "%SPACED%"]},
            {"args": ["x y"] * 4},
        ),
        (
            {"command": "a", "args": ["${NOPE:-b}", "K:${OWN}", "a$SPACED"], "env": {"OWN": "c"}},
            {"args": ["b", "K:c", "a$SPACED"]},
        ),
    ],
)
def test_spellings(tmp_path, monkeypatch, entry, expected):
    monkeypatch.setenv("SPACED", "x y")
    config = read_entry(tmp_path, entry)
    assert {field: getattr(config, field) for field in expected} == expected
    assert not config.warnings


def test_paths_beside_the_file(tmp_path):
    (tmp_path / "my server").touch()
    (tmp_path / "vars").write_text("A=1\nB=2")
    entry = {"command": "${workspaceFolder}/my server", "envFile": "vars", "env": {"B": "3"}}
    config = read_entry(tmp_path, entry)
    assert (config.command, config.env) == (f"{tmp_path}/my server", {"A": "1", "B": "3"})


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ({"autoAprove": ["${UNSET_NAME}"]}, 'Did you mean "autoApprove"?'),
        ({"enabledTools": []}, "leaves no tool out"),
        ({"type": "pigeon"}, '"type" is ignored'),
        ({"timeout": "soon"}, '"timeout" is ignored'),
        ({"env": {"A": "1"}}, '"env" is ignored'),
        ({"headers": {"A": "${input:wiki-key}"}}, "WIKI_KEY is not set"),
    ],
)
def test_what_has_no_effect_is_named(tmp_path, extra, words):
    (warning,) = read_entry(tmp_path, {"url": URL} | extra).warnings
    assert words in warning


def test_keys_are_hidden_wherever_they_are_written(tmp_path):
    args = ["--api-key", "first-0001", "--token=second-0002", "db://me:third-0003@db", "harmless"]
    read_entry(tmp_path, {"command": "a", "args": args})
    read_entry(tmp_path, {"url": f"{URL}?a=1&key=fourth-0004"})
    hidden = redact("first-0001 second-0002 third-0003 fourth-0004 harmless")
    assert hidden == "[secret] " * 4 + "harmless"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "line 1"),
        ("{}", "mcpServers"),
        (" ", "empty"),
        ("{“a”：1}", "ASCII"),
        ('{"mcpServers": {"a": {}}}', "a: needs either"),
        ('{"mcpServers": {"a": {"comand": "x"}}}', 'Did you mean "command"'),
        ('{"mcpServers": {"a": {"url": "${UNSET_NAME}"}}}', "UNSET_NAME"),
        ('{"mcpServers":\n{"a": {"command": "C:\\Users"}}}', "line 2: write each"),
        pytest.param("[" * 5000, "nested", id="deep"),
        pytest.param(" " * 2**21, "limit", id="large"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, text, cause):
    with pytest.raises(SetupError, match=f"ERRAND_MCP_CONFIG.*{cause}"):
        read(tmp_path, text)


KEYS = st.sampled_from(
    [
        "command",
        "args",
        "env",
        "envFile",
        "cwd",
        "url",
        "headers",
        "type",
        "transport",
        "timeout",
        "tools",
        "disabled",
        "name",
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text("a '\"~/\\${}:=\0", max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.dictionaries(KEYS, VALUES, max_size=4))
def test_any_entry_is_read_or_explained(tmp_path_factory, entry):
    try:
        config = read_entry(tmp_path_factory.getbasetemp(), {"command": "a"} | entry)
    except SetupError:
        return
    assert config is None or bool(config.command) != bool(config.url)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="$%~{")), max_size=3))
def test_plain_json_means_what_it_always_did(tmp_path_factory, args):
    assert read_entry(tmp_path_factory.getbasetemp(), {"command": "a", "args": args}).args == args
