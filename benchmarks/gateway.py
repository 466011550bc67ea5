"""The delay that the gateway adds to a model call, late in a long conversation.

The same requests go to a provider on loopback directly, and through the gateway, which checks, journals, meters and
records each one. The provider and the client are in another process, so they do not share the gateway's interpreter.
"""

import argparse
import json
import multiprocessing
import os
import socket
import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from farm.gateway.messages import as_stream
from tests.support.gateway import request, serving
from tests.support.model import USAGE
from tests.support.servers import running

SOURCE = Path(__file__).read_text()
CALL = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {"command": "make check"}}
REPLY = as_stream({"role": "assistant", "content": [CALL], "stop_reason": "tool_use", "usage": USAGE})


class Provider(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.wfile.write(b"HTTP/1.0 200 OK\r\ncontent-type: text/event-stream\r\n\r\n" + REPLY)


def conversation(size: int, calls: int) -> Iterator[bytes]:
    """Requests of at least `size` bytes, each a turn longer than the last. A turn is about 2 kB."""
    messages = [{"role": "user", "content": "Build it."}]
    for turn in range(size // 2000 + calls):
        result = {"type": "tool_result", "tool_use_id": f"toolu_{turn}", "content": f"{turn} {SOURCE[:1800]}"}
        messages += [{"role": "assistant", "content": [CALL | {"id": f"toolu_{turn}"}]}]
        messages += [{"role": "user", "content": [result]}]
        if turn >= size // 2000:
            yield json.dumps(request(messages=messages)).encode()


def timed(family: int, address: str | tuple[str, int], token: str, body: bytes) -> tuple[float, float]:
    """Milliseconds to the reply's first byte, and to its end."""
    connection = HTTPConnection("model")
    with socket.socket(family) as connection.sock:
        began = time.perf_counter()
        connection.sock.connect(address)
        connection.request("POST", "/v1/messages", body, {"x-api-key": token})
        response = connection.getresponse()
        first, first_at = response.read(1), time.perf_counter()
        assert first + response.read() == REPLY
        return (first_at - began) * 1000, (time.perf_counter() - began) * 1000


def added_delays(port: int, gateway: str, token: str, size: int, calls: int) -> list[tuple[float, ...]]:
    delays = []
    with running(ThreadingHTTPServer(("127.0.0.1", port), Provider)):
        for body in conversation(size, calls):
            direct = timed(socket.AF_INET, ("127.0.0.1", port), token, body)
            through = timed(socket.AF_UNIX, gateway, token, body)
            delays.append(tuple(slow - quick for slow, quick in zip(through, direct, strict=True)))
    return delays


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=40)
    calls = parser.parse_args().calls
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    print(f"Added delay in ms: medians of {calls} calls")
    print(f"{'REQUEST':>8} {'FIRST BYTE':>11} {'WHOLE REPLY':>12} {'WHOLE, P90':>11} {'MEAN CPU':>9}")
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as os.environ["FARM_HOME"], ProcessPoolExecutor(1, spawn) as elsewhere:
        for size in (100_000, 1_000_000, 4_000_000):
            with serving(f"http://127.0.0.1:{port}") as served, served.agent() as agent:
                gateway = str(served.site.sockets / "model")
                # The first call loads the prices and records the whole conversation, so it is left out.
                elsewhere.submit(added_delays, port, gateway, agent.token, size, 1).result()
                began = time.process_time()
                delays = elsewhere.submit(added_delays, port, gateway, agent.token, size, calls).result()
                cpu = (time.process_time() - began) * 1000 / calls
            first, whole = zip(*delays, strict=True)
            medians = f"{statistics.median(first):11.1f} {statistics.median(whole):12.1f}"
            print(f"{size / 1e6:5.1f} MB {medians} {statistics.quantiles(whole, n=10)[-1]:11.1f} {cpu:9.1f}")


if __name__ == "__main__":
    main()
