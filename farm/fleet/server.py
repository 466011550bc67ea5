"""The fleet's Postgres in a container of this machine's engine, from the sandbox image."""

import hashlib
import os
import secrets
import subprocess
from collections.abc import Callable
from urllib.parse import urlsplit

from farm.containers import engine, images
from farm.errors import BadInput, FarmError
from farm.runs.home import home

VOLUME = "/var/lib/postgresql"
DATA = f"{VOLUME}/fleet"
BINARIES = "/usr/lib/postgresql/17/bin"
# Reads the password from stdin, so that it is in no argument and nothing that `docker inspect` shows.
SET_UP = f"""
set -e; umask 077; read -r password
[ -d {DATA} ] || {{
  rm -rf {DATA}.draft
  {BINARIES}/initdb --no-sync --encoding=UTF8 --locale=C.UTF-8 --auth=reject {DATA}.draft; cd {DATA}.draft
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 36500 -subj /CN=farm \
    -keyout server.key -out server.crt
  printf '%s\\n' 'local all postgres peer' 'hostssl farm farm all scram-sha-256' > pg_hba.conf
  printf '%s\\n' "listen_addresses = '*'" 'ssl = on' 'max_connections = 1000' 'default_toast_compression = lz4' \
    >> postgresql.conf
  printf '%s\\n' 'CREATE ROLE farm LOGIN' 'CREATE DATABASE farm OWNER farm' | {BINARIES}/postgres --single -D . postgres
  mv {DATA}.draft {DATA}
}}
echo "ALTER ROLE farm PASSWORD '$password'" | {BINARIES}/postgres --single -D {DATA} postgres
"""
CONFINED = ("--user=postgres", "--cap-drop=ALL", "--security-opt=no-new-privileges")


def name() -> str:
    """Of both the container and its volume."""
    return f"farm-fleet-{hashlib.sha256(bytes(home())).hexdigest()[:8]}"


def docker(*arguments: str, input: str = "") -> None:
    if (done := subprocess.run(["docker", *arguments], input=input, capture_output=True, text=True)).returncode:
        hint = "If the port is taken, choose another with --port."
        raise FarmError(f"Postgres did not start: {done.stderr.strip()[-600:]}", hint)


def start(address: str, listen: str, port: int, progress: Callable[[str], None]) -> str:
    """Returns the fleet's URL. Done again, it keeps the data and the password."""
    saved, image, volume = home() / "fleet-url", images.tag("sandbox"), f"--volume={name()}:{VOLUME}"
    with engine.client() as api:
        if api.containers(filters={"name": f"^/?{name()}$", "status": "running"}):
            if not saved.exists():
                hint = f"For a new password, with the same data: docker rm -f {name()}; farm fleet init"
                raise BadInput(f"{name()} is running, but {saved} is gone.", hint)
            progress(f"{name()} is running already.")
            return saved.read_text()
        images.ensure(api, progress)
        engine.remove(api, name())
    password = (saved.exists() and urlsplit(saved.read_text()).password) or secrets.token_hex(24)
    progress(f"Starting Postgres as the container {name()}, with its data in the volume of that name.")
    docker("run", "--rm", "-i", "--network=none", *CONFINED, volume, image, "sh", "-c", SET_UP, input=f"{password}\n")
    options = ("--restart=unless-stopped", "--stop-signal=SIGINT", "--shm-size=256m", "--log-opt=max-size=10m")
    placed = (f"--name={name()}", f"--publish={bracketed(listen)}:{port}:5432", volume, "--log-driver=json-file")
    docker("run", "--detach", *placed, *options, *CONFINED, image, f"{BINARIES}/postgres", "-D", DATA)
    # With channel binding the server proves that it knows the password, so no certificate has to be handed round.
    url = f"postgresql://farm:{password}@{bracketed(address)}:{port}/farm?sslmode=require&channel_binding=require"
    home().mkdir(parents=True, exist_ok=True)
    with os.fdopen(os.open(saved, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(url)
    return url


def bracketed(address: str) -> str:
    return f"[{address}]" if ":" in address else address
