"""The `farm` command as a user's script would call it, with a home of its own."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from farm.runs.run import Run
from tests.support.model import KEY


@dataclass
class Finished:
    code: int
    out: str
    err: str

    def exited(self, code):
        assert self.code == code, f"exit {self.code}, not {code}\n{self.err[-6000:]}"
        return self

    @cached_property
    def json(self):
        return json.loads(self.out)

    @property
    def run(self):
        return Run(Path(self.json["folder"]))

    @property
    def statuses(self):
        return {criterion["id"]: criterion["status"] for criterion in self.json["criteria"]}

    @property
    def phases(self):
        return [phase["name"] for phase in self.json["phases"]]

    def files(self, checkpoint=-1, part="app"):
        run = self.run
        found = run.objects.read(run.state.checkpoints[checkpoint].commit, part)
        return {path.removeprefix(f"{part}/"): file.content for path, file in found.items()}


class Farm:
    def __init__(self, folder, model=None):
        self.folder, self.home = folder, folder / "home"
        folder.mkdir(exist_ok=True)
        (config := folder / "config.toml").touch()
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("ANTHROPIC_", "FARM_"))
        }
        self.environment |= {"FARM_HOME": str(self.home), "FARM_CONFIG": str(config)}
        self.environment["FARM_PROOF"] = "false"  # it is slow, and has tests of its own
        # Never the real API, even in a test that sets no key.
        self.environment["ANTHROPIC_BASE_URL"] = model.url if model else "http://127.0.0.1:9"
        if model:
            self.environment["ANTHROPIC_API_KEY"] = KEY
        self.command = [sys.executable, "-m", "farm"]
        self.started = []

    def start(self, *arguments, **options):
        """Output goes to files, so that a process in the background never blocks on a pipe."""
        stem = self.folder / f"output-{len(self.started)}"
        with stem.with_suffix(".out").open("w") as out, stem.with_suffix(".err").open("w") as err:
            options = {"stdin": subprocess.DEVNULL, "cwd": self.folder, "env": self.environment, **options}
            process = subprocess.Popen([*self.command, *map(str, arguments)], stdout=out, stderr=err, **options)
        process.stem = stem
        self.started.append(process)
        return process

    def finish(self, process, timeout=400):
        code = process.wait(timeout)
        return Finished(
            code, process.stem.with_suffix(".out").read_text(), process.stem.with_suffix(".err").read_text()
        )

    def __call__(self, *arguments, **options):
        return self.finish(self.start(*arguments, **options))

    def build(self, *arguments, prompt="A notes app"):
        return self("build", prompt, "--json", *arguments)

    def solo(self, *arguments, **options):
        return self.build("--recipe", "solo", *arguments, **options)

    def containers(self):
        return docker("ps", "-aq", "--filter", f"label=farm.home={self.home}").split()

    def clean_up(self, containers):
        for process in self.started:
            process.kill()
            process.wait()
        if containers and (left := self.containers()):
            subprocess.run(["docker", "rm", "-f", *left], capture_output=True)


def docker(*arguments):
    return subprocess.run(["docker", *arguments], capture_output=True, text=True, check=True).stdout


def git(repository, *arguments):
    return subprocess.run(["git", "-C", repository, *arguments], capture_output=True, text=True, check=True).stdout


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.05)
    return value
