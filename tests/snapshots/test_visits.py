"""`farm open` and `farm shell`."""

import fcntl
import json
import os
import pty
import select
import socket
import subprocess
import termios

import pytest

from farm.assets import File
from farm.containers import engine
from farm.runs import home
from farm.runs.brief import Brief
from farm.runs.creation import Submission, create
from farm.settings.model import Settings
from tests.snapshots import story
from tests.support.cli import docker, wait_until


@pytest.fixture
def farm(origin):
    """Owned all along, as by a live controller. Afterwards the run is as it was, and no container is left."""
    with home.take(origin.run.folder):
        before = story.contents(origin.run.folder)
        yield origin
        assert story.contents(origin.run.folder) == before
    assert origin.containers() == []


def test_open_serves_a_checkpoint_as_it_was(farm):
    number = story.number_of(farm.run, "Add the counter")
    opened = farm.start("open", f"tally@{number}", "--json")
    served = json.loads(story.first_line(opened))

    assert served["url"].startswith("http://127.0.0.1:") and served["checkpoint"] == number
    assert "<title>Counter</title>\n<output>41</output>" in story.fetch(served["url"]).read().decode()
    assert story.fetch(served["url"] + "/add").read() == b"42"
    with pytest.raises(OSError):  # the app's own model call has no recorded reply, and there is no key
        story.fetch(served["url"] + "/ask")
    assert farm.containers() and not docker("ps", "-q", "--filter", f"label={engine.RUN_LABEL}={farm.run.id}")
    opened.terminate()
    farm.finish(opened).exited(0)


def test_open_shows_the_log_of_an_app_that_does_not_start(farm, monkeypatch):
    monkeypatch.setenv("FARM_HOME", str(farm.home))
    manifest = File(b'[app]\nstart = "echo no such table; exit 3"\n')
    run, owner = create(Submission(Brief(prompt="Broken", settings=Settings()), {"farm.toml": manifest}))
    owner.close()
    failed = farm("open", run.id).exited(1)
    assert failed.out == "" and "no such table" in failed.err and f"farm shell {run.id}@0" in failed.err


def test_open_refuses_a_port_that_is_taken(farm):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot be used" in farm("open", "tally", "--port", taken.getsockname()[1]).exited(2).err


def test_one_command_has_its_input_output_and_exit_code(farm, tmp_path):
    (given := tmp_path / "input").write_bytes(content := bytes(range(256)) * 20_000)
    with given.open("rb") as stdin, socket.create_server(("127.0.0.1", 0)) as ours:
        unlisted = f"127.0.0.1:{ours.getsockname()[1]}"
        script = f'cat; {story.ROWS} >&2; echo "$0" >&2; curl -s --noproxy "" https://{unlisted}; exit 7'
        process = farm.start("shell", "tally", "--", "sh", "-c", script, "a 'b' $c", stdin=stdin)
        assert process.wait(300) == 7
    assert process.stem.with_suffix(".out").read_bytes() == content
    errors = process.stem.with_suffix(".err").read_text()
    assert "Milk\nCafé\na 'b' $c\n" in errors and f"Refused {unlisted}" in errors


def test_a_terminal_resizes_interrupts_and_is_put_back(farm):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(ours, (30, 100))
    before, seen = termios.tcgetattr(theirs), bytearray()
    process = subprocess.Popen(
        [*farm.command, "shell", "tally"],
        **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
        env=farm.environment,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    farm.started.append(process)

    def shows(text):
        while select.select([ours], [], [], 0.05)[0]:
            seen.extend(os.read(ours, 4096))
        assert process.poll() is None, seen
        return text in seen

    wait_until(lambda: shows(b"/app$ "))
    # One process, since a loop in the shell goes on if Ctrl-C comes just as one of its commands ends.
    os.write(ours, b"python3 -c 'import os, time\nwhile not time.sleep(0.1): print(*os.get_terminal_size())'\n")
    wait_until(lambda: shows(b"100 30"))
    termios.tcsetwinsize(ours, (40, 120))
    wait_until(lambda: shows(b"120 40"))
    seen.clear()
    os.write(ours, b"\x03")
    wait_until(lambda: shows(b"/app$ "))
    os.write(ours, b"exit 5\n")
    assert process.wait(120) == 5
    assert termios.tcgetattr(theirs) == before
    os.close(ours)
    os.close(theirs)
