"""Opt-in: set REAL_MODEL_URL, and REAL_MODEL and REAL_MODEL_KEY if the server needs them."""

import os

import pytest

pytestmark = [
    pytest.mark.skipif("REAL_MODEL_URL" not in os.environ, reason="REAL_MODEL_URL is not set"),
    pytest.mark.timeout(900),
]


@pytest.mark.parametrize(
    ("question", "tool", "count", "facts"),
    [
        ("请告诉我北京的当前天气。", "Weather", 1, ["3.5"]),
        ("What is 2 + 3 * 4?", "Sum", 1, ["14"]),
        ("Weather in Paris and in Tokyo?", "Weather", 2, ["8.5", "12.5"]),
    ],
)
async def test_a_real_model_calls_the_right_tools(world, question, tool, count, facts):
    model = os.environ.get("REAL_MODEL", "default")
    (options := world.folder / "models.toml").write_text(
        f'["{model}"]\noptions = {{ temperature = 0, max_tokens = 200 }}'
    )
    status, output = await world.command(
        "chat",
        stdin=f"{question}\n",
        OPENAI_BASE_URL=os.environ["REAL_MODEL_URL"],
        OPENAI_MODEL=model,
        ERRAND_MODELS_FILE=options,
        OPENAI_API_KEY=os.environ.get("REAL_MODEL_KEY"),
    )
    print(output)
    assert (status, output.count(f"→ {tool}: ")) == (0, count)
    assert "here is what the tools returned" not in output
    assert all(fact in output for fact in facts)
