"""Prints a checkpoint: the list of its files, then the content that the controller does not have yet."""

import hashlib
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Literal

from sandbox.checkpoint import database, pieces, tree
from sandbox.protocol import APP, CONVERSATION, MAX_FILE_BYTES, Capture, CaptureRequest, receive, send

Mode = Literal["100644", "100755", "120000"]
MAX_TREE_BYTES = 600 << 20  # which leaves room in a checkpoint for the database and the conversation


class Collector:
    def __init__(self, known: list[str]) -> None:
        self.known = set(known)
        self.files: dict[str, tuple[Mode, str]] = {}
        self.blobs: dict[str, bytes] = {}
        self.left_out: list[str] = []
        self.room = MAX_TREE_BYTES

    def add(self, path: str, content: bytes, mode: Mode = "100644") -> None:
        blob = hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()
        self.files[path] = (mode, blob)
        if blob not in self.known:
            self.blobs[blob] = content

    def add_file(self, part: str, name: str) -> None:
        path = Path(APP, name)
        try:
            status = path.lstat()
            if not name.isprintable() or status.st_size > min(MAX_FILE_BYTES, self.room):
                self.left_out.append(ascii(name))
            elif stat.S_ISLNK(status.st_mode):
                self.add(f"{part}/{name}", bytes(path.readlink()), "120000")
            elif stat.S_ISREG(status.st_mode):
                self.room -= status.st_size
                self.add(f"{part}/{name}", path.read_bytes(), "100755" if status.st_mode & 0o100 else "100644")
        except PermissionError:
            self.left_out.append(ascii(name))
        except (FileNotFoundError, NotADirectoryError):
            pass


def size_of(name: str) -> int:
    with suppress(OSError):
        return Path(APP, name).lstat().st_size
    return 0


def transcripts(awaited_results: list[str]) -> dict[str, bytes]:
    """The CLI writes its transcript a moment after it sends a request: wait for the latest tool results."""
    root, deadline = Path(CONVERSATION, "projects"), time.monotonic() + 3
    marks = [f'"tool_use_id":"{call}"'.encode() for call in awaited_results]
    while True:
        found = {str(path.relative_to(root)): path.read_bytes() for path in root.glob("*/*.jsonl")}
        found = {name: text[: text.rfind(b"\n") + 1] for name, text in found.items()}
        if time.monotonic() > deadline or all(any(text.rfind(mark) >= 0 for text in found.values()) for mark in marks):
            return found
        time.sleep(0.01)


def git(*arguments: str) -> str:
    with suppress(subprocess.SubprocessError):
        command = ["git", "-C", APP, *arguments]
        return (
            subprocess.run(command, capture_output=True, check=True, timeout=10).stdout.decode(errors="replace").strip()
        )
    return ""


def commit_message(since: str, head: str) -> str:
    if not head or head == since:
        return ""
    log = ("log", "--format=%B", "--reverse")
    return ((since and git(*log, "-20", f"{since}..{head}")) or git(*log, "-1", head))[:8000]


def changed_database(last_stamp: str) -> tuple[str, list[tuple[str, bytes]]]:
    stamp = database.stamp()
    return stamp, list(database.dump()) if stamp and stamp != last_stamp else []


def main(request: CaptureRequest) -> None:
    collector = Collector(request.known_blobs)
    with ThreadPoolExecutor() as pool:
        dumping = pool.submit(changed_database, request.database_stamp)
        files = [(part, name) for part, names in zip(("app", "local"), tree.classify(), strict=True) for name in names]
        for part, name in sorted(files, key=lambda file: (size_of(file[1]), file)):  # the largest are left out first
            collector.add_file(part, name)
        head = git("rev-parse", "--verify", "HEAD")
        message = commit_message(request.head, head)
        for name, text in transcripts(request.awaited_results).items():
            for path, piece in pieces.split(f"conversation/{name}", text):
                collector.add(path, piece)
        stamp, dump = dumping.result()
    for name, content in dump:
        collector.add(f"db/{name}", content)
    blobs = list(collector.blobs.values())
    send(Capture(collector.files, [len(blob) for blob in blobs], stamp, head, message, collector.left_out[:20]))
    sys.stdout.buffer.writelines(blobs)


if __name__ == "__main__":
    main(CaptureRequest(**receive()))
