"""How this host reaches packages: its mirrors and its certificates, as its own clients report them."""

import os
import re
import shutil
import ssl
import subprocess
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS")


def ask(*command: str) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        # From the root folder, so that no project's own configuration is read.
        return subprocess.run(command, capture_output=True, text=True, timeout=20, check=True, cwd="/").stdout.strip()
    return ""


def without_credentials(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl() if parts.scheme in ("http", "https") else ""


def python_index() -> str:
    given = [os.environ.get(name) for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")]
    if index := next(filter(None, given), None):
        return index
    configured = re.findall(r"\.index-url='(.*)'", ask(shutil.which("pip3") or "pip", "config", "list"))
    return str(configured[-1]) if configured else ""


def npm_registry() -> str:
    given = os.environ.get("npm_config_registry") or os.environ.get("NPM_CONFIG_REGISTRY")  # noqa: SIM112
    return given or ask("npm", "config", "get", "registry")


@cache
def ask_clients() -> tuple[Future[str], Future[str]]:
    """Once, and in the background, since they take most of a second."""
    pool = ThreadPoolExecutor()
    return pool.submit(python_index), pool.submit(npm_registry)


def mirrors() -> dict[str, str]:
    """Variables that point a container's clients where the host's point. Tokens in an address are left behind."""
    python, npm = ask_clients()
    found = {"PIP_INDEX_URL": python.result(), "UV_DEFAULT_INDEX": python.result(), "NPM_CONFIG_REGISTRY": npm.result()}
    return {name: url for name, given in found.items() if (url := without_credentials(given))}


def apt_sources() -> list[str]:
    """Debian trixie, from the mirrors that this host uses for its own Debian release."""
    lines = []
    for label, suite in (("Debian", "trixie"), ("Debian-Security", "trixie-security")):
        found = ask("apt-get", "indextargets", "--format", "$(REPO_URI)", f"Label: {label}").split()
        if not (found and (url := without_credentials(found[0]))):
            return []
        lines.append(f"deb {url} {suite} main")
    return lines


@cache
def ca_bundle() -> bytes:
    """The public authorities, and those that the host's variables add."""
    import certifi

    system = Path(ssl.get_default_verify_paths().openssl_cafile)
    paths = [*filter(None, map(os.environ.get, CA_VARIABLES)), system if system.is_file() else certifi.where()]
    files = dict.fromkeys(Path(path).resolve() for path in paths)
    return b"\n".join(file.read_bytes() for file in files if file.is_file())
