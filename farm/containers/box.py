"""A running container, as the controller uses it. Whatever comes out of one is capped and validated."""

import asyncio
import io
import json
import re
import shlex
import tarfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict
from typing import Any, TypeVar

import asyncssh
from pydantic import TypeAdapter

from farm.assets import File, Files, as_tar
from farm.containers import link
from farm.errors import ContainerLost, FarmError
from sandbox.protocol import PYTHON

T = TypeVar("T")
MAX_OUTPUT_BYTES = 16 << 20
MAX_DOWNLOAD_BYTES = 256 << 20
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
            return ContainerLost("The link to a container was lost.")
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
    def __init__(self, container: str, environment: dict[str, str]) -> None:
        self.container, self.environment = container, environment
        self._link: asyncssh.SSHClientConnection | None = None
        self._connecting = asyncio.Lock()
        self._closed = False

    async def link(self) -> asyncssh.SSHClientConnection:
        """The agent can end its own user's link, so it is made again when needed."""
        async with self._connecting:
            if self._closed:
                raise ContainerLost("The link to a container was lost.")
            if self._link is None or self._link.is_closed():
                self._link = await link.connect(self.container, "agent")
            return self._link

    def close(self) -> None:
        self._closed = True
        if self._link:
            self._link.abort()

    @asynccontextmanager
    async def start(self, command: str) -> AsyncIterator[Command]:
        try:
            process = await (await self.link()).create_process(command, encoding=None, env=self.environment)
            try:
                yield Command(process, command.removeprefix(f"exec {PYTHON} -I -m "))
            finally:
                process.close()
        except (ConnectionError, asyncssh.Error) as error:
            raise ContainerLost("The link to a container was lost.") from error

    async def run(
        self, command: str, input: bytes = b"", limit: int = MAX_OUTPUT_BYTES, seconds: float = 1200
    ) -> bytes:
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
