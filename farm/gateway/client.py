"""The caller's side of one call."""

import asyncio
import json
from contextlib import suppress

from aiohttp import web

from farm.gateway.messages import Json, as_stream

READ_LIMIT_S = 60
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    413: "request_too_large",
}


def error_response(status: int, message: str) -> web.Response:
    error = {"type": ERROR_TYPES.get(status, "api_error"), "message": message}
    retry = "true" if status == 502 else "false"
    return web.json_response({"type": "error", "error": error}, status=status, headers={"x-should-retry": retry})


class Client:
    """Writing never fails: a reply is read to its end whether or not anyone is still listening."""

    def __init__(self, request: web.Request) -> None:
        self.request = request
        self.response = web.StreamResponse()
        self.hold: asyncio.Future[None] | None = None  # nothing is written until this is done
        self.served = True  # it has been sent all that was written

    @property
    def has_left(self) -> bool:
        return self.request.transport is None or self.request.transport.is_closing()

    def hang_up(self) -> None:
        if self.request.transport:
            self.request.transport.abort()

    async def write(self, chunk: bytes, content_type: str = "text/event-stream") -> None:
        if self.hold:
            await asyncio.wait([self.hold])
            self.served &= not self.hold.exception()
        if not self.served:
            return
        try:
            async with asyncio.timeout(READ_LIMIT_S):
                if not self.response.prepared:
                    self.response.content_type = content_type
                    await self.response.prepare(self.request)
                await self.response.write(chunk)
        except (ConnectionError, TimeoutError):
            self.served = False
            self.hang_up()

    async def finish(self) -> None:
        """Lets the caller go on while its call is settled and recorded. Its next call waits for that."""
        if self.served and self.response.prepared:
            with suppress(ConnectionError, TimeoutError):
                async with asyncio.timeout(READ_LIMIT_S):
                    await self.response.write_eof()

    async def write_whole(self, reply: Json, streaming: bool) -> None:
        await (
            self.write(as_stream(reply)) if streaming else self.write(json.dumps(reply).encode(), "application/json")
        )
