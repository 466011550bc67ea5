"""Whatever comes out of a container is capped and validated, and nothing piles up inside one."""

import shlex

import pytest

from farm.assets import read_folder
from farm.containers.box import as_line, parse, program
from farm.errors import ContainerLost, FarmError
from sandbox.protocol import PYTHON, Capture, CaptureRequest, Outcome, Task
from tests.support import counter
from tests.support.gateway import serving

# The agent's program, with a CLI that takes the prompt and exits 0.
WITH_MUTE_CLI = """
import asyncio, dataclasses, sandbox.agent as agent
real = agent.options
agent.options = lambda task: dataclasses.replace(real(task), cli_path="/tmp/mute")
agent.send(asyncio.run(agent.work(agent.Task(**agent.receive()))))
agent.os._exit(0)
"""
MUTE_CLI = """#!/bin/sh
head -1 | jq -c '{type: "control_response", response: {subtype: "success", request_id, response: {}}}'
head -1 > /dev/null
"""


@pytest.fixture(scope="module")
def box(built_images, tmp_path_factory):
    """With `wait`, which gives the result of one of its coroutines."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FARM_HOME", str(tmp_path_factory.mktemp("home")))
        with serving(None) as served:
            box = served.enter(served.site.sandbox("sandbox", read_folder(counter.SOURCE, "app/"), workspace=True))
            box.wait, box.site = served.wait, served.site
            yield box


def test_output_past_the_limit_is_an_error_and_the_container_can_still_be_used(box):
    with pytest.raises(FarmError, match="printed more than its limit of 16 MB"):
        box.wait(box.run("yes"))
    with pytest.raises(FarmError, match="ended with 3") as failure:
        box.wait(box.run("yes | head -c 20M >&2; exit 3"))

    assert len(str(failure.value)) < 2100 and box.wait(box.run("echo fine")) == b"fine\n"


def test_a_command_that_hangs_is_given_up_on(box):
    with pytest.raises(ContainerLost, match="took over 1 s"):
        box.wait(box.run("sleep 60", seconds=1))


@pytest.mark.parametrize(
    ("kind", "line"),
    [
        (Outcome, b"\xff\x00"),
        (Outcome, b'{"finished": "perhaps", "text": ""}'),
        (Outcome, b"[" * 100_000),
        (Capture, b'{"files": {"app/x": ["160000", ""]}}'),
    ],
    ids=["binary", "wrong type", "deep", "odd mode"],
)
def test_a_malformed_answer_is_an_error_of_bounded_length(kind, line):
    with pytest.raises(FarmError, match="malformed") as failure:
        parse(kind, line)
    assert len(str(failure.value)) < 1000


def test_only_plainly_named_regular_files_are_fetched(box):
    odd = "ln -s /etc/passwd link.py; mkfifo pipe.py; mkdir folder.py; touch 'a\nb.py' ./-x.py; truncate -s 30M big.py"
    box.wait(box.run(f"mkdir /tmp/out && cd /tmp/out && echo 1 > plain.py; {odd}"))

    assert list(box.wait(box.get("/tmp/out", "*.py"))) == ["plain.py"]


def test_no_process_piles_up_over_thirty_phases(box):
    def phase():
        box.wait(box.run("(trap '' TERM; setsid sh -c 'sleep 600 & sleep 600' &) > /dev/null 2>&1"))
        box.wait(box.run(program("sweep")))

    for _ in range(30):
        phase()

    left = box.wait(box.run("ps -u agent -o stat=,args=")).decode()
    assert "postgres" in left and "sleep 600" not in left and len(left.splitlines()) < 15


def test_a_service_that_prints_without_end_has_a_bounded_log(box):
    box.wait(
        box.run("""printf '[app]\\nstart = "yes | head -c 50M; touch /tmp/printed; sleep 600"' > /app/farm.toml""")
    )

    async def print_for_a_while():
        async with box.site.services(box, "app"):
            await box.run("until test -e /tmp/printed; do sleep 0.1; done")

    box.wait(print_for_a_while())
    assert int(box.wait(box.run("stat -c %s ~/services/server.log"))) < 2 << 20


def test_a_cli_that_exits_0_with_no_result_has_not_finished(box):
    task = Task("system", "prompt", "session", "token", "model", "low", 100_000, 1024, "/app", [], None, None)
    box.wait(box.run("cat > /tmp/mute && chmod +x /tmp/mute", MUTE_CLI.encode()))

    outcome = parse(Outcome, box.wait(box.run(shlex.join([PYTHON, "-c", WITH_MUTE_CLI]), as_line(task))))

    assert outcome == Outcome(False, "The agent's CLI ended without a result.")


def test_a_tree_too_large_for_a_checkpoint_loses_its_largest_files_and_says_so(box):
    box.wait(box.run("cd /app && for n in $(seq 30); do truncate -s 20M junk-$n; done && truncate -s 101M huge"))

    output = box.wait(box.run(program("checkpoint.capture"), as_line(CaptureRequest([], "", "", [])), 30 << 20))

    capture = parse(Capture, output.partition(b"\n")[0])
    assert "app/server.py" in capture.files and capture.left_out == ["'junk-9'", "'huge'"]
