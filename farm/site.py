"""Where a run's work happens: its gateway, and the containers that are wired to it."""

import asyncio
import secrets
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import asyncssh

from farm.assets import Files, as_tar
from farm.containers import engine, host, images, link
from farm.containers.box import Box, program
from farm.errors import ContainerLost, FarmError
from farm.gateway import packages, server
from farm.gateway.packages import PackageProxy
from farm.gateway.server import Gateway
from farm.gateway.upstream import Upstream
from farm.runs.home import home
from farm.runs.run import Run
from sandbox import protocol

PROXY = f"http://127.0.0.1:{protocol.PROXY_PORT}"
ENVIRONMENT = {
    "LANG": "C.UTF-8",
    "NO_COLOR": "1",
    "DATABASE_URL": protocol.DATABASE_URL,
    "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{protocol.GATEWAY_PORT}",
    "npm_config_omit_lockfile_registry_resolved": "true",
    "npm_config_update_notifier": "false",
    "npm_config_audit": "false",
    "npm_config_fund": "false",
    "UV_PYTHON_DOWNLOADS": "never",
    **dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), PROXY),
    **dict.fromkeys(("no_proxy", "NO_PROXY"), "localhost,127.0.0.1,::1"),
    **dict.fromkeys((*host.CA_VARIABLES, "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"), protocol.CA_BUNDLE),
}


def labels(run_id: str) -> dict[str, str]:
    return {engine.RUN_LABEL: run_id, engine.HOME_LABEL: str(home())}


async def remove_containers(labelled: dict[str, str]) -> None:
    await engine.call(lambda api: engine.remove_all(api, labelled))


async def keep_running(box: Box, services: str) -> None:
    """The agent can end the supervisor too, since it runs as the agent."""
    while True:
        with suppress(FarmError):
            async with box.start(program("services", services)) as supervisor:
                await supervisor.read()
        await asyncio.sleep(0.2)


class Site:
    def __init__(
        self, run: Run, gateway: Gateway, proxy: PackageProxy, sockets: Path, labelled: dict[str, str]
    ) -> None:
        self.run, self.gateway, self.proxy, self.sockets, self.labels = run, gateway, proxy, sockets, labelled
        self.tell_agent: Callable[[str], None] | None = None  # set while an agent that has tools is working

    @asynccontextmanager
    async def box(self, kind: images.Kind, purpose: str, beside: Box | None = None) -> AsyncIterator[Box]:
        """A container. One that is `beside` another shares its network, and so its way to the gateway."""
        settings, name = self.run.settings, f"farm-{self.run.id}-{purpose}-{secrets.token_hex(2)}"
        neighbour = beside.container if beside else None
        starting = asyncio.ensure_future(
            engine.call(lambda api: engine.start(api, images.tag(kind), name, self.labels, settings.sandbox, neighbour))
        )
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._remove, name, starting)
            own = {
                "ANTHROPIC_API_KEY": self.gateway.app.token,
                "ANTHROPIC_MODEL": settings.app_model,
                "LANES": str(settings.lanes),
            }
            box = Box(await asyncio.shield(starting), ENVIRONMENT | own)
            stack.callback(box.close)
            if not beside:
                await asyncio.gather(box.link(), self._wire(box, stack))
            yield box

    @asynccontextmanager
    async def sandbox(self, purpose: str, files: Files, workspace: bool = False) -> AsyncIterator[Box]:
        """A sandbox with Postgres running and these parts of a checkpoint in place."""
        async with self.box("sandbox", purpose) as box, self.services(box, "postgres"):
            restoring = box.run(program("checkpoint.restore", *["workspace"] * workspace), as_tar(files))
            _, registries, mirrors = await asyncio.gather(
                restoring, box.run("cat /opt/farm/registries"), asyncio.to_thread(host.mirrors)
            )
            self.proxy.allow([*registries.decode().split(), *mirrors.values()])
            box.environment |= mirrors
            if workspace and (replay := self.run.brief.replay) and replay.packages_before:
                date = f"{replay.packages_before:%Y-%m-%dT%H:%M:%SZ}"
                box.environment |= {"npm_config_before": date, "UV_EXCLUDE_NEWER": date}
            yield box

    @asynccontextmanager
    async def services(self, box: Box, which: str) -> AsyncIterator[None]:
        supervising = asyncio.create_task(keep_running(box, which))
        try:
            yield
        finally:
            supervising.cancel()

    async def _wire(self, box: Box, stack: AsyncExitStack) -> None:
        """The forwards belong to another user than the agent, and are bound before any untrusted code runs."""
        keeper = await link.connect(box.container, "keeper")
        stack.callback(keeper.abort)
        try:
            await asyncio.gather(
                keeper.forward_remote_port_to_path("127.0.0.1", protocol.GATEWAY_PORT, str(self.sockets / "model")),
                keeper.forward_remote_port_to_path("127.0.0.1", protocol.PROXY_PORT, str(self.sockets / "packages")),
                keeper.run(f"cat > {protocol.CA_BUNDLE}", input=host.ca_bundle(), encoding=None),
            )
        except (OSError, asyncssh.Error) as error:
            raise ContainerLost(f"A container could not be linked to the gateway: {error}") from error
        # Without the gateway the container is of no use: ending its other link tells whoever is working in it.
        watching = asyncio.ensure_future(keeper.wait_closed())
        watching.add_done_callback(lambda _: box.close())
        stack.callback(watching.cancel)

    async def _remove(self, name: str, starting: asyncio.Future[str]) -> None:
        await asyncio.wait([starting])
        with suppress(FarmError):  # what an unreachable engine keeps is found by its label later
            await engine.call(lambda api: engine.remove(api, name))


@asynccontextmanager
async def open_site(
    run: Run, upstream: Upstream | None, report: Callable[[str], None], labelled: dict[str, str] | None = None
) -> AsyncIterator[Site]:
    """`report` hears of each host that the package proxy refuses."""
    with tempfile.TemporaryDirectory(prefix="farm-", dir="/tmp") as folder:  # a socket's path must be short
        sockets, proxy = Path(folder), PackageProxy(run.settings.sandbox.allow_hosts, report)
        async with (
            server.serve(run, upstream, sockets / "model") as gateway,
            packages.serve(proxy, sockets / "packages"),
        ):
            yield Site(run, gateway, proxy, sockets, labelled or labels(run.id))
