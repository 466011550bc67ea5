"""Starts a restored checkpoint's servers on its own data, and prints their port or what went wrong."""

import json
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

from sandbox import services
from sandbox.checkpoint.database import PSQL
from sandbox.harness.manifest import Manifest, ManifestError
from sandbox.harness.processes import StepFailed, answers, run_step, wait_until
from sandbox.install import install
from sandbox.protocol import APP, APP_PORT, DATABASE_URL

DEV_LIMIT_S = 120
BUILD_LIMIT_S = 300  # an app with no development servers is built first
CRASHES = 2


def has_tables() -> bool:
    query = "select exists (select from pg_stat_user_tables)"
    return subprocess.run([*PSQL, DATABASE_URL, "--command", query], capture_output=True).stdout.strip() == b"t"


def start() -> int:
    manifest = Manifest.read(root := Path(APP))
    install(manifest)
    if manifest.migrate and not has_tables():  # a database that was in use stays as it was
        run_step("migrate", manifest.migrate, root)
    wanted = services.app_services()
    threading.Thread(target=services.supervise, args=(lambda: wanted,)).start()
    backend = services.DevBackend(wait=0)
    health = backend.url + manifest.health
    starts: set[str] = set()

    def keeps_crashing() -> bool:
        with suppress(FileNotFoundError):
            starts.update((services.STATE / f"{name}.pid").read_text() for name in wanted)
        return len(starts - {""}) >= len(wanted) + CRASHES

    wait_until(lambda: answers(health) or keeps_crashing(), DEV_LIMIT_S if manifest.dev else BUILD_LIMIT_S)
    if not answers(health):
        raise StepFailed("start", f"Nothing answers at {health}.\n{backend.log()}")
    return manifest.dev_port or APP_PORT


if __name__ == "__main__":
    try:
        print(json.dumps({"port": start()}), flush=True)
    except (ManifestError, StepFailed) as error:
        print(json.dumps({"problem": str(error)[-8000:]}), flush=True)
