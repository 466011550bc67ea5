"""A lane is one running copy of the app, with a port, a folder and a database that no other check uses."""

import os
import shutil
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from . import data
from .manifest import Manifest
from .processes import StepFailed, answers, kill, run_step, spawn, tail, wait_until

SHARED = {"node_modules", ".venv", "venv"}
UNNEEDED = {".git", "__pycache__", "e2e", "test-results"}
START_LIMIT_S = 60


def prepare(root: Path, manifest: Manifest, database_url: str) -> None:
    """Build the app, and migrate the empty database that every lane copies."""
    steps = {"build": manifest.build, "migrate": manifest.migrate}
    are_independent = list(steps.values()) == ["make build", "make migrate"]  # the scaffold's two halves
    with ThreadPoolExecutor(1 + are_independent) as pool:
        list(pool.map(lambda step: run_step(step, steps[step], root, DATABASE_URL=database_url), steps))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def copy_app(source: Path, target: Path) -> None:
    def link_or_skip(folder: str, names: list[str]) -> set[str]:
        copy = target / Path(folder).relative_to(source)
        copy.mkdir(parents=True, exist_ok=True)
        for name in SHARED.intersection(names):
            (copy / name).symlink_to(Path(folder, name))
        return SHARED | UNNEEDED

    shutil.copytree(source, target, symlinks=True, ignore=link_or_skip, dirs_exist_ok=True)


def file_stamps(root: Path) -> dict[str, int]:
    stamps = {}
    for folder, folders, files in os.walk(root):
        folders[:] = set(folders) - UNNEEDED
        for path in (Path(folder, name) for name in files if not name.endswith(".log")):
            with suppress(FileNotFoundError):
                stamps[str(path)] = path.lstat().st_mtime_ns
    return stamps


class Lane:
    def __init__(self, root: Path, manifest: Manifest, template_url: str, number: int, port: int = 0) -> None:
        self.root, self.manifest, self.port = root, manifest, port or free_port()
        self.template = data.name_of(template_url)
        self.url = f"http://localhost:{self.port}"
        self.database_url = data.sibling(template_url, f"{self.template}_lane{number}")
        self.folder = Path(tempfile.mkdtemp(prefix="lane-"))
        self.output = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self.process: subprocess.Popen[bytes] | None = None
        self.rows: data.StartingRows | None = None
        self.files: dict[str, int] = {}

    def reset(self, new_backend: bool = False) -> None:
        """Put the data back as it was at the start, also where the app keeps some of it in files."""
        self.output.truncate(0)
        alive = self.process and self.process.poll() is None
        if alive and not new_backend and file_stamps(self.folder) == self.files and self.rows and self.rows.put_back():
            return
        self.stop()
        if self.rows:
            self.rows.connection.close()
        shutil.rmtree(self.folder, ignore_errors=True)
        copy_app(self.root, self.folder)
        data.recreate(self.database_url, self.template)
        self.start()
        self.rows, self.files = data.StartingRows(self.database_url), file_stamps(self.folder)

    def restart(self) -> None:
        self.stop()
        self.start()

    def start(self) -> None:
        environment = {"PORT": str(self.port), "DATABASE_URL": self.database_url, "PYTHONUNBUFFERED": "1"}
        process = self.process = spawn(self.manifest.start, self.folder, self.output, environment)
        health = self.url + self.manifest.health
        if (
            not wait_until(lambda: process.poll() is not None or answers(health), START_LIMIT_S)
            or process.poll() is not None
        ):
            self.stop()
            raise StepFailed("start", f"`{self.manifest.start}` did not come to answer at {health}:\n{self.log()}")

    def stop(self) -> None:
        if self.process:
            kill(self.process)
            wait_until(lambda: not answers(self.url + self.manifest.health), 5)
        self.process = None

    def log(self) -> str:
        return tail(self.output)

    def close(self) -> None:
        self.stop()
        self.output.close()
        data.drop(self.database_url)
        shutil.rmtree(self.folder, ignore_errors=True)
