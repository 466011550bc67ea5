"""Images that travel in a snapshot. Only their layers do: the farm writes their names and configuration itself."""

import gzip
import hashlib
import json
import subprocess
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, cast

from farm.containers import engine, images
from farm.errors import BadInput, FarmError
from farm.snapshots import archive
from farm.snapshots.archive import CHUNK, Images
from farm.snapshots.refusal import refused

GZIP = b"\x1f\x8b"
COMPRESSED = (GZIP, b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", *(bytes([0x50 + n]) + b"\x2a\x4d\x18" for n in range(16)))


def layer_name(digest: str) -> str:
    return f"layers/{digest}.tar"


def version_of(carried: Images) -> str:
    """By content, so that no snapshot can take the name of images that are here already."""
    content = json.dumps(carried.model_dump(), sort_keys=True)
    return f"carried-{hashlib.sha256(content.encode()).hexdigest()[:16]}"


def describe(version: str) -> Images:
    with engine.client() as api:
        if not all(images.exists(api, images.tag(kind, version)) for kind in images.KINDS):
            message = f"This engine does not have the images that the run ran on, {images.tag('sandbox', version)}."
            raise BadInput(message, "Leave out --images.")
        found = {kind: api.inspect_image(images.tag(kind, version)) for kind in images.KINDS}  # type: ignore[no-untyped-call]
    layers = {kind: [id.removeprefix("sha256:") for id in image["RootFS"]["Layers"]] for kind, image in found.items()}
    return Images(architecture=found["sandbox"]["Architecture"], layers=layers)


def add(target: zipfile.ZipFile, version: str, carried: Images, scratch: Path) -> None:
    tags = {images.tag(kind, version): kind for kind in images.KINDS}
    with tempfile.TemporaryFile(dir=scratch) as file:
        if (saving := subprocess.run(["docker", "save", *tags], stdout=file, stderr=subprocess.PIPE)).returncode:
            raise FarmError(f"`docker save` failed: {saving.stderr.decode(errors='replace').strip()[-300:]}")
        file.seek(0)
        with tarfile.open(fileobj=file, mode="r:") as saved:
            paths: dict[str, str] = {}
            for image in json.load(cast(IO[bytes], saved.extractfile("manifest.json"))):
                kind = next(tags[tag] for tag in image["RepoTags"] if tag in tags)
                paths |= zip(carried.layers[kind], image["Layers"], strict=True)
            for digest, path in paths.items():
                layer = cast(IO[bytes], saved.extractfile(path))
                is_compressed = layer.read(2) == GZIP  # as containerd's image store keeps them
                layer.seek(0)
                layer = cast(IO[bytes], gzip.open(layer)) if is_compressed else layer  # noqa: SIM115
                size = layer.seek(0, 2)
                layer.seek(0)
                archive.add(target, layer_name(digest), layer, size)


def as_docker_archive(source: zipfile.ZipFile, carried: Images) -> Iterator[bytes]:
    def entry(name: str, size: int, chunks: Iterator[bytes]) -> Iterator[bytes]:
        (header := tarfile.TarInfo(name)).size = size
        yield header.tobuf()
        yield from chunks
        yield from filter(None, [bytes(-size % tarfile.BLOCKSIZE)])  # an empty chunk would end the request

    def document(name: str, value: object) -> Iterator[bytes]:
        return entry(name, len(content := json.dumps(value).encode()), iter([content]))

    for name in layer_names(carried):
        with source.open(name) as layer:
            yield from entry(name, source.getinfo(name).file_size, iter(partial(layer.read, CHUNK), b""))
    listed = []
    for kind, layers in carried.layers.items():
        rootfs = {"type": "layers", "diff_ids": [f"sha256:{digest}" for digest in layers]}
        config = {"architecture": carried.architecture, "os": "linux", "config": {}, "rootfs": rootfs}
        yield from document(f"{kind}.json", config)
        tags = [images.tag(kind, version_of(carried))]
        listed.append({"Config": f"{kind}.json", "RepoTags": tags, "Layers": list(map(layer_name, layers))})
    yield from document("manifest.json", listed)
    yield bytes(2 * tarfile.BLOCKSIZE)


def layer_names(carried: Images) -> list[str]:
    return sorted({layer_name(digest) for layers in carried.layers.values() for digest in layers})


def load(source: zipfile.ZipFile, carried: Images) -> str:
    """Returns the value for the setting sandbox.images. Docker checks each layer against its digest."""
    version = version_of(carried)
    try:
        for name in layer_names(carried):
            with source.open(name) as layer:
                if layer.read(8).startswith(COMPRESSED):  # Docker would inflate it, to any size
                    raise refused("oversized", f"{name} is compressed, so its size is not known")
        with engine.client() as api:
            if not all(images.exists(api, images.tag(kind, version)) for kind in images.KINDS):
                api.timeout = 3600
                for event in api.load_image(as_docker_archive(source, carried), quiet=True) or ():  # type: ignore[no-untyped-call]
                    if "error" in event:
                        raise FarmError(f"Docker cannot load the snapshot's images: {event['error'][-300:]}")
    except (*archive.UNREADABLE, KeyError) as error:
        raise refused("damaged", f"its images cannot be read: {str(error)[:200]}") from error
    return version
