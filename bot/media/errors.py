"""Why a file cannot be read."""


class Unreadable(Exception):
    """The message ends the sentence "I cannot read this file: ..."."""
