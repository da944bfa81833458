from dataclasses import dataclass, field


@dataclass
class Shown:
    """One message of the bot's, as its reader sees it now."""

    id: int
    chat: int
    text: str
    buttons: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    params: dict = field(default_factory=dict)
    ephemeral: bool = False

    @property
    def is_final(self):
        return bool(self.text or self.files) and "/stop" not in self.buttons.values()
