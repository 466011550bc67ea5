"""A checkpoint in a sandbox of its own, to look at. Nothing is written to the run, which may be running."""

import os
import secrets
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from farm.containers import engine, images
from farm.containers.box import Box, program
from farm.errors import BadInput, ContainerLost, FarmError
from farm.runs.events import Checkpoint, Event, Notice
from farm.runs.home import home, try_lock
from farm.runs.run import Run
from farm.site import Site, open_site

VISIT_LABEL = "farm.visit"
LOOPBACK = "127.0.0.1"


class AppDown(FarmError):
    """The app is at fault, and not the farm."""

    exit_code = 1


@dataclass(frozen=True)
class Serving:
    port: int = 0
    problem: str = ""


class Visited(Run):
    """What the gateway and the package proxy would journal is only told to the visitor."""

    def __init__(self, folder: Path, tell: Callable[[str], None]) -> None:
        super().__init__(folder)
        self.tell = tell

    def append(self, event: Event) -> None:
        if isinstance(event, Notice):
            self.tell(event.text)


def visit_lock(token: str) -> Path:
    return home() / "visits" / token


@contextmanager
def visit_labels() -> Iterator[dict[str, str]]:
    """No run's label, by which its controller clears up. A lock tells `gc` that the visitor is alive."""
    (path := visit_lock(secrets.token_hex(6))).parent.mkdir(exist_ok=True)
    lock = try_lock(path)
    assert lock
    with lock:
        try:
            yield {engine.HOME_LABEL: str(home()), VISIT_LABEL: path.name}
        finally:
            path.unlink(missing_ok=True)


@asynccontextmanager
async def visit(
    run: Run, checkpoint: Checkpoint, tell: Callable[[str], None], workspace: bool
) -> AsyncIterator[tuple[Site, Box]]:
    """There is no key here: the app's own model calls are answered from the recording, or refused."""
    run, carried = Visited(run.folder, tell), run.settings.sandbox.images
    with engine.client() as api:
        if not images.exists(api, images.tag("sandbox", carried)):
            images.ensure(api, tell, carried)
    if not carried and (recorded := run.state.versions.get("images", images.digest())) != images.digest():
        tell(f"The run ran on the images {recorded[:40]}, and this is {images.digest()}.")
    files = run.objects.read(checkpoint.commit, *[] if workspace else ["app", "local", "db"])
    with visit_labels() as labels:
        async with (
            open_site(run, None, partial(run.notice, "refused"), labels) as site,
            site.sandbox("visit", files, workspace) as box,
        ):
            yield site, box


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise BadInput(
            f"Port {port} cannot be used: {os.strerror(error.errno or 0)}.", "Give another, or leave out --port."
        ) from error


async def serve(
    run: Run, checkpoint: Checkpoint, port: int, tell: Callable[[str], None], ready: Callable[[str], None]
) -> None:
    """Until it is cancelled. `ready` hears the app's address."""
    with listen(port) as held:  # from the start, so that a port that is taken costs no wait
        async with visit(run, checkpoint, tell, workspace=False) as (_, box), box.start(program("serve")) as serving:
            app = await serving.reply(Serving)
            if not 0 < app.port < 1 << 16:
                message = f"The app of checkpoint {checkpoint.number} does not start. {app.problem[-8000:]}"
                raise AppDown(message, f"Look inside: farm shell {run.id}@{checkpoint.number}")
            link, port = await box.link(), held.getsockname()[1]
            held.close()
            async with link.forward_local_port(LOOPBACK, port, "localhost", app.port):
                ready(f"http://{LOOPBACK}:{port}")
                await link.wait_closed()
            raise ContainerLost("The app's container is gone.")
