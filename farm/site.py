"""Where a run's work happens: its gateway, and the containers that are wired to it."""

import asyncio
import secrets
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from farm.assets import Files, as_tar
from farm.containers import engine, host, images
from farm.containers.box import Box, program
from farm.containers.limits import Limits
from farm.containers.wire import Wire
from farm.errors import FarmError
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
    "MYPY_CACHE_DIR": f"{protocol.HOME}/.cache/mypy",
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
        self.limits: dict[Box, Limits] = {}
        self.tell_agent: Callable[[str], None] | None = None  # set while an agent that has tools is working

    @asynccontextmanager
    async def box(self, kind: images.Kind, purpose: str, beside: Box | None = None) -> AsyncIterator[Box]:
        """A container. One that is `beside` another shares its network, and so its way to the gateway."""
        settings, name = self.run.settings, f"farm-{self.run.id}-{purpose}-{secrets.token_hex(2)}"
        image, neighbour = images.tag(kind, settings.sandbox.images), beside.container if beside else None
        starting = asyncio.ensure_future(
            engine.call(lambda api: engine.start(api, image, name, self.labels, settings.sandbox, neighbour))
        )
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._remove, name, starting)
            own = {
                "ANTHROPIC_API_KEY": self.gateway.app.token,
                "ANTHROPIC_MODEL": settings.app_model,
                "LANES": str(settings.lanes),
            }
            box = Box(await asyncio.shield(starting), ENVIRONMENT | own, None if beside else Wire(self.sockets))
            stack.callback(box.close)
            if not beside:
                await box.link()
            self.limits[box] = Limits(box, settings.sandbox, self.run.notice)
            stack.callback(self.limits.pop, box)
            stack.callback(asyncio.create_task(self.limits[box].watch()).cancel)
            yield box

    @asynccontextmanager
    async def sandbox(self, purpose: str, files: Files, workspace: bool = False) -> AsyncIterator[Box]:
        """A sandbox with Postgres running and these parts of a checkpoint in place."""
        async with self.box("sandbox", purpose) as box, self.services(box, "postgres"):
            restoring = box.run(program("checkpoint.restore", *["workspace"] * workspace), as_tar(files))
            _, registries, mirrors = await asyncio.gather(
                restoring, box.run("cat /opt/farm/registries"), asyncio.to_thread(host.mirrors)
            )
            if self.run.settings.sandbox.images:
                registries = b""  # a snapshot's image does not get to say which hosts are admitted
            self.proxy.allow([*registries.decode().split(), *mirrors.values()])
            box.environment |= mirrors
            if workspace:
                box.report_outage = partial(self.run.notice, "outage")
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

    async def raise_if_out_of_memory(self, box: Box, doing: str) -> None:
        if await box.out_of_memory_kills():
            limit = self.run.settings.sandbox.memory.human_readable()
            raise FarmError(f"Out of memory while {doing}: the limit is {limit}.", "Raise the setting sandbox.memory.")

    async def _remove(self, name: str, starting: asyncio.Future[str]) -> None:
        await asyncio.wait([starting])
        with suppress(FarmError):  # what an unreachable engine keeps is found by its label later
            await engine.call(lambda api: engine.remove(api, name))


@asynccontextmanager
async def open_site(
    run: Run, upstream: Upstream | None, report: Callable[[str], None], labelled: dict[str, str] | None = None
) -> AsyncIterator[Site]:
    """`report` hears of each host that the package proxy refuses."""
    host.ask_clients()
    with tempfile.TemporaryDirectory(prefix="farm-", dir="/tmp") as folder:  # a socket's path must be short
        sockets, proxy = Path(folder), PackageProxy(run.settings.sandbox.allow_hosts, report)
        async with (
            server.serve(run, upstream, sockets / "model") as gateway,
            packages.serve(proxy, sockets / "packages"),
        ):
            yield Site(run, gateway, proxy, sockets, labelled or labels(run.id))
