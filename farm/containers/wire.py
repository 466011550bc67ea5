"""A container's way to the gateway and the package proxy."""

import asyncio
from collections.abc import Callable
from pathlib import Path

import asyncssh

from farm.containers import host, link
from farm.errors import ContainerLost
from sandbox.protocol import CA_BUNDLE, GATEWAY_PORT, PROXY_PORT


class Wire:
    """The forwards belong to another user than the agent, and are bound before any untrusted code runs."""

    def __init__(self, sockets: Path) -> None:
        self.sockets = sockets
        self._keeper: asyncssh.SSHClientConnection | None = None
        self._watching: asyncio.Future[None] | None = None
        self._server_pid = 0

    async def connect(self, container: str, on_loss: Callable[[], None]) -> None:
        if self._keeper and not self._keeper.is_closed():
            return
        self._keeper = keeper = await link.connect(container, "keeper")
        try:
            if self._server_pid:  # the far end of a lost link may still hold the ports
                await keeper.run(f"kill -9 {self._server_pid} && sleep 0.5")
            _, _, setup = await asyncio.gather(
                keeper.forward_remote_port_to_path("127.0.0.1", GATEWAY_PORT, str(self.sockets / "model")),
                keeper.forward_remote_port_to_path("127.0.0.1", PROXY_PORT, str(self.sockets / "packages")),
                keeper.run(f"cat > {CA_BUNDLE}; echo $PPID", input=host.ca_bundle(), encoding=None),
            )
            self._server_pid = int(setup.stdout or "")
        except (OSError, ValueError, asyncssh.Error) as error:
            keeper.abort()
            raise ContainerLost(f"A container could not be linked to the gateway: {error}") from error
        self._watching = asyncio.ensure_future(keeper.wait_closed())
        self._watching.add_done_callback(lambda _: on_loss())

    def close(self) -> None:
        if self._keeper:
            self._keeper.abort()
