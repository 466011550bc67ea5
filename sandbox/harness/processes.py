"""Runs an app's own commands, and waits for it to answer."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

from .crowding import slowdown

STEP_LIMIT_S = 900


class StepFailed(Exception):
    def __init__(self, step: str, message: str) -> None:
        super().__init__(message)
        self.step = step


def spawn(command: str, root: Path, log: IO[bytes], environment: dict[str, str]) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        command,
        shell=True,
        cwd=root,
        env={**os.environ, **environment},
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        start_new_session=True,
    )


def kill(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def tail(log: IO[bytes], size: int = 6000) -> str:
    return os.pread(log.fileno(), size, max(0, os.fstat(log.fileno()).st_size - size)).decode(errors="replace")


def run_step(step: str, command: str, root: Path, **environment: str) -> None:
    if not command:
        return
    with tempfile.TemporaryFile() as log:
        process = spawn(command, root, log, environment)
        try:
            problem = f"exited with {code}" if (code := process.wait(STEP_LIMIT_S)) else ""
        except subprocess.TimeoutExpired:
            problem = f"took over {STEP_LIMIT_S} s"
        kill(process)
        if problem:
            raise StepFailed(step, f"`{command}` {problem}:\n{tail(log)}")


def answers(url: str) -> bool:
    parts = urlsplit(url)
    with suppress(OSError, HTTPException), closing(HTTPConnection(parts.netloc, timeout=5)) as connection:
        connection.request("GET", parts.path or "/", headers={"Accept": "*/*"})
        return connection.getresponse().status < 400
    return False


def wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds * slowdown()
    while time.monotonic() < deadline:
        if condition():
            return True
        time.sleep(0.03)
    return False
