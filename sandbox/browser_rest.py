"""Suspends a busy browser while the model thinks: an animated page would keep a core at work for minutes."""

import os
import select
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress

from playwright.sync_api import Error

from sandbox.harness.app import App

WATCH_S = 3
BUSY = 0.1  # of a core
CATCH_UP_MS = 300  # the development server may have asked for a reload meanwhile


def requests(app: App) -> Iterator[str]:
    """The lines of standard input."""
    assert app.page.context.browser
    devtools = app.page.context.browser.new_browser_cdp_session()

    def cpu_seconds() -> float:
        return float(sum(process["cpuTime"] for process in devtools.send("SystemInfo.getProcessInfo")["processInfo"]))

    def is_asked(seconds: float | None) -> bool:
        return bool(select.select([sys.stdin], [], [], seconds)[0])

    def rest() -> None:
        while not is_asked(WATCH_S):
            before = cpu_seconds()
            if not is_asked(WATCH_S) and cpu_seconds() - before > BUSY * WATCH_S:
                os.killpg(group, signal.SIGSTOP)
                is_asked(None)
                os.killpg(group, signal.SIGCONT)
                app.page.wait_for_timeout(CATCH_UP_MS)
                app.settle()

    group = os.getpgid(devtools.send("SystemInfo.getProcessInfo")["processInfo"][0]["id"])  # all of them share it
    while True:
        with suppress(Error, ProcessLookupError):  # the next call reports a browser that has died
            rest()
        if not (line := sys.stdin.readline()):
            return
        yield line
