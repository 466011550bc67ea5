"""The dashboard over HTTP, on loopback. An open page asks for itself again and again, and gets 304 until it changes."""

import asyncio
import hashlib
import os
import secrets
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from aiohttp import web

from farm.errors import BadInput
from farm.ui.apps import Apps
from farm.ui.attachments import OPAQUE, media_type
from farm.ui.dashboard import Dashboard, version_of
from farm.ui.guard import add_headers, guard
from farm.ui.pages import Missing
from farm.ui.rendering import STYLES, environment, static

T = TypeVar("T")
STATIC = {
    "farm.css": ("text/css", STYLES),
    "farm.js": ("text/javascript", ("pages.js", "live.js")),
    "icon.svg": ("image/svg+xml", ("icon.svg",)),
}


def tag(version: object) -> str:
    return f'"{hashlib.sha256(repr(version).encode()).hexdigest()[:20]}"'


def html(request: web.Request, page: str, version: str) -> web.Response:
    if request.headers.get("If-None-Match") == version:
        return web.Response(status=304)
    return web.Response(text=str(page), content_type="text/html", headers={"ETag": version})


def attachment(content: bytes) -> web.Response:
    headers = {"Content-Disposition": "attachment"} if (kind := media_type(content)) == OPAQUE else {}
    return web.Response(body=content, content_type=kind, headers=headers)


class Server:
    def __init__(self, reader: ThreadPoolExecutor) -> None:
        self.token = secrets.token_hex(16)
        self.dashboard, self.apps, self._reader = Dashboard(f"/{self.token}"), Apps(), reader

    def application(self) -> web.Application:
        root, run = self.dashboard.root, f"{self.dashboard.root}/runs/{{id}}"
        application = web.Application(middlewares=[guard(self.token), web.normalize_path_middleware()])
        application.on_response_prepare.append(add_headers)
        application.add_routes(
            [
                web.get(f"{root}/", self.runs),
                web.get(f"{root}/compare", self.comparison),
                web.get(f"{root}/static/{{name}}", self.static),
                web.get(f"{run}/files/{{step}}/{{name}}", self.file),
                web.get(f"{run}/pictures/{{conversation}}/{{key}}", self.picture),
                web.get(f"{run}/{{address:.*}}", self.page),
                web.post(f"{run}/{{action}}", self.act),
            ]
        )
        return application

    async def read(self, function: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._reader, function, *arguments)

    async def static(self, request: web.Request) -> web.Response:
        if not (found := STATIC.get(request.match_info["name"])):
            raise Missing
        return web.Response(text=static(*found[1]), content_type=found[0])

    async def runs(self, request: web.Request) -> web.Response:
        number = request.query.get("page", "")[:9]
        page = await self.read(
            self.dashboard.runs, request.query.get("q", ""), int(number) if number.isdecimal() else 1
        )
        return html(request, page, tag(page))

    async def comparison(self, request: web.Request) -> web.Response:
        page = await self.read(self.dashboard.comparison, request.query.getall("run", []))
        return html(request, page, tag(page))

    async def page(self, request: web.Request) -> web.Response:
        id, address = request.match_info["id"], request.match_info["address"] or "overview"
        version = tag((version_of(id), apps := self.apps.of(id)))
        is_known = request.headers.get("If-None-Match") == version
        return html(request, "" if is_known else await self.read(self.dashboard.page, id, address, apps), version)

    async def file(self, request: web.Request) -> web.Response:
        return attachment(await asyncio.to_thread(self.dashboard.file, **request.match_info))

    async def picture(self, request: web.Request) -> web.Response:
        names = (request.match_info[name] for name in ("id", "conversation", "key"))
        return attachment(await self.read(self.dashboard.picture, *names))

    async def act(self, request: web.Request) -> web.Response:
        id, action = request.match_info["id"], request.match_info["action"]
        form = {name: value for name, value in (await request.post()).items() if isinstance(value, str)}
        if action not in ("open", "close"):
            return web.Response(text=await self.read(self.dashboard.act, id, action, form))
        number = await self.read(self.dashboard.checkpoint, id, form.get("checkpoint", ""))
        if action == "close":
            self.apps.close(id, number)
            return web.Response(text="The app is closed.")
        await self.apps.open(id, number)
        return web.Response(text="The app is starting. Its link appears at the top of the page.")


def compile_templates() -> None:
    for name in ("runs", "layout", "parts", "drawings", "run", "overview"):
        environment().get_template(f"{name}.html")


async def serve(port: int, ready: Callable[[str], None]) -> None:
    """Until INT, TERM or HUP. `ready` gets the address of the first page."""
    ended = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, ended.set)
    with ThreadPoolExecutor(1) as reader:
        server = Server(reader)
        await server.read(compile_templates)
        await (runner := web.AppRunner(server.application(), access_log=None, shutdown_timeout=1)).setup()
        try:
            try:
                await web.TCPSite(runner, "127.0.0.1", port).start()
            except OSError as error:
                message = f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}."
                raise BadInput(message, "Leave out --port, and a free one is taken.") from error
            ready(f"http://127.0.0.1:{runner.addresses[0][1]}/{server.token}/")
            await ended.wait()
        finally:
            await runner.cleanup()
            await server.apps.close_all()
