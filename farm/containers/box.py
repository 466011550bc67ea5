"""A running container, as the controller uses it. Whatever comes out of one is capped and validated."""

import asyncio
import io
import json
import re
import shlex
import tarfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict
from typing import Any, TypeVar

import asyncssh
from pydantic import TypeAdapter

from farm.assets import File, Files, as_tar
from farm.containers import engine, link
from farm.containers.wire import Wire
from farm.errors import ContainerLost, FarmError
from sandbox.protocol import PYTHON

T = TypeVar("T")
MAX_OUTPUT_BYTES = 16 << 20
MAX_DOWNLOAD_BYTES = 256 << 20
LOST = "The link to a container was lost."
PLAIN_NAME = re.compile(r"\w[\w.-]{0,200}")


def program(module: str, *arguments: str) -> str:
    return shlex.join(["exec", PYTHON, "-I", "-m", f"sandbox.{module}", *arguments])


def as_line(message: Any) -> bytes:
    return json.dumps(asdict(message)).encode() + b"\n"


def parse(kind: type[T], line: bytes) -> T:
    try:
        # Halves of surrogate pairs, which JavaScript can produce, are not text that the journal can hold.
        text = json.dumps(json.loads(line), ensure_ascii=False).encode(errors="replace")
        return TypeAdapter(kind).validate_json(text)
    except (ValueError, RecursionError) as error:
        raise FarmError(f"A container sent a malformed {kind.__name__}: {line[:200]!r}") from error


class Command:
    """A command in progress."""

    def __init__(self, process: asyncssh.SSHClientProcess[bytes], text: str) -> None:
        self.process, self.text = process, text
        self.errors = b""
        self.draining = asyncio.create_task(self._keep_last_errors())

    async def _keep_last_errors(self) -> None:
        try:
            while chunk := await self.process.stderr.read(1 << 16):
                self.errors = (self.errors + chunk)[-2000:]
        except (OSError, asyncssh.Error):
            return

    def send(self, content: bytes, last: bool = False) -> None:
        with suppress(BrokenPipeError):  # it has ended already, and its exit status says how
            self.process.stdin.write(content)
            if last:
                self.process.stdin.write_eof()

    async def read(self, limit: int = MAX_OUTPUT_BYTES, one_line: bool = False) -> bytes:
        output = bytearray()
        while chunk := await self.process.stdout.read(1 << 20):
            output += chunk
            if len(output) > limit:
                raise FarmError(f"`{self.text}` printed more than its limit of {limit >> 20} MB.")
            if one_line and b"\n" in chunk:
                break
        return bytes(output)

    async def failure(self) -> FarmError | None:
        await self.process.wait_closed()
        await self.draining
        if self.process.returncode is None:
            return ContainerLost(LOST)
        if self.process.returncode == 0:
            return None
        # Being killed is what a command sees of its container's removal.
        kind = ContainerLost if self.process.returncode < 0 else FarmError
        return kind(
            f"`{self.text}` ended with {self.process.returncode}: {self.errors.decode(errors='replace').strip()}"
        )

    async def reply(self, kind: type[T]) -> T:
        if line := await self.read(one_line=True):
            return parse(kind, line)
        raise await self.failure() or FarmError(f"`{self.text}` ended without an answer.")


