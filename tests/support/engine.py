"""A second Docker engine on this machine: empty, offline, and with nothing in common with the first. Needs root."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.cli import wait_until

# Its own network, or `--bridge none` would delete the first engine's bridge. Its own /run, for its own containerd.
APART = ("unshare", "--net", "--mount", "sh", "-c", 'mount -t tmpfs none /run && exec "$@"', "sh")


class SecondEngine:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="engine-", dir="/tmp"))  # a socket's path must be short
        self.address = f"unix://{self.folder}/socket"
        (self.folder / "config").write_text("{}")
        paths = {"data-root": "data", "exec-root": "exec", "pidfile": "pid", "config-file": "config"}
        command = ["dockerd", f"--host={self.address}", "--bridge=none", "--iptables=false", "--ip-forward=false"]
        command += [f"--{option}={self.folder / name}" for option, name in paths.items()]
        with (self.folder / "log").open("w") as log:
            environment = {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
            self.daemon = subprocess.Popen(
                [*APART, *command], env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def wait(self):
        wait_until(lambda: self.daemon.poll() is not None or self.answers())
        assert self.answers(), f"The second engine did not start:\n{(self.folder / 'log').read_text()[-2000:]}"

    def answers(self):
        return subprocess.run(["docker", "--host", self.address, "version"], capture_output=True).returncode == 0

    def docker(self, *arguments, **options):
        done = subprocess.run(["docker", "--host", self.address, *arguments], capture_output=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    def load(self, *tags):
        """Copy these images from the first engine. The sandbox's takes over half a minute."""
        with subprocess.Popen(["docker", "save", *tags], stdout=subprocess.PIPE) as saving:
            self.docker("load", stdin=saving.stdout)

    def use_for(self, farm):
        farm.environment = {name: value for name, value in farm.environment.items() if not name.startswith("DOCKER_")}
        farm.environment["DOCKER_HOST"] = self.address
        return farm

    def close(self):
        if self.answers() and (left := self.docker("ps", "-aq").split()):
            self.docker("rm", "-f", *left)
        self.daemon.terminate()
        self.daemon.wait(120)
        shutil.rmtree(self.folder)


@pytest.fixture(scope="session")
def second_engine():
    engine = SecondEngine()
    try:
        engine.wait()
        yield engine
    finally:
        engine.close()
