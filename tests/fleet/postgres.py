"""A fleet's Postgres as `farm fleet init` makes it, and runs that need no container to grow."""

import socket
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from farm.fleet import server
from farm.runs.events import Checkpoint
from tests.support.cli import Farm


@contextmanager
def postgres(folder, address="127.0.0.1"):
    farm = Farm(folder)
    with socket.create_server((address, 0)) as free:
        port = free.getsockname()[1]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FARM_HOME", str(farm.home))
        name = server.name()
    try:
        init = ("fleet", "init", "--address", address, "--listen", address, "--port", port)
        yield SimpleNamespace(url=farm(*init).exited(0).out.strip(), container=name, farm=farm, init=init)
    finally:
        subprocess.run(["docker", "rm", "-f", name], capture_output=True)
        subprocess.run(["docker", "volume", "rm", name], capture_output=True)


def machine(folder, url):
    """A machine with the fleet's address, and neither a key nor an engine."""
    farm = Farm(folder)
    farm.environment |= {"FARM_FLEET_URL": url, "DOCKER_HOST": f"unix://{folder}/no-engine"}
    return farm


def add_checkpoint(run, files, step="build-1"):
    last = run.state.checkpoints[-1]
    commit, tree = run.objects.save_files(files, last.commit)
    run.append(Checkpoint(number=last.number + 1, step=step, commit=commit, tree=tree))
