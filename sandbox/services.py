"""Keeps Postgres or the app's development servers running. The controller keeps this program running."""

import fcntl
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

from sandbox.harness.manifest import Manifest, ManifestError
from sandbox.harness.processes import answers, wait_until
from sandbox.protocol import APP, APP_PORT, DATABASE_URL, HOME

STATE = Path(HOME, "services")
MAX_LOG_BYTES = 1 << 20
FOLLOW_S = 0.2
# Checkpoints are the durable copy, so the server need not be.
POSTGRES = (
    f"exec postgres -D {HOME}/postgres -h 127.0.0.1 -k /tmp -c fsync=off -c synchronous_commit=off "
    "-c full_page_writes=off -c jit=off -c shared_buffers=32MB -c max_connections=200"
)


def app_services() -> dict[str, str]:
    manifest = Manifest.read(Path(APP))
    return manifest.dev or {
        "server": f"({manifest.build or 'true'}) && PORT={APP_PORT} && export PORT && {manifest.start}"
    }


def stop(name: str) -> None:
    with suppress(OSError, ValueError):
        os.killpg(int((STATE / f"{name}.pid").read_text()), signal.SIGKILL)


def copy_to_log(output: IO[bytes], name: str) -> None:
    with output, (STATE / f"{name}.log").open("ab", buffering=0) as log:
        while chunk := os.read(output.fileno(), 1 << 16):
            if os.fstat(log.fileno()).st_size > MAX_LOG_BYTES:
                log.truncate(0)
            log.write(chunk)


def keep_running(name: str, commands: dict[str, str]) -> None:
    """Until `commands` no longer names it."""
    while command := commands.get(name):
        stop(name)
        began = time.monotonic()
        STATE.mkdir(exist_ok=True)
        process = subprocess.Popen(
            command, shell=True, cwd=APP, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True
        )
        (STATE / f"{name}.pid").write_text(f"{process.pid}\n")
        threading.Thread(target=copy_to_log, args=(process.stdout, name), daemon=True).start()
        crashed = process.wait() != -signal.SIGKILL and time.monotonic() - began < 5
        time.sleep(1 if crashed else 0.05)


def supervise(wanted: Callable[[], dict[str, str]]) -> None:
    """The agent can rewrite farm.toml, so the services follow it."""
    commands: dict[str, str] = {}
    threads: dict[str, threading.Thread] = {}
    while True:
        with suppress(ManifestError):
            commands |= (now := wanted())
            for name in commands.keys() - now.keys():
                del commands[name]
                stop(name)
        for name in commands:
            if name not in threads or not threads[name].is_alive():
                threads[name] = threading.Thread(target=keep_running, args=(name, commands))
                threads[name].start()
        time.sleep(FOLLOW_S)


def be_the_only_one(which: str) -> None:
    """A supervisor outlives its link, and two would end each other's services. The spare one waits a while."""
    signal.alarm(60)
    fcntl.flock(os.open(f"/tmp/.{which}-supervisor", os.O_CREAT | os.O_WRONLY), fcntl.LOCK_EX)
    signal.alarm(0)


class DevBackend:
    """The generator's own running copy of the app."""

    database_url = DATABASE_URL

    def __init__(self, wait: float = 10) -> None:
        self.manifest = Manifest.read(Path(APP))
        self.url = f"http://localhost:{self.manifest.dev_port or APP_PORT}"
        self.wait(wait)

    def wait(self, seconds: float) -> bool:
        return wait_until(lambda: answers(self.url + self.manifest.health), seconds)

    def restart(self) -> None:
        time.sleep(FOLLOW_S)  # the supervisor may not have seen a new command yet
        for name in app_services():
            stop(name)
            (STATE / f"{name}.log").write_bytes(b"")
        time.sleep(0.1)
        if not self.wait(30):
            raise RuntimeError(f"The app does not answer at {self.url}{self.manifest.health}.\n{self.log()}")

    def log(self, lines: int = 40) -> str:
        logs = {path.stem: path.read_text(errors="replace") for path in sorted(STATE.glob("*.log"))}
        wanted = [name for name in logs if name != "postgres"]
        return "\n".join(f"== {name}\n" + "\n".join(logs[name].splitlines()[-lines:]) for name in wanted)


if __name__ == "__main__":
    be_the_only_one(sys.argv[1])
    supervise((lambda: {"postgres": POSTGRES}) if sys.argv[1] == "postgres" else app_services)
