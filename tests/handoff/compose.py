"""Runs a repository's own Compose file, on locally built stand-ins for the public images."""

import os
import secrets
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from farm.assets import ROOT
from farm.containers import host, images

STAND_INS = Path(__file__).with_name("stand-ins.Dockerfile")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
    return done.stdout


def program():
    if subprocess.run(["docker", "compose", "version"], capture_output=True).returncode == 0:
        return ["docker", "compose"]
    if not shutil.which("docker-compose"):
        run("bash", "-c", "source scripts/setup.sh && install_packages docker-compose", cwd=ROOT)
    return ["docker-compose"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


@contextmanager
def serving(repository):
    """Yields the app's address, and a function that runs Compose."""
    project, command = f"farm-test-{secrets.token_hex(4)}", program()
    tools, postgres = f"{project}-tools", f"{project}-postgres"
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("ANTHROPIC_", "COMPOSE_"))}
    environment |= {"DOCKER_BUILDKIT": "0", "COMPOSE_BAKE": "false", "PORT": free_port(), "POSTGRES_PORT": free_port()}
    environment |= {"NODE_IMAGE": tools, "PYTHON_IMAGE": tools, "POSTGRES_IMAGE": postgres}
    values = {"SANDBOX": images.tag("sandbox"), **host.mirrors()}
    build = ["docker", "build", "--force-rm", *(f"--build-arg={name}={value}" for name, value in values.items())]

    def compose(*arguments):
        return run(*command, "--project-name", project, *arguments, cwd=repository, env=environment)

    try:
        for target, tag in (("tools", tools), ("postgres", postgres)):
            run(*build, "--target", target, "--tag", tag, "-", input=STAND_INS.read_text(), env=environment)
        compose("up", "--build", "--detach")
        yield f"http://127.0.0.1:{environment['PORT']}", compose
    finally:
        compose("down", "--volumes", "--rmi", "local", "--timeout", "0")
        subprocess.run(["docker", "rmi", tools, postgres], capture_output=True)
