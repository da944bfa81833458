"""A server that is a program on this machine: what it inherits, and what it prints."""

import asyncio
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from bot.support.logs import keep_password_secret, redact

MAX_OUTPUT_CHARS = 1500
_KEPT_BYTES = 2**15  # Far more than is shown, so that no key is cut in two before it is hidden.
_PROXIES = {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"}
_INHERITED = _PROXIES | {
    "NO_PROXY",
    "NODE_USE_ENV_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "NODE_USE_SYSTEM_CA",
    "NPM_CONFIG_CAFILE",
    "PIP_CERT",
    "UV_NATIVE_TLS",
}
_CONTROLS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def environment(own: dict[str, str]) -> dict[str, str]:
    """Adds the operator's proxy and certificates. Errand's keys stay out."""
    wanted = _INHERITED - {name.upper() for name in own}
    inherited = {name: value for name, value in os.environ.items() if name.upper() in wanted}
    for value in inherited.values():
        keep_password_secret(value)
    exempt = inherited.get("no_proxy") or inherited.get("NO_PROXY")
    if "NO_PROXY" in wanted and exempt != "*" and _PROXIES & {name.upper() for name in inherited}:
        # Loopback bypasses the proxy, as it does for Errand itself.
        hosts = ",".join(filter(None, [exempt, "localhost,127.0.0.1,::1"]))
        inherited |= {"NO_PROXY": hosts, "no_proxy": hosts}
    return inherited | own


class Output:
    """The end of what a program printed. It may hold users' words, so it is never logged."""

    def __init__(self) -> None:
        self._kept = b""
        self._reader: threading.Thread | None = None

    @contextmanager
    def pipe(self) -> Iterator[TextIO]:
        source, sink = os.pipe()
        # A thread, as Windows' event loop cannot read such a pipe.
        self._reader = threading.Thread(target=self._drain, args=(source,), daemon=True)
        self._reader.start()
        with os.fdopen(sink, "w") as stream:
            yield stream

    def add(self, chunk: bytes) -> None:
        self._kept = (self._kept + chunk)[-_KEPT_BYTES:]

    async def finish(self) -> None:
        if self._reader:
            await asyncio.to_thread(self._reader.join, 1)

    def __str__(self) -> str:
        text = redact(_CONTROLS.sub("", self._kept.decode(errors="replace"))).strip()
        return text if len(text) <= MAX_OUTPUT_CHARS else f"…{text[-MAX_OUTPUT_CHARS:]}"

    def _drain(self, source: int) -> None:
        with os.fdopen(source, "rb", buffering=0) as stream:
            while chunk := stream.read(_KEPT_BYTES):
                self.add(chunk)
