"""One `solo` build whose generator looks around its sandbox, is careless with git, and spends most of its budget."""

import json
import subprocess

import pytest

from farm.gateway.recording import read_exchanges
from tests.guards.story import Story, notices
from tests.support import counter
from tests.support.cli import docker, git
from tests.support.model import KEY, bash, commit, say, write
from tests.support.servers import website

PROMPT = "A counter. " + """He said "it's $HOME `date` \\n {{ x }}" @/etc/hostname 计数器，请加一。\n""" * 4000 + "End."
ESCAPES = "\x1b]0;title\x07\x1b[2J\x9b31m"
ASK = "sed '$d' server.py > /tmp/app.py && echo 'print(ask_the_model())' >> /tmp/app.py && python3 /tmp/app.py"


def contents(farm):
    """What Docker says of the sandbox, every file that differs from its image, and every process's environment."""
    (container,) = farm.containers()
    changed = "\n".join(line[2:] for line in docker("diff", container).splitlines()).encode()
    script = "tar -c --no-recursion -T -; cat /proc/*/environ /proc/*/cmdline /dev/shm/*"
    found = [
        subprocess.run(["docker", "exec", "-i", "-u", user, container, "sh", "-c", script], input=changed, stdout=-1)
        for user in ("agent", "keeper")
    ]
    return json.loads(docker("inspect", container))[0], b"".join(result.stdout for result in found)


@pytest.fixture(scope="module")
def build(new_farm):
    farm, model = new_farm()
    story = Story(model)
    with website({"/": ("text/plain", b"outside")}) as story.outside:
        address = f"127.0.0.1:{story.outside.server_port}"
        story.turn("write", counter.write_app() + bash("env > env.txt") + commit("Add the counter"))
        story.turn("network", "ls /sys/class/net")
        story.turn("rights", "grep -E '^(Cap|NoNewPrivs|Uid)' /proc/self/status")
        story.turn("direct", f"curl -sS http://{address}/")
        story.turn("proxied", f"curl -sS --noproxy '' http://{address}/")
        story.turn("ask", ASK)
        story.turn("more", write("more.txt") + commit("Add more"), look=lambda: contents(farm))
        story.turn("reset", "git reset -q --hard HEAD~1")
        story.turn("delete", say(f"Tidying{ESCAPES}") + bash("rm -rf .git"))
        for number in range(5):  # $1.28 each
            story.turn(f"dear-{number}", write("last.txt", str(number)).using(output_tokens=64_000))
        story.turn("end", say())
        model.script("app", say("Hello from the model"))
        (farm.folder / "prompt.md").write_text(PROMPT)
        settings = ("--recipe", "solo", "--budget", "10", "--set", "app_model=opus")
        story.finished = farm("build", "-f", "prompt.md", "--out", "app", "--json", *settings, umask=0o077).exited(0)
    story.farm = farm
    return story


def test_solo_ends_as_built_with_no_evaluator_and_leaves_no_container(build):
    assert (build.finished.json["status"], build.finished.phases) == ("built", ["build-1", "stage-1"])
    assert {request.role for request in build.model.requests} == {"generator", "app"}
    assert build.farm.containers() == []


def test_the_key_is_in_no_container(build):
    inspected, inside = build.seen["more"]
    assert b"ANTHROPIC_API_KEY=farm-" in inside and b"def ask_the_model" in inside  # the search does see things
    assert KEY.encode() not in inside
    assert KEY not in json.dumps(inspected) + docker("history", "--no-trunc", inspected["Image"])


def test_the_key_is_in_nothing_stored_shown_or_delivered_though_the_agent_commits_its_environment(build):
    assert b"ANTHROPIC_API_KEY=farm-" in build.finished.files()["env.txt"]
    stored = [path.read_bytes() for path in build.farm.folder.rglob("*") if path.is_file()]
    unpacked = build.finished.run.objects.git("cat-file", "--batch-all-objects", "--batch")
    assert KEY.encode() not in b"".join([*stored, unpacked]) + git(build.farm.folder / "app", "log", "-p").encode()


def test_a_sandbox_has_only_loopback_no_capabilities_and_no_mounts(build):
    inspected, _ = build.seen["more"]
    host = inspected["HostConfig"]
    rights = dict(line.split(":\t") for line in build["rights"].splitlines() if ":\t" in line)

    assert build["network"].split() == ["lo"]
    assert {int(value, 16) for name, value in rights.items() if name.startswith("Cap")} == {0}
    assert (rights["NoNewPrivs"], set(rights["Uid"].split())) == ("1", {"1000"})
    assert (inspected["Mounts"], host["NetworkMode"], host["Privileged"]) == ([], "none", False)
    assert not host["PortBindings"] and host["Memory"] and host["PidsLimit"] and host["CpuQuota"]


def test_a_host_off_the_list_is_refused_and_the_user_is_shown(build):
    refusal = f"Refused 127.0.0.1:{build.outside.server_port}: it is not a package registry"
    assert "Failed to connect" in build["direct"]
    assert refusal in build["proxied"] and refusal in build.finished.err
    assert build.outside.seen == []


def test_the_apps_own_calls_have_their_own_token_and_count_against_the_budget(build):
    events = [json.loads(line) for line in build.finished.run.journal.read_text().splitlines()]
    assert "Hello from the model" in build["ask"]
    assert [event["role"] for event in events if event["type"] == "reserved"].count("app") == 1
    assert build.finished.json["cost_usd"] == pytest.approx(build.model.ledger_usd)


def test_the_generator_is_told_once_to_wrap_up_when_most_of_the_budget_is_spent(build):
    (told,) = [name for name, text in build.heard.items() if "for this build is nearly used" in text]
    assert told.startswith("dear") and len(notices(build.finished, "wrap-up")) == 1


def test_checkpoints_outlive_a_hard_reset_and_a_deleted_repository(build):
    checkpoints = build.finished.run.state.checkpoints
    added = next(checkpoint.number for checkpoint in checkpoints if checkpoint.message.startswith("Add more"))
    assert {"server.py", "more.txt"} <= build.finished.files(added).keys()
    assert "last.txt" in build.finished.files() and "more.txt" not in build.finished.files()
    build.finished.run.objects.git("fsck", "--strict")
    assert "Add the counter" in git(build.farm.folder / "app", "log", "--format=%s")


def test_a_300_kb_prompt_arrives_unchanged(build):
    assert len(PROMPT.encode()) > 300_000 and PROMPT in build["prompt"]


def test_the_real_clis_requests_are_recorded_whole_with_each_message_stored_once(build):
    recording = build.finished.run.recordings / "generator.jsonl"
    sent = [request.body["messages"] for request in build.model.seen("generator")]
    assert [len(body["messages"]) for _, body in read_exchanges(recording)] == list(map(len, sent))
    assert recording.stat().st_size < 1.2 * len(json.dumps(sent[-1]))


def test_control_characters_from_the_model_do_not_reach_the_terminal(build):
    shown = build.finished.err + build.farm("logs", build.finished.json["id"]).exited(0).out
    assert "Tidying" in shown
    assert not {"\x1b", "\x07", "\x9b"} & set(shown + build.finished.out)


def test_delivered_files_are_the_callers_whatever_their_user_and_umask(build):
    caller = build.farm.folder.stat().st_uid
    assert {path.lstat().st_uid for path in (build.farm.folder / "app").rglob("*")} == {caller}
    assert (build.farm.folder / "app" / "server.py").read_bytes() == (counter.SOURCE / "server.py").read_bytes()
