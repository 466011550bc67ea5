"""Installs an app's packages, unless the ones that came with the image are exactly what its lockfiles ask for."""

import shutil
from pathlib import Path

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


if __name__ == "__main__":
    try:
        install(Manifest.read(Path(APP)))
        send(Startup())
    except (ManifestError, StepFailed) as error:
        send(Startup("install", str(error)))
