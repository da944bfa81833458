"""Follows a Sentinel failover, and acknowledges no write that the next master might lack."""

import asyncio
import time
from typing import Any
from urllib.parse import unquote, urlsplit

from redis.asyncio import Redis, Sentinel
from redis.asyncio.sentinel import MasterNotFoundError

SCHEME = "redis+sentinel://"
REPLICA_PATIENCE_MS = 500
SENTINEL_SECONDS = 1
RECOUNT_SECONDS, RECOUNT_AFTER_LOSS_SECONDS = 1, 10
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
        self._replicas, self._recount_at = 0, 0.0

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
        asked = await asyncio.gather(*map(self._view, self.sentinels), return_exceptions=True)
        views = [view for view in asked if not isinstance(view, BaseException)]
        if not views:
            raise MasterNotFoundError(f"No sentinel names a master for {service_name}")
        if any(state.get("failover-state") in _UNDECIDED for state, _address in views):
            raise MasterNotFoundError("A failover is under way")
        _state, (host, port) = max(views, key=lambda view: int(view[0]["config-epoch"]))
        return host, int(port)

    async def confirm(self, connection: Any) -> None:
        """Wait until the replicas have this connection's writes. A promoted one never will."""
        if time.monotonic() > self._recount_at:
            await connection.send_command("ROLE")
            role = await connection.read_response()
            self._replicas = max(self._replicas, len(role[2]) if role[0] == "master" else 0)
            self._recount_at = time.monotonic() + RECOUNT_SECONDS
        if not self._replicas:
            return
        await connection.send_command("WAIT", self._replicas, REPLICA_PATIENCE_MS)
        if (reached := await connection.read_response()) < self._replicas:
            if await self.discover_master(self._service) != (connection.host, connection.port):
                raise MasterNotFoundError("The master has been replaced")
            self._replicas = reached  # A replica is down, and work goes on without it.
            self._recount_at = time.monotonic() + RECOUNT_AFTER_LOSS_SECONDS

    async def _view(self, sentinel: Any) -> tuple[dict[str, Any], tuple[str, int]]:
        state = await sentinel.execute_command("SENTINEL MASTER", self._service)
        return state, await sentinel.execute_command(
            "SENTINEL GET-MASTER-ADDR-BY-NAME", self._service
        )
