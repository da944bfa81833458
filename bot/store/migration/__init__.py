"""The stored format's version."""

from bot.store.connection import Store
from bot.support.settings import SetupError

FORMAT_VERSION = 1


async def bring_up_to_date(store: Store) -> None:
    await store.call("SET", "errand:format", FORMAT_VERSION, "NX")
    if (version := int(await store.call("GET", "errand:format"))) > FORMAT_VERSION:
        raise SetupError(
            f"The data in Redis has format version {version}, which is newer than this "
            f"Errand's {FORMAT_VERSION}. Upgrade Errand, or restore an older backup."
        )
