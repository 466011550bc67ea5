"""What `doctor` and `rm` do."""

import asyncio
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from farm.cli.progress import say
from farm.containers import engine, images
from farm.errors import FarmError
from farm.gateway.upstream import Upstream
from farm.runs.git import git
from farm.runs.home import home, take
from farm.settings.load import config_file, load
from farm.site import labels

MIN_FREE_BYTES = 1 << 30


class Finding(NamedTuple):
    subject: str
    state: Literal["ok", "note", "fault"]
    text: str


class Remark(FarmError):
    """Something is missing that the farm can do without, or will make itself."""


def remove(folder: Path) -> None:
    with take(folder):
        try:
            with engine.client() as api:
                engine.remove_all(api, labels(folder.name))
        except FarmError as error:
            say(f"{error} Any containers of {folder.name} are left there.")
        # Out of sight first, so that an interruption leaves no half of a run.
        shutil.rmtree(folder.rename(folder.with_name(f".{folder.name}")))


def examine(build: bool) -> Iterator[Finding]:
    def settings() -> str:
        loaded = load([], {})
        source = config_file() if config_file().exists() else f"the defaults (there is no {config_file()})"
        return f"{loaded.recipe} on {loaded.model}, ${loaded.budget:g} a run, from {source}"

    def storage() -> str:
        nearest = next(folder for folder in (home(), *home().parents) if folder.exists())
        if (free := shutil.disk_usage(nearest).free) < MIN_FREE_BYTES or not os.access(nearest, os.W_OK):
            raise FarmError(f"{home()} is full or cannot be written.", "Set FARM_HOME to a folder with room.")
        return f"{home()}, {free >> 30} GB free"

    def docker() -> str:
        with engine.client() as api:
            found, info = engine.describe(api), api.info()
        size = f"{info['NCPU']} cores, {info['MemTotal'] >> 30} GB"
        return f"{found['docker']} ({found['architecture']}, {size}) at {engine.address()}"

    def built() -> str:
        with engine.client() as api:
            if build:
                images.ensure(api, say)
            if images.missing(api):
                raise Remark("Not built yet.", "The first run builds them, or `farm doctor --build`.")
        return ", ".join(map(images.tag, images.KINDS))

    def key() -> str:
        if not (os.environ.get("ANTHROPIC_API_KEY") or os.environ.get("ANTHROPIC_AUTH_TOKEN")):
            raise Remark("None is set.", "`farm build` needs ANTHROPIC_API_KEY; `farm demo` does not.")
        upstream = Upstream.from_environment()
        asyncio.run(upstream.preflight({load([], {}).model}))
        return f"{upstream.url} did not reject {upstream.source}"

    checks: dict[str, Callable[[], str]] = {"git": lambda: git(Path("/"), "version").decode().strip()}
    checks |= {"settings": settings, "storage": storage, "docker": docker, "images": built, "key": key}
    for subject, check in checks.items():
        try:
            yield Finding(subject, "ok", check())
        except FarmError as error:
            yield Finding(subject, "note" if isinstance(error, Remark) else "fault", f"{error} {error.hint}".strip())
