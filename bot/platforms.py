"""The adapters: those that are installed, and those that this process runs."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points

from bot.adapter import Adapter, Host
from bot.messages import platform_of
from bot.support.settings import TOKEN_ENDING, Settings, SetupError


@cache
def installed() -> dict[str, EntryPoint]:
    found = entry_points(group="errand.adapters")
    return {entry.name: entry for entry in sorted(found, key=lambda one: one.name, reverse=True)}


def configured(settings: Settings) -> list[str]:
    """Those whose `NAME_BOT_TOKEN` is set. No other adapter is even imported."""
    return [name for name in installed() if settings.has_token(name)]


def load(name: str) -> type[Adapter]:
    """Imports its library, which takes a moment."""
    kind: type[Adapter] = installed()[name].load()
    return kind


def with_tokens() -> list[type[Adapter]]:
    """Those that an operator can set up. Imports them all."""
    return [kind for kind in map(load, installed()) if not kind.is_local]


def token_variables() -> str:
    return " or ".join(kind.name.upper() + TOKEN_ENDING for kind in with_tokens())


class Platforms(dict[str, Adapter]):
    """The running adapters, by name."""

    def start(self, name: str, host: Host) -> Adapter:
        kind, settings = load(name), host.settings
        for variable, accounts in ("ADMINS", settings.admins), ("ALLOWED", settings.allowed):
            for platform, _, user in (account.partition(":") for account in accounts):
                if platform == name and kind.read_id(user) != user:
                    raise SetupError(f"ERRAND_{variable}: {user!r} is not an id on {name}.")
        self[name] = kind(host)
        return self[name]

    def is_local(self, account: str) -> bool:
        adapter = self.get(platform_of(account))
        return bool(adapter and adapter.is_local)
