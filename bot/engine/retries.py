"""How often to try a platform again that could not be reached. A first try never waits."""

import time

from bot.store.inbox import WAKE_AT_ONCE

FIRST_PAUSE_SECONDS = 0.25
MAX_PAUSE_SECONDS = 10  # For one answer.
MAX_PROBE_PAUSE_SECONDS = 4  # For all of a platform's answers together.


class Retries:
    def __init__(self) -> None:
        self._failing_since: float | None = None
        self._probe_at = 0.0

    def succeeded(self) -> None:
        self._failing_since = None

    def failed(self, earlier_tries: int) -> float:
        """Returns how long this answer should wait."""
        self._failing_since = self._failing_since or time.monotonic()
        return min(FIRST_PAUSE_SECONDS * 2.0 ** min(earlier_tries, 10), MAX_PAUSE_SECONDS)

    def allowance(self) -> int:
        """How many to try now. While the platform fails, one at a time probes it."""
        if self._failing_since is None:
            return WAKE_AT_ONCE
        if (now := time.monotonic()) < self._probe_at:
            return 0
        self._probe_at = now + min((now - self._failing_since) / 4, MAX_PROBE_PAUSE_SECONDS)
        return 1
