"""Starts a restored checkpoint's servers on its own data, and prints their port or what went wrong."""

import json
import threading
from contextlib import suppress
from pathlib import Path

from sandbox import services
from sandbox.harness.manifest import Manifest, ManifestError
from sandbox.harness.processes import StepFailed, answers, wait_until
from sandbox.install import install, migrate_if_empty
from sandbox.protocol import APP, APP_PORT

DEV_LIMIT_S = 120
BUILD_LIMIT_S = 300  # an app with no development servers is built first
CRASHES = 2


def start() -> int:
    install(manifest := Manifest.read(Path(APP)))
    migrate_if_empty(manifest)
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
