"""Installs an app's packages, unless the ones that came with the image are exactly what its lockfiles ask for."""

import shutil
import sys
from pathlib import Path

from sandbox.checkpoint import database
from sandbox.harness.manifest import Manifest, ManifestError
from sandbox.harness.processes import StepFailed, run_step
from sandbox.protocol import APP, HOME, Startup, send

PREINSTALLED = Path(HOME, "preinstalled")
FRONTEND_ALONE = "npm ci --prefix frontend --include=dev"


def install(manifest: Manifest) -> None:
    root = Path(APP)
    sources = [path.relative_to(PREINSTALLED) for path in PREINSTALLED.rglob("*") if path.is_file()]
    if manifest.install == FRONTEND_ALONE:
        sources = [name for name in sources if name.parts[0] == "frontend"]
    on_scaffold = manifest.install in ("make install", FRONTEND_ALONE)
    differing = {
        name
        for name in sources
        if not (root / name).is_file() or (root / name).read_bytes() != (PREINSTALLED / name).read_bytes()
    }
    # An app that does not use the scaffold's lockfiles must not find the scaffold's packages.
    for lockfile, packages in (("frontend/package-lock.json", "node_modules"), ("backend/requirements.txt", ".venv")):
        if not (root / lockfile).exists() or not on_scaffold:
            shutil.rmtree((root / lockfile).with_name(packages), ignore_errors=True)
    if differing or not on_scaffold:
        run_step("install", manifest.install, root)


def migrate_if_empty(manifest: Manifest) -> None:
    """A database that was in use stays as it was."""
    if manifest.migrate and not database.has_tables():
        run_step("migrate", manifest.migrate, Path(APP))


if __name__ == "__main__":
    try:
        install(manifest := Manifest.read(Path(APP)))
        if sys.argv[1:] == ["migrate"]:
            migrate_if_empty(manifest)
        send(Startup())
    except (ManifestError, StepFailed) as error:
        send(Startup(getattr(error, "step", "install"), str(error)))
