"""The files that ship beside the controller: in a wheel under the package, in a checkout next to it."""

import os
from pathlib import Path
from typing import NamedTuple

from sandbox import protocol

PACKAGE = Path(__file__).parent
ROOT = PACKAGE if (PACKAGE / "images").is_dir() else PACKAGE.parent
IMAGES = ROOT / "images"
SCAFFOLD = ROOT / "templates" / "app"
FRONTEND_ALONE = ROOT / "templates" / "frontend"  # what differs from the scaffold
SANDBOX_CODE = Path(protocol.__file__).parent
DEMOS = PACKAGE / "demos"


class File(NamedTuple):
    content: bytes
    mode: str = "100644"  # as git writes it

    @classmethod
    def read(cls, path: Path) -> "File":
        if path.is_symlink():
            return cls(os.fsencode(path.readlink()), "120000")
        return cls(path.read_bytes(), "100755" if path.stat().st_mode & 0o100 else "100644")


Files = dict[str, File]


def read_folder(root: Path, prefix: str = "") -> Files:
    """Every file below `root`, less what an install or a build leaves behind."""
    files = {}
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(set(folders) - protocol.REPRODUCIBLE)
        for path in (Path(folder, name) for name in sorted(names) if name not in (".env", ".git", ".DS_Store")):
            files[prefix + path.relative_to(root).as_posix()] = File.read(path)
    return files


def scaffold(backend: bool) -> Files:
    files = read_folder(SCAFFOLD)
    if backend:
        return files
    shared = {path: file for path, file in files.items() if path.startswith(("frontend/", ".gitignore"))}
    return {path: file for path, file in shared.items() if "/api/" not in path} | read_folder(FRONTEND_ALONE)


def as_tar(files: Files) -> bytes:
    import io
    import tarfile

    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, (content, mode) in files.items():
            entry = tarfile.TarInfo(name)
            # An old, fixed time: the agent's Edit tool refuses a file that is newer than its last Read.
            entry.mtime, entry.mode = 946684800, 0o755 if mode == "100755" else 0o644
            if mode == "120000":
                entry.type, entry.linkname = tarfile.SYMTYPE, os.fsdecode(content)
            else:
                entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()
