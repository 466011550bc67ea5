"""A terminal, or one command, in a checkpoint's sandbox."""

import asyncio
import os
import shlex
import signal
import termios
import threading
import tty
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import AsyncExitStack, contextmanager, suppress

import asyncssh

from farm.errors import ContainerLost
from farm.runs.events import Checkpoint
from farm.runs.run import Run
from farm.snapshots.visit import visit
from sandbox.protocol import APP, Startup

Process = asyncssh.SSHClientProcess[bytes]
STDIN, STDOUT, STDERR = 0, 1, 2
SIGNALLED = 128


async def shell(run: Run, checkpoint: Checkpoint, command: list[str], tell: Callable[[str], None]) -> int:
    """Returns the command's exit code."""
    on_terminal = os.isatty(STDIN) and os.isatty(STDOUT)
    line = f"cd {APP} && exec {shlex.join(command or ['bash'])}"
    async with visit(run, checkpoint, tell, workspace=True) as (site, box), AsyncExitStack() as stack:
        if (installed := await box.call("install", Startup)).failed_step:
            tell(f"The app's packages did not install: {installed.log[-500:]}")
        if on_terminal and not command:
            await stack.enter_async_context(site.services(box, "app"))
            tell(f"Checkpoint {checkpoint.number} of {run.id}. What you change here is thrown away.")
        link = await box.link()
        try:
            if on_terminal:
                coloured = {name: value for name, value in box.environment.items() if name != "NO_COLOR"}
                size = tuple(os.get_terminal_size(STDOUT))
                # The image knows few kinds of terminal, and nearly all others understand this one.
                process = await link.create_process(
                    line, encoding=None, env=coloured, term_type="xterm-256color", term_size=size
                )
                stack.enter_context(raw_terminal(process))
            else:
                process = await link.create_process(line, encoding=None, env=box.environment)
            threading.Thread(target=feed, args=(process, asyncio.get_running_loop()), daemon=True).start()
            await asyncio.gather(pour(process.stdout, STDOUT), pour(process.stderr, STDERR))
            await process.wait_closed()
        except BrokenPipeError:  # whoever read the output has left
            return SIGNALLED + signal.SIGPIPE
        except (OSError, asyncssh.Error) as error:
            raise ContainerLost("The link to the container was lost.") from error
        if process.returncode is None:
            raise ContainerLost("The link to the container was lost.")
        return process.returncode if process.returncode >= 0 else SIGNALLED - process.returncode


@contextmanager
def raw_terminal(process: Process) -> Iterator[None]:
    def resize() -> None:
        with suppress(OSError):
            process.change_terminal_size(*os.get_terminal_size(STDOUT))

    loop, before = asyncio.get_running_loop(), termios.tcgetattr(STDIN)
    loop.add_signal_handler(signal.SIGWINCH, resize)
    tty.setraw(STDIN, termios.TCSANOW)
    try:
        yield
    finally:
        loop.remove_signal_handler(signal.SIGWINCH)
        with suppress(termios.error):  # the terminal may be gone
            termios.tcsetattr(STDIN, termios.TCSADRAIN, before)


def feed(process: Process, loop: asyncio.AbstractEventLoop) -> None:
    """In a thread, since the event loop cannot wait on a file, and would leave a shared terminal non-blocking."""

    async def send(chunk: bytes) -> None:
        if chunk:
            process.stdin.write(chunk)
            await process.stdin.drain()
        else:
            process.stdin.write_eof()

    chunk = b"start"
    with suppress(OSError, asyncssh.Error, RuntimeError, CancelledError):  # the command need not read it all
        while chunk:
            try:
                chunk = os.read(STDIN, 1 << 16)
            except OSError:
                chunk = b""
            if loop.is_closed():
                return
            asyncio.run_coroutine_threadsafe(send(chunk), loop).result()


async def pour(source: asyncssh.SSHReader[bytes], target: int) -> None:
    while chunk := await source.read(1 << 16):
        while chunk:
            chunk = chunk[await asyncio.to_thread(os.write, target, chunk) :]
