"""What `fleet add` and `fleet remove` do on a host. All that they write is in ~/.farm-fleet, besides images."""

import os
import shlex
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from farm.assets import as_tar
from farm.containers import images
from farm.errors import FarmError
from farm.fleet import hosts, package
from farm.fleet.database import Database
from farm.fleet.remote import Remote

FOLDER = '"$HOME/.farm-fleet"'
ENTER = f"mkdir -p {FOLDER}; chmod 700 {FOLDER}; cd {FOLDER}\n"
START_PATIENCE_S = 120
FIND_PYTHON = """
for python in python3 python3.14 python3.13 python3.12 python3.11 ""; do
  "$python" -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' 2> /dev/null && break
done
"""
EXAMINE = f"""{FIND_PYTHON}
[ -n "$python" ] || {{ echo "It needs Python 3.11 or newer, with venv (Debian: python3-venv)."; exit 1; }}
for tool in git docker tar flock setsid; do
  command -v $tool > /dev/null || {{ echo "It needs $tool."; exit 1; }}
done
docker version --format '{{{{.Server.Arch}}}}' || {{ echo "It needs a Docker engine that this user may use."; exit 1; }}
"""
# A service starts with none of a login's variables, so those that say how the host reaches things are kept.
KEEP_LOGIN = """
export -p | grep -iE '^export (PATH|DOCKER_[A-Z_]*|[A-Z]*_PROXY|SSL_CERT_FILE|PIP_INDEX_URL|NPM_CONFIG_REGISTRY)='
"""


@dataclass(frozen=True)
class Order:
    """What each host is to get."""

    variables: dict[str, str]  # the fleet's address and the key
    slots: int | None
    architecture: str  # of the images here


def add(remote: Remote, order: Order, database: Database, progress: Callable[[str], None]) -> None:
    def say(text: str) -> None:
        progress(f"{remote.name}: {text}")

    architecture = remote.run(EXAMINE, doing="the check").split()[-1]
    with ThreadPoolExecutor(1) as beside:
        shipping = beside.submit(ship_images, remote, architecture == order.architecture, say)
        venv, code = install_packages(remote, say), install_code(remote, say)
        shipping.result()
    # The new version proves itself before the old one is stopped.
    draft = launcher(remote.name, order, venv, code)
    try:
        remote.run(f"{ENTER}{{ {KEEP_LOGIN} cat; }} > worker.draft; sh worker.draft --check", draft, "the trial start")
    except FarmError:
        remote.run(f"{ENTER}rm -f worker.draft")
        raise
    is_current = "cmp -s worker worker.draft && sh host.sh is_running && rm worker.draft && echo current || true"
    if remote.run(ENTER + is_current) != "current":
        say("starting the worker")
        remote.run(f"{ENTER}[ ! -f host.sh ] || sh host.sh stop", doing="stopping the worker")
        database.run("UPDATE farm_hosts SET seen = NULL WHERE name = %s", remote.name)
        tidy = f'for old in code-* venv-*; do case $old in {code} | {venv}) ;; *) rm -rf "$old" ;; esac; done'
        script = f"{ENTER}mv worker.draft worker; cp {code}/farm/fleet/host.sh .; {tidy}; sh host.sh start"
        if remark := remote.run(script, doing="starting the worker"):
            say(remark)
    database.run("UPDATE farm_hosts SET draining = false WHERE name = %s", remote.name)
    deadline = time.monotonic() + START_PATIENCE_S
    while not ((host := hosts.named(database, remote.name)) and host["health"] == "ready"):
        if time.monotonic() > deadline:
            log = remote.run(f"{ENTER}tail -n 15 worker.log")
            raise FarmError(f"{remote.name}: the worker is not ready. {host['fault'] if host else ''}\n{log}")
        time.sleep(0.3)
    say(f"ready, with {host['slots']} slots")


def ship_images(remote: Remote, fit: bool, say: Callable[[str], None]) -> None:
    tags = " ".join(map(images.tag, images.KINDS))
    script = f"for tag in {tags}; do docker image inspect $tag > /dev/null 2>&1 || echo $tag; done"
    if (missing := remote.run(script).split()) and fit:
        say("shipping the images")
        remote.pipe(["docker", "save", *(tag for tag in tags.split() if tag in missing)], "docker load --quiet")
    elif missing:
        say("it has another architecture, so it will build its own images")


def install_packages(remote: Remote, say: Callable[[str], None]) -> str:
    venv = f"venv-{package.digest(wanted := package.requirements())}"
    if not remote.run(f"{ENTER}[ ! -f {venv}/requirements.txt ] || echo there"):
        say("installing the Python packages")
        script = f"""{ENTER}cat > requirements.draft{FIND_PYTHON}"$python" -m venv --clear {venv}
            {venv}/bin/python -m pip install --quiet --no-compile -r requirements.draft
            mv requirements.draft {venv}/requirements.txt"""
        remote.run(script, wanted, "pip")
    return venv


def install_code(remote: Remote, say: Callable[[str], None]) -> str:
    code = f"code-{package.version()}"
    if not remote.run(f"{ENTER}[ ! -d {code} ] || echo there"):
        say(f"installing farm {package.version()}")
        script = f"{ENTER}rm -rf code.draft; mkdir code.draft; tar -xf - -C code.draft; mv code.draft {code}"
        remote.run(script, as_tar(package.files()), "unpacking the farm")
    return code


def launcher(name: str, order: Order, venv: str, code: str) -> bytes:
    """The script that starts the worker, and the one place on a host that holds the key."""
    lines = [f"export {variable}={shlex.quote(value)}" for variable, value in order.variables.items()]
    lines += [f"export FARM_HOME={FOLDER}/home PYTHONPATH={FOLDER}/{code}"]
    options = shlex.join([f"--name={name}", *([f"--slots={order.slots}"] if order.slots else [])])
    return os.fsencode("\n".join([*lines, f'exec {FOLDER}/{venv}/bin/python -P -m farm fleet worker {options} "$@"\n']))


def remove(remote: Remote) -> None:
    script = f"""{ENTER}[ ! -f host.sh ] || sh host.sh stop
        rm -f worker worker.draft
        for job in "$PWD"/home/work/[0-9]*; do
          for container in $(docker ps -aq --filter "label=farm.home=$job"); do docker rm -f "$container"; done
        done
        cd; rm -rf {FOLDER}"""
    remote.run(script, doing="the removal")
