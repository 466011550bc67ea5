"""Ends every process of the agent's user except the link and the services, and waits until they are gone."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path


def strays() -> list[int]:
    parents, commands = {}, {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            status = dict(line.split(":", 1) for line in (folder / "status").read_text(errors="replace").splitlines())
            if int(status["Uid"].split()[0]) == os.getuid() and status["State"].split()[0] != "Z":
                parents[int(folder.name)] = int(status["PPid"])
                commands[int(folder.name)] = (folder / "cmdline").read_bytes()

    def is_service(pid: int) -> bool:
        return pid in parents and (b"-m\0sandbox.services\0" in commands[pid] or is_service(parents[pid]))

    def is_link(pid: int) -> bool:
        return commands[pid].startswith((b"sshd", b"/usr/sbin/sshd"))

    return [pid for pid in parents if pid != os.getpid() and not is_link(pid) and not is_service(pid)]


if __name__ == "__main__":
    while found := strays():
        for stray in found:
            with suppress(ProcessLookupError):
                os.kill(stray, signal.SIGKILL)
        time.sleep(0.01)
