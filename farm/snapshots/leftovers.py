"""What dead controllers, removed runs and earlier versions leave behind, and whether it can go."""

import asyncio
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import docker
from docker.errors import APIError

from farm.containers import engine, images
from farm.containers.box import Box, as_line, parse, program
from farm.errors import BadInput, FarmError
from farm.runs import home
from farm.runs.local import Local
from farm.runs.run import Run
from farm.snapshots.visit import VISIT_LABEL, visit_lock
from sandbox.protocol import APP, MAX_CHECKPOINT_BYTES, Capture, CaptureRequest

Container = dict[str, Any]
WORK = ("app/", "local/", "db/")  # the conversation is in the recording too
DRAFT_GRACE_S = 60  # a draft is made a moment before it is locked


@dataclass(frozen=True)
class Leftover:
    kind: Literal["container", "image", "folder"]
    name: str
    removed: bool
    reason: str


def collect(dry_run: bool) -> Iterator[Leftover]:
    yield from drafts(dry_run)
    with engine.client() as api:
        gone = set()
        for container in api.containers(all=True, filters={"label": engine.HOME_LABEL}):
            with ExitStack() as held:
                if found := judge(api, container, held):
                    if found.removed and not dry_run:
                        engine.remove(api, container["Id"])
                    gone |= {container["Id"]} if found.removed else set()
                    yield found
        staying = [container for container in api.containers(all=True) if container["Id"] not in gone]
        yield from unused_images(api, staying, dry_run)


def own_runs() -> list[Path]:
    """Without a fleet's, which its hosts look after."""
    folders = (path.parent for path in (home.home() / "runs").glob("[!.]*/run.json"))
    return [folder for folder in folders if not (folder / home.COPY).exists()]


def drafts(dry_run: bool) -> Iterator[Leftover]:
    for path in sorted([*(home.home() / "runs").glob(".*/"), *visit_lock("").glob("*")]):
        with suppress(FileNotFoundError):  # it has just become a run
            is_old = time.time() - path.stat().st_mtime > DRAFT_GRACE_S
            if is_old and path.parent.name == "visits" and not (dry_run or home.is_locked(path)):
                path.unlink()
            elif is_old and path.is_dir() and not path.is_symlink() and not home.is_locked(path / "owner.lock"):
                if not dry_run:
                    shutil.rmtree(path)
                yield Leftover("folder", str(path), True, "It was left half made or half removed.")


def is_gone(folder: Path) -> bool:
    """Another user's home, which cannot be read, is not."""
    try:
        folder.stat()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


def is_linked(api: docker.APIClient, container: Container) -> bool:
    with suppress(APIError):
        execs = api.inspect_container(container["Id"])["ExecIDs"] or []
        return any(api.exec_inspect(id)["Running"] for id in execs)
    return True


def judge(api: docker.APIClient, container: Container, held: ExitStack) -> Leftover | None:
    """None for one that is in use, or another home's. The run's lock goes in `held`, so that it is not resumed now."""
    labels, name = container["Labels"], container["Names"][0].lstrip("/")
    its_home = Path(labels[engine.HOME_LABEL])
    folder = next((folder for folder in own_runs() if folder.name == labels.get(engine.RUN_LABEL)), None)
    if its_home != home.home():
        # On an engine that other machines use, their homes look gone from here.
        if not is_gone(its_home) or not engine.address().startswith("unix:") or is_linked(api, container):
            return None
        if not folder:  # else the home has moved here
            return Leftover("container", name, True, f"Its home {its_home} is gone.")
    if VISIT_LABEL in labels:
        is_alive = home.is_locked(visit_lock(labels[VISIT_LABEL]))
        return None if is_alive else Leftover("container", name, True, "Its `open` or `shell` has died.")
    if not folder:
        return None if is_linked(api, container) else Leftover("container", name, True, "Its run is gone.")
    try:
        held.enter_context(home.take(folder))
    except BadInput:
        return None
    if name.startswith(f"farm-{folder.name}-sandbox-") and (doubt := unsaved_work(container, folder)):
        ways = f"Copy its files with `docker cp {name}:{APP} DIR`; `farm resume` or `farm rm {folder.name}` removes it."
        return Leftover("container", name, False, f"{doubt} {ways}")
    return Leftover("container", name, True, f"The controller of {folder.name} has died, and nothing here is unsaved.")


def unsaved_work(container: Container, folder: Path) -> str:
    """Such work is not made a checkpoint: its tools may have been cut off, and no conversation would fit it."""
    if container["State"] == "created":
        return ""
    if container["State"] != "running":
        return "It is stopped, and may hold unsaved work."
    try:
        run = Run(folder)
        saved = run.objects.listing((latest := run.state.checkpoints[-1]).commit)
        now = asyncio.run(capture(container["Id"], [blob for _, blob in saved.values()]))
    except FarmError:
        return "It could not be examined, and may hold unsaved work."
    changed = [path for path in sorted(saved.keys() | now.files.keys()) if saved.get(path) != now.files.get(path)]
    names = [
        "the database" if path.startswith("db/") else path.partition("/")[2]
        for path in changed
        if path.startswith(WORK)
    ]
    if names := list(dict.fromkeys(names + now.left_out)):
        return f"It holds changes since checkpoint {latest.number}: {', '.join(names[:5])}{', …' * (len(names) > 5)}."
    return ""


async def capture(container: str, known: list[str]) -> Capture:
    box = Box(container, {})
    try:
        request = as_line(CaptureRequest(known, "", "", []))
        output = await box.run(program("checkpoint.capture"), request, MAX_CHECKPOINT_BYTES, 120)
        return parse(Capture, output[: output.find(b"\n") + 1])
    finally:
        box.close()


def unused_images(api: docker.APIClient, containers: list[Container], dry_run: bool) -> Iterator[Leftover]:
    """The two images of a version stay or go together, since a run that has one container may yet need the other."""
    ours = {
        tag: image["Id"]
        for image in api.images()
        for tag in image["RepoTags"] or []
        if tag.partition(":")[0] in {f"farm-{kind}" for kind in images.KINDS}
    }
    in_use = {container["ImageID"] for container in containers}
    wanted = {images.digest(), *(tag.partition(":")[2] for tag, id in ours.items() if id in in_use)}
    for folder in own_runs():
        wanted.add(Local.read(folder).settings.get("sandbox", {}).get("images", ""))
        if home.is_locked(folder / "owner.lock"):
            wanted.add(Run(folder).state.versions.get("images", ""))
    for tag in sorted(tag for tag in ours if tag.partition(":")[2] not in wanted):
        try:
            if not dry_run:
                api.remove_image(tag)
            yield Leftover("image", tag, True, "This version of the farm does not use it, and no run here does.")
        except APIError as error:
            yield Leftover("image", tag, False, f"Docker keeps it: {error.explanation}")
