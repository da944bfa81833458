"""Each field is documented in docs/settings.md."""

from bot.support.settings import Count, HttpUrl, PlatformSettings, Rate, Secret


class TelegramSettings(PlatformSettings):
    telegram_bot_token: Secret = ""
    telegram_api_url: HttpUrl = "https://api.telegram.org"
    telegram_messages_per_second: Rate = 30
    telegram_webhook_url: HttpUrl = ""
    telegram_webhook_secret: Secret = ""
    telegram_webhook_port: Count = 8443
