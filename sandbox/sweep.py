"""Ends every process of the agent's user except the farm's own, and waits until they are gone.

With `commands`, the agent itself and its browser are spared too.
"""

import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path


def strays(only_commands: bool) -> list[int]:
    parents, commands = {}, {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            status = dict(line.split(":", 1) for line in (folder / "status").read_text(errors="replace").splitlines())
            if int(status["Uid"].split()[0]) == os.getuid() and status["State"].split()[0] != "Z":
                commands[int(folder.name)] = (folder / "cmdline").read_bytes()  # first: it may have ended just now
                parents[int(folder.name)] = int(status["PPid"])

    def runs(pid: int, module: str) -> bool:
        return f"-m\0sandbox.{module}\0".encode() in commands.get(pid, b"")

    def is_under(pid: int, module: str) -> bool:
        while pid in parents and not runs(pid, module):
            pid = parents[pid]
        return pid in parents

    def is_spared(pid: int) -> bool:
        if only_commands and (runs(pid, "agent") or runs(parents[pid], "agent") or is_under(pid, "browser")):
            return True
        is_link = commands[pid].startswith((b"sshd", b"/usr/sbin/sshd"))
        return is_link or is_under(pid, "services") or is_under(pid, "checkpoint.capture")

    return [pid for pid in parents if pid != os.getpid() and not is_spared(pid)]


if __name__ == "__main__":
    while found := strays(sys.argv[1:] == ["commands"]):
        for stray in found:
            with suppress(ProcessLookupError):
                os.kill(stray, signal.SIGKILL)
        time.sleep(0.01)
