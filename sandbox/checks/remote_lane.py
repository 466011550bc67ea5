"""Lets another container in the stage's network namespace control the stage's lanes."""

import json
import os
from collections.abc import Callable
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import TYPE_CHECKING, Any

from sandbox.harness.crowding import slowdown
from sandbox.harness.processes import StepFailed
from sandbox.protocol import APP_PORT, LANES_PORT

if TYPE_CHECKING:
    from sandbox.harness.lane import Lane


def lanes_for(checks: int) -> int:
    """A lane takes about as long to start as three checks take to run."""
    affordable = round(min(int(os.environ["LANES"]), (os.cpu_count() or 1) + 1) / slowdown())
    return max(1, min(affordable, (checks + 2) // 3))


class RemoteLane:
    def __init__(self, number: int) -> None:
        self.number = number
        self.url = f"http://localhost:{APP_PORT + number}"
        self.database_url = f"postgresql://reader@127.0.0.1:5432/app_lane{number}"

    def reset(self, new_backend: bool = False) -> None:
        self._ask("renew" if new_backend else "reset")

    def restart(self) -> None:
        self._ask("restart")

    def log(self) -> str:
        return self._ask("log")

    def _ask(self, action: str) -> str:
        with closing(HTTPConnection("127.0.0.1", LANES_PORT, timeout=120)) as connection:
            connection.request("POST", f"/{self.number}/{action}")
            reply = json.loads(connection.getresponse().read(1 << 20))
        if reply["failed"]:
            raise StepFailed("start", reply["text"])
        return str(reply["text"])


def serve_lanes(find: Callable[[int], "Lane"], ready: Callable[[], None]) -> None:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            _, number, action = self.path.split("/")
            lane = find(int(number))
            try:
                if action == "restart":
                    lane.restart()
                elif action != "log":
                    lane.reset(new_backend=action == "renew")
                reply = {"failed": False, "text": lane.log()}
            except StepFailed as error:
                reply = {"failed": True, "text": str(error)}
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps(reply).encode())

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", LANES_PORT), Handler) as server:
        ready()
        server.serve_forever()
