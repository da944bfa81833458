"""Parsers for files that users send. They run in a child process, through `bot.support.isolate`."""
