"""Follows a Sentinel failover, and acknowledges no write that the next master might lack."""

import asyncio
import time
from typing import Any
from urllib.parse import unquote, urlsplit

from redis.asyncio import Redis, Sentinel
from redis.asyncio.sentinel import MasterNotFoundError
from redis.exceptions import RedisError

SCHEME = "redis+sentinel://"
REPLICA_PATIENCE_MS = 500
SENTINEL_SECONDS = 1
ABSENCE_SECONDS = 30  # For so long, a server that did not answer is not waited for.
# The steps of a failover in which a sentinel still names the old master.
_UNDECIDED = ("wait_start", "select_slave", "send_slaveof_noone", "wait_promotion")


class Sentinels(Sentinel):
    """`redis+sentinel://:password@host:26379,host:26379/service/0`"""

    def __init__(self, url: str, options: dict[str, Any]) -> None:
        self._url = urlsplit(url)
        hosts = [urlsplit(f"//{host}") for host in self._url.netloc.rpartition("@")[2].split(",")]
        patience = dict.fromkeys(("socket_timeout", "socket_connect_timeout"), SENTINEL_SECONDS)
        addresses = [(host.hostname or "", host.port or 26379) for host in hosts]
        super().__init__(addresses, sentinel_kwargs=options | patience, **options)
        self._service, _, self._database = self._url.path.strip("/").partition("/")
        self._known = self._reached = 0  # Numbers of replicas.
        self._short_until = 0.0
        self._absent_until: dict[Redis, float] = {}

    def master(self) -> Redis:
        client: Redis = self.master_for(
            self._service,
            db=int(self._database or 0),
            username=unquote(self._url.username or "") or None,
            password=unquote(self._url.password or "") or None,
        )
        return client

    async def discover_master(self, service_name: str) -> tuple[str, int]:
        """Only the sentinel that leads a failover knows of it at once, so all are asked."""
        present = [
            one for one in self.sentinels if time.monotonic() > self._absent_until.get(one, 0)
        ]
        views = list(
            filter(None, await asyncio.gather(*map(self._view, present or self.sentinels)))
        )
        if not views:
            raise MasterNotFoundError(f"No sentinel names a master for {service_name}")
        if any(state.get("failover-state") in _UNDECIDED for state, _address in views):
            raise MasterNotFoundError("A failover is under way")
        state, (host, port) = max(views, key=lambda view: int(view[0]["config-epoch"]))
        self._known = int(state["num-slaves"])
        return host, int(port)

    async def confirm(self, connection: Any) -> None:
        """Wait until the replicas have this connection's writes. A promoted one never will."""
        is_hopeful = time.monotonic() > self._short_until
        await connection.send_command(
            "WAIT", self._known if is_hopeful else self._reached, REPLICA_PATIENCE_MS
        )
        self._reached = await connection.read_response()
        self._known = max(self._known, self._reached)
        if self._reached < max(self._known, 1):
            if await self.discover_master(self._service) != (connection.host, connection.port):
                raise MasterNotFoundError("The master has been replaced")
            if is_hopeful:  # A replica is down, and work goes on without it.
                self._short_until = time.monotonic() + ABSENCE_SECONDS

    async def _view(self, sentinel: Any) -> tuple[dict[str, Any], tuple[str, int]] | None:
        try:
            state = await sentinel.execute_command("SENTINEL MASTER", self._service)
            return state, await sentinel.execute_command(
                "SENTINEL GET-MASTER-ADDR-BY-NAME", self._service
            )
        except (RedisError, OSError):
            self._absent_until[sentinel] = time.monotonic() + ABSENCE_SECONDS
            return None
