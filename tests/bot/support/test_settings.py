import pytest

from bot.support.settings import SetupError, read_settings


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ERRAND_ALLOWED", "123"),
        ("ERRAND_ADMINS", "*"),
        ("ERRAND_ADMINS", "telegram:@name"),
        ("OPENAI_BASE_URL", "localhost:11434"),
        ("OPENAI_API_KEY", "sk-one two"),
        ("ERRAND_MAX_TURNS", "0"),
    ],
)
def test_bad_values_are_refused(name, value):
    with pytest.raises(SetupError, match=f"^{name}: "):
        read_settings({name: value})
