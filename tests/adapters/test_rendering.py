import cProfile
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters.discord.render import render as for_discord
from adapters.telegram.render import render as for_telegram
from bot.reply.entities import to_entities
from bot.reply.markdown import close_open_markup
from bot.support.text import escape
from tests.fakes.telegram import units

PIECES = [
    *(
        "word ",
        "汉字",
        "。",
        "👨‍👩‍👧",
        "é",
        "\n",
        "\n\n",
        "**bold** ",
        "`code` ",
        "*",
        "**",
        "_",
        "`",
        "\\",
    ),
    *(
        "\n```python\n",
        "\n```\n",
        "\n~~~\n",
        "````",
        "\n- ",
        "\n> ",
        "\n# ",
        "<b>",
        "$",
        "|",
        "~~",
        "    ",
    ),
    *(
        "[label](https://a.example/) ",
        "\n| 甲 | 乙 |\n|---|---|\n| 丙 | 丁 |\n",
        "\r\n",
        "&amp;",
        "||",
    ),
]
repeats = st.tuples(st.sampled_from(PIECES), st.sampled_from([1, 1, 1, 2, 150, 1100]))
markdown = st.lists(repeats, max_size=12).map(lambda runs: "".join(piece * n for piece, n in runs))


def solid(text):
    return "".join(text.split())


@settings(max_examples=150)
@given(markdown)
def test_telegram_parts_are_valid_and_hold_all_the_text(source):
    parts = for_telegram(source)
    for part in parts:
        assert part.text.strip()
        assert units(part.text) <= 4096
        assert len(part.entities) <= 100
        assert all(e.offset >= 0 < e.length <= units(part.text) - e.offset for e in part.entities)
    assert solid("".join(part.text for part in parts)) == solid(to_entities(source).text)


@settings(max_examples=150)
@given(markdown)
def test_discord_parts_are_valid_and_hold_all_the_text(source):
    parts = [part.text for part in for_discord(source)]
    assert all(
        part.strip() and units(part) <= 2000 and part.count("```") % 2 == 0 for part in parts
    )
    # Every letter, digit and emoji comes in its order. Only a fence's own line may not, and a
    # table may repeat its header.
    shown = iter("".join(parts))
    content = re.sub(r"(?:```|~~~).*|(?<=\n)\| 甲 \| 乙 \|", "", source)
    assert all(sign in shown for sign in content if sign.isalnum() or ord(sign) > 0xFFFF)


@given(
    st.text(st.sampled_from("a1 *_`~|[]()<>#$&;\\北"), max_size=30).map(lambda text: f"x{text}x")
)
def test_escaped_text_shows_as_written(text):
    assert to_entities(escape(text)).text == text


@pytest.mark.parametrize(
    "text",
    [
        "Set max_size to 2*3, then 4*5 and x**2 + y**2",
        "List<String> and <div>\nmore</div>",
        "It costs $5 and $6, or $HOME/$USER",
        "a || b || c in __init__ at 3~5°C or 6~8°C",
        "https://a.example/_x_/~y?q=$a$",
    ],
)
def test_what_only_looks_like_markup_arrives_as_written(text):
    (part,) = for_telegram(text)
    assert (part.text, part.entities) == (text, ())


def styled(source):
    (part,) = for_telegram(source)
    raw = part.text.encode("utf-16-le")
    return {
        e.type: raw[2 * e.offset : 2 * (e.offset + e.length)].decode("utf-16-le")
        for e in part.entities
    }


def test_styles():
    assert styled("😀 这是**“重要”**的 *i* ~~s~~ [l](https://a.example) [u](tg://user?id=1)") == {
        "bold": "“重要”",
        "italic": "i",
        "strikethrough": "s",
        "text_link": "l",
    }
    assert styled("> said\n\n```sh\nsed 's/\\(\\alpha\\)/$a$/'\n```") == {
        "blockquote": "said",
        "pre": "sed 's/\\(\\alpha\\)/$a$/'",
    }


@pytest.mark.parametrize("render", [for_telegram, for_discord])
def test_latex_and_tables_are_readable(render):
    assert render(r"So \(x^2 \le \pi\) and $\alpha_1$.")[0].text == "So x² ≤ π and α₁."
    narrow = render("| City | °C |\n|---|---|\n| 北京 | **3** |\n| Oslo | -12 |")[0].text
    assert "City  °C\n----  ---\n北京  3\nOslo  -12" in narrow
    wide = render(f"| Plan | Notes |\n|---|---|\n| Basic | {'long ' * 10}end |")[0].text
    assert re.search(r"Plan: Basic\**\n[•-] Notes: long", wide)


def test_each_part_of_a_long_code_block_is_a_block_with_its_language():
    code = "\n".join(f"    value_{n} = {n} * 2" for n in range(400))
    source = f"```python\n{code}\n```"
    parts = for_telegram(source)
    assert "\n".join(part.text for part in parts) == code
    assert all(
        [(e.language, e.length) for e in p.entities] == [("python", len(p.text))] for p in parts
    )
    blocks = [
        re.fullmatch(r"```python\n(.*)\n```", part.text, re.DOTALL)[1]
        for part in for_discord(source)
    ]
    assert "\n".join(blocks) == code


def test_a_short_block_is_not_split_and_no_link_is_lost():
    block = "\n".join(["code"] * 100)
    assert for_telegram("word " * 780 + f"\n```\n{block}\n```")[1].text == block
    assert sum(len(part.entities) for part in for_telegram("[a](https://a.example) " * 250)) == 250


@pytest.mark.parametrize(
    ("half", "shown"),
    [
        ("This is **impor", "This is impor"),
        ("Run `pip ins", "Run pip ins"),
        ("See [the docs](https://exa", "See the docs"),
        ("```py\nx = 1\n`", "x = 1"),
        ("Then *", "Then"),
        ("2**3 is", "2**3 is"),
    ],
)
def test_half_written_markdown_previews_cleanly(half, shown):
    assert to_entities(close_open_markup(half)).text.strip() == shown


def steps_to_render(render, source):
    """Python calls made, which unlike seconds are the same on every run."""
    with cProfile.Profile() as profile:
        render(source)
    return sum(entry.callcount for entry in profile.getstats())


@pytest.mark.parametrize("render", [for_telegram, for_discord])
@settings(max_examples=25)
@given(
    st.lists(st.sampled_from([*PIECES, "1. ", ">", "[", "\\("]), min_size=1, max_size=3).map(
        "".join
    )
)
def test_work_and_output_grow_no_faster_than_the_text(render, unit):
    short, long = (unit * (size // len(unit)) for size in (5000, 25_000))
    assert steps_to_render(render, long) < 8 * steps_to_render(render, short) + 1000
    assert sum(len(part.text) for part in render(long)) < 5 * len(long)


@pytest.mark.parametrize("render", [for_telegram, for_discord])
def test_a_long_header_is_shown_once(render):
    text = "".join(
        part.text for part in render(f"| a | {'wordy ' * 500}|\n|-|-|\n" + "|1|2|\n" * 500)
    )
    assert (text.count("wordy"), text.count("(2): 2")) == (500, 500)
