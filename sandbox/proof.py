"""Clones a delivered repository and runs the commands of its README, then prints how each went.

Standard input is a line of JSON, then a pack of the repository's last commit.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from sandbox.checkpoint import database
from sandbox.harness.lane import START_LIMIT_S, copy_app
from sandbox.harness.manifest import Manifest, ManifestError
from sandbox.harness.processes import StepFailed, answers, kill, run_step, spawn, tail, wait_until
from sandbox.protocol import APP, APP_PORT, HOME, SCREENSHOTS, receive

CLONE = Path(HOME, "clone")
TWIN = Path(HOME, "twin")


class Prover:
    def __init__(self, commit: str, commands: dict[str, str], suite: str, picture: bool) -> None:
        self.commit, self.commands, self.suite, self.picture = (
            commit,
            {"clone": "git clone", **commands},
            suite,
            picture,
        )
        self.steps: dict[str, dict[str, object]] = {}

    def step(self, name: str, work: Callable[[], None] | None = None) -> bool:
        if name not in self.commands:
            return True
        began, log = time.monotonic(), ""
        try:
            work() if work else run_step(name, self.commands[name], CLONE)
        except (StepFailed, ManifestError) as error:
            log = str(error)
        seconds = round(time.monotonic() - began, 1)
        self.steps[name] = {"name": name, "command": self.commands[name], "ok": not log, "seconds": seconds, "log": log}
        return not log

    def clone(self) -> None:
        origin = Path(tempfile.mkdtemp())
        (origin / "pack").write_bytes(sys.stdin.buffer.read())
        script = f"git init -q --bare && git index-pack --stdin < pack && echo {self.commit} > shallow"
        run_step("clone", f"{script} && git branch main {self.commit} && git clone -q . {CLONE}", origin)
        Manifest.read(CLONE)

    def install(self) -> None:
        try:
            run_step("install", self.commands["install"], CLONE, npm_config_prefer_offline="true")
        except StepFailed:  # the image's cache knows no version that is newer than the image
            run_step("install", self.commands["install"], CLONE)

    def start(self) -> None:
        url = f"http://localhost:{APP_PORT}"
        health = url + Manifest.read(CLONE).health
        with tempfile.TemporaryFile() as log:
            server = spawn(self.commands["start"], CLONE, log, {"PORT": str(APP_PORT)})
            try:
                wait_until(lambda: server.poll() is not None or answers(health), START_LIMIT_S)
                if not answers(health):
                    raise StepFailed("start", f"With no API key set, nothing answers at {health}:\n{tail(log)}")
                if self.picture:
                    photograph(url)
            finally:
                kill(server)

    def e2e(self) -> None:
        run_step("e2e", self.commands["e2e"], TWIN)

    def prove(self) -> None:
        if not (self.step("clone", self.clone) and self.step("install", self.install)):
            return
        database.stamp()
        if (
            "e2e" in self.commands
        ):  # it builds too, so in a copy, where it and the other steps cannot disturb each other
            copy_app(CLONE, TWIN)
            shutil.copytree(CLONE / self.suite, TWIN / self.suite, symlinks=True, dirs_exist_ok=True)
        with ThreadPoolExecutor() as pool:
            checking = pool.submit(self.step, "e2e", self.e2e)
            if not (self.step("build") and self.step("migrate") and self.step("start", self.start)):
                return
            os.nice(5)  # for this thread's commands alone: lint can wait for a core, and a browser check cannot
            tested = self.step("test")
        # By the README nothing runs beside these two, so only a failure on its own counts.
        if "e2e" in self.commands and (tested or self.step("test")) and not checking.result():
            self.step("e2e", self.e2e)


def photograph(url: str) -> None:
    from playwright.sync_api import Error, sync_playwright

    from sandbox.harness.app import CONTEXT_OPTIONS, launch_options

    with suppress(Error), sync_playwright() as playwright:
        page = playwright.chromium.launch(**launch_options()).new_page(**CONTEXT_OPTIONS)
        page.goto(url)
        page.wait_for_timeout(800)  # its first data, and entrance animations
        page.screenshot(path=Path(SCREENSHOTS, "first-page.png"))


if __name__ == "__main__":
    # A developer has neither the scaffold's packages nor, at first, a key.
    os.environ["PATH"] = ":".join(path for path in os.environ["PATH"].split(":") if not path.startswith(APP))
    for variable in [name for name in os.environ if name.startswith("ANTHROPIC_")]:
        del os.environ[variable]
    os.environ["UV_LINK_MODE"] = "copy"  # a link to a file of the image would copy it too, and wait for the disk
    (prover := Prover(**receive())).prove()
    print(json.dumps([prover.steps[name] for name in prover.commands if name in prover.steps]))
