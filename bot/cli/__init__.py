"""The `errand` command. Child processes import this too, so all else loads on demand."""

import argparse
import io
import sys


def main() -> None:
    parser = argparse.ArgumentParser("errand", description="An assistant for Telegram and Discord.")
    actions = parser.add_subparsers(dest="action", metavar="COMMAND")
    actions.add_parser("run", help="serve every platform that has a token")
    actions.add_parser("chat", help="talk to the assistant in this terminal")
    tool = actions.add_parser("tool", help="run one tool, or list them")
    tool.add_argument("name", nargs="?")
    tool.add_argument("arguments", nargs="*", metavar="key=value")
    actions.add_parser("claim", help="print a new code that makes its sender the owner")
    actions.add_parser("doctor", help="try each service, and say how to mend what fails")
    arguments = parser.parse_args()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every console has every character.

    from bot.cli.actions import perform

    sys.exit(perform(arguments))
