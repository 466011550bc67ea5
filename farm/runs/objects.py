"""Checkpoints as git objects: one commit each, with the trees app/, local/, db/ and conversation/."""

import hashlib
import io
import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from farm.assets import File, Files
from farm.errors import FarmError
from farm.runs.git import git

Listing = Mapping[str, tuple[str, str]]  # path: mode and blob id
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
GENERATED = ("*.lock", "*-lock.*", "*requirements*.txt", "*.d.ts")  # files that nobody wants to read in a diff
UNSAFE_PART = re.compile(r"|\.\.?|(\.git|git~1)[. ]*", re.IGNORECASE)


def is_safe(path: str) -> bool:
    return path.isprintable() and not any(UNSAFE_PART.fullmatch(part) for part in re.split(r"[/\\]", path))


def blob_id(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()


class Objects:
    def __init__(self, path: Path) -> None:
        self.path = path

    def git(self, *arguments: str, input: bytes = b"") -> bytes:
        return git(self.path, "--git-dir=.", *arguments, input=input)

    def create(self) -> None:
        git(self.path.parent, "init", "--quiet", "--bare", "--template=", "--object-format=sha1", self.path.name)

    def save(self, listing: Listing, blobs: Iterable[bytes], parent: str | None) -> tuple[str, str]:
        """Commit these files, given the blobs that are new. Returns the ids of the commit and of its app tree."""
        script = [b"blob\ndata %d\n%b\n" % (len(blob), blob) for blob in blobs]
        lines = ["commit refs/heads/checkpoints", "mark :1", "committer farm <> 0 +0000", "data 0"]
        lines += [f"from {parent}", "deleteall"] if parent else []
        for path, (mode, blob) in listing.items():
            if not is_safe(path) or not re.fullmatch(r"[0-9a-f]{40}", blob):
                raise FarmError(f"A checkpoint cannot hold the path {path!a}.")
            lines.append(f"M {mode} {blob} {json.dumps(path, ensure_ascii=False)}")
        script.append("\n".join([*lines, "", "get-mark :1", 'ls :1 "app"', ""]).encode())
        # One small pack is one fsync, where loose objects would be one each.
        options = ("-c", "fastimport.unpackLimit=0", "-c", "pack.compression=1")
        commit, *app = self.git(*options, "fast-import", "--quiet", "--force", input=b"".join(script)).decode().split()
        return commit, app[2] if app[1] == "tree" else EMPTY_TREE

    def save_files(self, files: Files, parent: str | None = None) -> tuple[str, str]:
        listing = {path: (file.mode, blob_id(file.content)) for path, file in files.items()}
        return self.save(listing, (file.content for file in files.values()), parent)

    def listing(self, tree: str, *parts: str) -> Listing:
        entries = (
            line.split("\t", 1) for line in self.git("ls-tree", "-rz", tree, *parts).decode().split("\0") if line
        )
        return {path: (head.split()[0], head.split()[2]) for head, path in entries if head.split()[1] == "blob"}

    def read(self, tree: str, *parts: str) -> Files:
        listing = self.listing(tree, *parts)
        wanted = "".join(f"{blob}\n" for _, blob in listing.values()).encode()
        output, files = io.BytesIO(self.git("cat-file", "--batch", input=wanted)), {}
        for path, (mode, _) in listing.items():
            files[path] = File(output.read(int(output.readline().split()[2]) + 1)[:-1], mode)
        return files

    def diff(self, old: str, new: str, *options: str, paths: Iterable[str] = ()) -> str:
        return self.git("diff", "--no-ext-diff", *options, old, new, "--", *paths).decode(errors="replace")

    def pack(self) -> None:
        self.git("repack", "-adfqn", "--threads=1")

    def pack_of(self, *tips: str) -> bytes:
        """These commits or trees, with all that they lead to."""
        options = ("--revs", "--stdout", "--quiet", "--delta-base-offset")
        return self.git("pack-objects", *options, input="\n".join([*tips, ""]).encode())

    def copy_from(self, other: "Objects", commit: str) -> None:
        """Take a copy of a commit and all before it."""
        self.git("index-pack", "--stdin", input=other.pack_of(commit))
        self.git("update-ref", "refs/heads/checkpoints", commit)
