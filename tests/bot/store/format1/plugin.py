"""The plugin that was loaded when store.json was made."""

from bot import File, ToolContext, tool


@tool
async def keep(context: ToolContext, name: str, value: str = "") -> str:
    """Set a field, and show what it was."""
    before = context.person.get(name)
    await context.person.set(name, value)
    return f"was {before}"


@tool
def make_file() -> File:
    """Make a file."""
    return File("made.bin", bytes(range(256)))


@tool(side_effects=True)
def ring_bell() -> str:
    """Ring the bell."""
    return "It rang."
