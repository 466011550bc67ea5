from contextlib import suppress
from pathlib import Path

from fastapi import Request, Response
from fastapi.exception_handlers import http_exception_handler
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

files = StaticFiles(directory=Path(__file__).parents[2] / "frontend/dist", check_dir=False)


async def serve_frontend(request: Request, error: Exception) -> Response:
    """Serve the built frontend. As the 404 handler, it can never shadow a route."""
    assert isinstance(error, HTTPException)
    section = request.url.path.lstrip("/").partition("/")[0]
    if section != "api":
        with suppress(HTTPException):
            return await files.get_response(files.get_path(request.scope), request.scope)
    if section not in ("api", "assets"):
        with suppress(HTTPException):
            page = await files.get_response("index.html", request.scope)
            page.headers["Cache-Control"] = "no-cache"  # it names the current build's assets
            return page
    return await http_exception_handler(request, error)
