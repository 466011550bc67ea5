"""The sandbox and evaluator images: tagged by a hash of what goes into them, and built on first use."""

import fcntl
import hashlib
import io
import os
import shutil
import subprocess
import tempfile
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal

import docker
import platformdirs
from docker.errors import NotFound

from farm.assets import IMAGES, SANDBOX_CODE, SCAFFOLD, File, Files, as_tar, read_folder
from farm.containers import host
from farm.errors import FarmError

Kind = Literal["sandbox", "evaluator"]
KINDS: tuple[Kind, ...] = ("sandbox", "evaluator")
BASES = ("debian:trixie-slim", "debian:trixie", "farm-base:trixie")
# The scaffold's source reaches a sandbox with checkpoint 0. The image holds only the packages that these name.
INSTALL_INPUTS = (
    *("Makefile", "backend/requirements.txt", "backend/requirements-dev.txt"),
    *("frontend/package.json", "frontend/package-lock.json", "frontend/.npmrc"),
)


@cache
def context() -> Files:
    files = read_folder(IMAGES, "images/") | read_folder(SANDBOX_CODE, "sandbox/")
    files |= {f"scaffold/{name}": File.read(SCAFFOLD / name) for name in INSTALL_INPUTS}
    return {name: File(file.content) for name, file in files.items()}


@cache
def digest() -> str:
    contents = b"".join(
        b"%b %d\n%b" % (name.encode(), len(file.content), file.content) for name, file in context().items()
    )
    return hashlib.sha256(contents).hexdigest()[:16]


def tag(kind: Kind, version: str = "") -> str:
    return f"farm-{kind}:{version or digest()}"


def exists(api: docker.APIClient, name: str) -> bool:
    with suppress(NotFound):
        return bool(api.inspect_image(name))  # type: ignore[no-untyped-call]
    return False


def missing(api: docker.APIClient) -> list[Kind]:
    return [kind for kind in KINDS if not exists(api, tag(kind))]


def ensure(api: docker.APIClient, progress: Callable[[str], None], carried: str = "") -> None:
    """`carried` names images that came with a snapshot, which cannot be built."""
    if carried and not all(exists(api, tag(kind, carried)) for kind in KINDS):
        hint = "Load them again: farm restore FILE --trust-images"
        raise FarmError(f"The run uses a snapshot's images, {carried}, which this engine does not have.", hint)
    if carried or not missing(api):
        return
    with (platformdirs.user_cache_path("farm", ensure_exists=True) / "images.lock").open("ab") as lock:
        progress("Building the images. This takes a few minutes the first time.")
        fcntl.flock(lock, fcntl.LOCK_EX)
        for kind in missing(api):
            build(api, kind, base(api, progress), progress)


def base(api: docker.APIClient, progress: Callable[[str], None]) -> str:
    if local := next((name for name in BASES if exists(api, name)), None):
        return local
    if shutil.which("mmdebstrap"):
        progress("Making a Debian base with mmdebstrap")
        with tempfile.TemporaryDirectory() as folder:
            archive = Path(folder, "base.tar")
            command = ["mmdebstrap", "--variant=minbase", f"--arch={api.version()['Arch']}", "trixie", "-"]
            with archive.open("wb") as output:
                made = subprocess.run(
                    [*command, *host.apt_sources()], stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE
                )
            if made.returncode == 0:
                repository, version = BASES[-1].split(":")
                api.import_image(str(archive), repository=repository, tag=version)
                return BASES[-1]
        progress(f"mmdebstrap failed: {made.stderr.decode(errors='replace').strip()[-300:]}")
    progress(f"Pulling {BASES[0]}")
    api.pull(BASES[0])
    return BASES[0]


def build(api: docker.APIClient, kind: Kind, base_image: str, progress: Callable[[str], None]) -> None:
    proxies = {f"{scheme}_proxy": url for scheme, url in urllib.request.getproxies().items()}
    arguments = {"BASE": base_image, "APT_SOURCES": "\n".join(host.apt_sources()), **host.mirrors(), **proxies}
    archive = io.BytesIO(as_tar({**context(), "ca.pem": File(host.ca_bundle())}))
    log, running = "", ""
    for event in api.build(
        fileobj=archive,
        custom_context=True,
        dockerfile="images/Dockerfile",
        target=kind,
        tag=tag(kind),
        buildargs=arguments,
        network_mode=os.environ.get("FARM_BUILD_NETWORK"),
        forcerm=True,
        rm=True,
        timeout=3600,
        decode=True,
    ):
        if "error" in event:
            hint = "Check that this machine reaches its Debian, Python and npm package sources."
            raise FarmError(f"Building the {kind} image failed:\n{log}\n{event['error'][-300:]}", hint)
        text = event.get("stream", "")
        log = (log + text)[-2000:]
        if text.startswith("Step "):
            running = text.split()[1] if " : RUN " in text else ""
        elif running and "Running in" in text:
            progress(f"Building the {kind} image: step {running}")
