"""Who may talk to the dashboard.

Generated apps are served on the same loopback, and a browser sends a host's cookies to all of its ports. So there is
no cookie: the token is the first part of every path, and the headers keep it from any other origin.
"""

import re
import secrets

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from farm.errors import BadInput, FarmError
from farm.ui.pages import Missing

LOOPBACK = r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?"  # any port, so that an SSH forward works
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def refusal(request: web.Request, token: str) -> str:
    host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
    if not re.fullmatch(LOOPBACK, host):
        return "The dashboard answers only at 127.0.0.1 and localhost."
    if origin != f"http://{host}" and (origin is not None or request.method not in ("GET", "HEAD")):
        return "The dashboard answers only its own pages."
    if not secrets.compare_digest(request.raw_path[1:].partition("/")[0].encode(errors="replace"), token.encode()):
        return "Open the whole address that `farm ui` printed. It changes each time."
    return ""


def guard(token: str) -> Middleware:
    @web.middleware
    async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
        if reason := refusal(request, token):
            return web.Response(status=403, text=reason)
        try:
            return await handler(request)
        except Missing:
            return web.Response(status=404, text="There is no such page. The run may have been removed.")
        except FarmError as error:
            text = f"{error} {error.hint}".strip().encode(errors="replace").decode()
            return web.Response(status=400 if isinstance(error, BadInput) else 500, text=text)

    return guarded


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