class Box:
    def __init__(self, container: str, environment: dict[str, str], wire: Wire | None = None) -> None:
        self.container, self.environment, self.wire = container, environment, wire
        self.tell_agent: Callable[[str], None] | None = None  # set while an agent works in it
        # Set where unsaved work is at stake: such a container is waited for, and linked again, after an outage.
        self.report_outage: Callable[[str], None] | None = None
        self._link: asyncssh.SSHClientConnection | None = None
        self._connecting = asyncio.Lock()
        self._ended: FarmError | None = None
        self._standing_by: dict[str, asyncssh.SSHClientProcess[bytes]] = {}

    async def link(self) -> asyncssh.SSHClientConnection:
        """The agent can end its own user's link, so it is made again when needed."""
        async with self._connecting:
            if not self._ended and (self._link is None or self._link.is_closed()):
                try:
                    await self._connect()
                except ContainerLost as error:
                    self.close(error)
            if self._ended or not self._link:
                self.close()  # also a link that was being made when the container was given up
                raise self._loss()
            return self._link

    async def _connect(self) -> None:
        try:
            await self._open_links()
        except ContainerLost:
            if not (self.report_outage and await engine.still_runs(self.container, self.report_outage)):
                raise
            await self._open_links()

    async def _open_links(self) -> None:
        async def agents() -> None:
            self._link = await link.connect(self.container, "agent")

        wiring = [self.wire.connect(self.container, self._wire_lost)] if self.wire else []
        for failure in await asyncio.gather(agents(), *wiring, return_exceptions=True):
            if failure:
                self._drop_link()
                raise failure

    def _wire_lost(self) -> None:
        """Without the gateway the container is of no use: ending its other link tells whoever is working in it."""
        if self.report_outage:
            self._drop_link()
        else:
            self.close()

    def _drop_link(self) -> None:
        if self._link:
            self._link.abort()
        self._link = None
        self._standing_by.clear()

    def _loss(self) -> FarmError:
        reason = self._ended or ContainerLost(LOST)
        return type(reason)(str(reason), reason.hint)

    def close(self, reason: FarmError | None = None) -> None:
        """Whatever is running in it, or is tried later, fails for this reason."""
        self._ended = self._ended or reason or ContainerLost(LOST)
        self._drop_link()
        if self.wire:
            self.wire.close()

    async def stand_by(self, command: str) -> None:
        """Start a command that waits for its input, so that its next use does not wait for its imports."""
        with suppress(ConnectionError, asyncssh.Error, FarmError):
            self._standing_by[command] = await self._process(command)

    async def _process(self, command: str) -> asyncssh.SSHClientProcess[bytes]:
        connection, waiting = await self.link(), self._standing_by.pop(command, None)
        if waiting and waiting.returncode is None and not waiting.is_closing():
            return waiting
        return await connection.create_process(command, encoding=None, env=self.environment)

    @asynccontextmanager
    async def start(self, command: str) -> AsyncIterator[Command]:
        try:
            process = await self._process(command)
            try:
                yield Command(process, command.removeprefix(f"exec {PYTHON} -I -m "))
            finally:
                process.close()
        except (ConnectionError, asyncssh.Error) as error:
            raise self._loss() from error
        except ContainerLost as error:
            if self._ended:
                raise self._loss() from error
            raise

    async def run(
        self, command: str, input: bytes = b"", limit: int = MAX_OUTPUT_BYTES, seconds: float = 1200
    ) -> bytes:
        """In a container that is waited for, a command whose link is lost is run once more."""
        used = await self.link()
        try:
            return await self._run(command, input, limit, seconds)
        except ContainerLost:
            if not self.report_outage or await self.link() is used:
                raise
            return await self._run(command, input, limit, seconds)

    async def _run(self, command: str, input: bytes, limit: int, seconds: float) -> bytes:
        try:
            async with asyncio.timeout(seconds), self.start(command) as running:
                running.send(input, last=True)
                output = await running.read(limit)
                if failure := await running.failure():
                    raise failure
                return output
        except TimeoutError as error:
            raise ContainerLost(f"`{command}` took over {seconds:.0f} s in its container.") from error

    async def call(self, module: str, reply: type[T], request: Any = None, seconds: float = 1200) -> T:
        return parse(reply, await self.run(program(module), as_line(request) if request else b"", seconds=seconds))

    async def put(self, folder: str, files: Files, replace: bool = False) -> None:
        quoted = shlex.quote(folder)
        clear = f"find {quoted} -mindepth 1 -delete && " if replace else ""
        await self.run(f"mkdir -p {quoted} && {clear}tar -xm -C {quoted}", as_tar(files))

    async def get(self, folder: str, *patterns: str, take: bool = False) -> Files:
        """The plainly named regular files directly in `folder` that match a pattern. With `take`, they leave it."""
        names = " -o ".join(f"-name {shlex.quote(pattern)}" for pattern in patterns)
        find = f"find . -maxdepth 1 -type f -size -20M \\( {names} \\) -print0"
        pack = "tar -c --null -T -" + " --remove-files" * take
        archive = await self.run(f"mkdir -p {folder} && cd {folder} && {find} | {pack}", limit=MAX_DOWNLOAD_BYTES)
        files = {}
        try:
            with tarfile.open(fileobj=io.BytesIO(archive), mode="r:") as entries:
                for entry in entries:
                    name = entry.name.removeprefix("./")
                    plain = entry.type == tarfile.REGTYPE and not entry.issparse() and PLAIN_NAME.fullmatch(name)
                    if plain and (content := entries.extractfile(entry)):
                        files[name] = File(content.read())
        except tarfile.TarError as error:
            raise FarmError(f"A container sent a malformed archive: {error}") from error
        return files

    async def out_of_memory_kills(self) -> int:
        """Docker's own flag stays false when only a child was killed. The cgroup counts every kill."""
        counters = "/sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control"
        found = re.search(rb"^oom_kill (\d+)", await self.run(f"cat {counters} 2>/dev/null; true"), re.MULTILINE)
        return int(found[1]) if found else 0
