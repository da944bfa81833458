"""Each field is documented in docs/settings.md."""

from bot.support.settings import HttpUrl, PlatformSettings, Rate, Secret


class DiscordSettings(PlatformSettings):
    discord_bot_token: Secret = ""
    discord_api_url: HttpUrl = "https://discord.com/api/v10"
    discord_gateway_url: str = "wss://gateway.discord.gg/"
    telegram_messages_per_second: Rate = 30
    """0 turns pacing off here too."""
