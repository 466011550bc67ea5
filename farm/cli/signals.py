"""Runs work that a signal ends in good order."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any

from farm.runs.queue import STOP_SIGNALS


def until_signalled(work: Coroutine[Any, Any, int | None]) -> int:
    """The work's exit code, or a shell's for the signal. A second signal does not cut the clearing up short."""
    caught: list[int] = []

    async def main() -> int:
        def stop(number: int) -> None:
            caught.append(number)
            if len(caught) == 1:
                task.cancel()

        task = asyncio.create_task(work)
        for number in STOP_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:
                asyncio.get_running_loop().add_signal_handler(number, stop, number)
        try:
            return await task or 0
        except asyncio.CancelledError:
            return 128 + caught[0]

    return asyncio.run(main())
