"""The versions of the tools in a sandbox image. Two builds of the same files on different days can differ in these."""

import io
import json
import re
import tarfile
from contextlib import suppress

import docker
import platformdirs
from docker.errors import APIError

from farm.containers import engine, images
from farm.runs.home import home

DEBIAN = {"postgres": r"postgresql-\d+", "node": "nodejs", "python": "python3", "chromium": "chromium-headless-shell"}
MAX_LIST_BYTES = 4 << 20


def versions(api: docker.APIClient, carried: str = "") -> dict[str, str]:
    """Empty if the engine does not have the image."""
    try:
        image: str = api.inspect_image(images.tag("sandbox", carried))["Id"]  # type: ignore[no-untyped-call]
        cached = platformdirs.user_cache_path("farm") / "tools" / image.rpartition(":")[2]
        with suppress(OSError, ValueError):
            return dict(json.loads(cached.read_bytes()))
        found = read_versions(api, image)
    except APIError:
        return {}
    with suppress(OSError):
        cached.parent.mkdir(parents=True, exist_ok=True)
        cached.write_text(json.dumps(found))
    return found


def read_versions(api: docker.APIClient, image: str) -> dict[str, str]:
    """From its lists of packages, so that nothing in the image is run."""
    labels = {engine.HOME_LABEL: str(home())}
    container = api.create_container(image, ["true"], labels=labels, network_disabled=True)["Id"]
    try:
        debian = read_file(api, container, "/var/lib/dpkg/status")
        python = read_file(api, container, "/opt/farm/requirements.txt")
    finally:
        engine.remove(api, container)
    matches = {
        tool: re.search(rf"^Package: {package}\n(?:.+\n)*?Version: ([\w.+~:-]{{1,60}})", debian, re.MULTILINE)
        for tool, package in DEBIAN.items()
    }
    matches["sdk"] = re.search(r"^claude-agent-sdk==([\w.]{1,60})", python, re.MULTILINE)
    return {tool: match[1] for tool, match in matches.items() if match}


def read_file(api: docker.APIClient, container: str, path: str) -> str:
    chunks, status = api.get_archive(container, path)
    if status["size"] > MAX_LIST_BYTES or status["mode"] > 0o777:  # higher bits mark folders and links
        return ""
    with tarfile.open(fileobj=io.BytesIO(b"".join(chunks)), mode="r:") as archive:
        content = archive.extractfile(archive.getmembers()[0])
        return content.read().decode(errors="replace") if content else ""
