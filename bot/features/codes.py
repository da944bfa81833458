"""Codes that a person copies from one place to another."""

import secrets

from bot.support.text import fold

# No letters that look like digits. Twelve of these are 59 bits.
_LETTERS = "23456789ABCDEFGHJKMNPQRSTVWXYZ"
TRIES_PER_HOUR = 10


def new_code() -> str:
    return "".join(secrets.choice(_LETTERS) for _ in range(12))


def read_code(typed: str) -> str:
    return "".join(filter(str.isalnum, fold(typed))).upper()[:32]
