"""Two hosts, from `fleet add` to `fleet remove`. The story is told once, and each test looks at one part of it."""

import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from farm.fleet import hosts
from farm.fleet.database import Database
from farm.runs.run import Run
from tests.fleet.network import Network, key_pair, wheels
from tests.fleet.postgres import machine, postgres
from tests.support import counter
from tests.support.cli import Farm, git, wait_until
from tests.support.model import KEY, Model, bash, commit, say
from tests.support.servers import running

pytestmark = pytest.mark.slow

LONG_PROMPT = "App short. " + "A \"counter\" for $HOME, `date` and '计数器'; \\n %s\n" * 6500 + "The end."
PATIENCE_S = 400


class Generator:
    """Writes the app, and then keeps calling until it is told to finish. It knows which host each call came from."""

    forever = True

    def __init__(self):
        self.finish, self.calls, self.caller = set(), [], threading.local()

    def __call__(self, request):
        text = json.dumps(request.body["messages"])
        app = re.search(r"App (short|long)\.", text)[1]
        self.calls.append(SimpleNamespace(app=app, address=self.caller.address, at=time.time()))
        if "git rm" not in text:
            return counter.write_app()
        if "Add the counter" not in text:
            return commit("Add the counter")
        return say() if app in self.finish or "Finish now" in text else bash("sleep 2")

    def made(self, app, host, since=0):
        return [call for call in self.calls if (call.app, call.address) == (app, host.address) and call.at > since]


def on_the_network(model, generator, address):
    class Handler(model.server.RequestHandlerClass):
        def do_POST(self):
            generator.caller.address = self.client_address[0]
            super().do_POST()

    return running(ThreadingHTTPServer((address, 0), Handler))


class Story:
    def __init__(self, network, folder):
        self.network, self.folder, self.model, self.generator = network, folder, Model(), Generator()
        network.callback(self.model.close)
        self.model.script("generator", self.generator)
        with ThreadPoolExecutor() as pool:
            index = pool.submit(wheels)
            self.url = network.enter_context(postgres(folder / "server", network.postgres_address)).url
        self.hosts = {name: network.host(name, index.result()) for name in ("one", "two")}
        served = network.enter_context(on_the_network(self.model, self.generator, network.model_address))
        self.database, self.admin = Database(self.url), Farm(folder / "admin", self.model)
        self.admin.environment["FARM_FLEET_URL"] = self.url
        self.admin.environment["ANTHROPIC_BASE_URL"] = f"http://{network.model_address}:{served.server_port}"
        self.laptop, self.third = machine(folder / "laptop", self.url), machine(folder / "third", self.url)
        for farm in (self.admin, self.laptop, self.third):
            network.callback(farm.clean_up, containers=False)
        for host in self.hosts.values():
            host.wait()

    def add(self, *names):
        arguments = ("fleet", "add", *names, "--slots", 1, "--ssh-config", self.network.ssh_config, "--json")
        return self.admin.finish(self.admin.start(*arguments), timeout=1200)

    def until(self, condition):
        try:
            return wait_until(condition, PATIENCE_S)
        except AssertionError:
            logs = [(host.installed / "worker.log").read_text()[-3000:] for host in self.hosts.values()]
            pytest.fail("\n".join([self.third("logs", "long").out[-3000:], *logs]))

    def holder(self, run):
        return next((self.hosts[host["name"]] for host in hosts.listed(self.database) if run in host["runs"]), None)

    def add_the_hosts(self):
        one, two = self.hosts.values()
        self.unknown = self.add("one")
        self.network.known_hosts.write_text(f"{one.known_as.split()[0]} {key_pair(self.folder / 'other')}\n")
        self.changed = self.add("one")
        self.was_touched = one.installed.exists()
        self.network.known_hosts.write_text(one.known_as + two.known_as)
        self.added = self.add("one", "two").exited(0)
        files = [path for path in one.installed.rglob("*") if path.is_file() and "venv-" not in str(path)]
        self.key_files = {path.name: path.stat().st_mode & 0o777 for path in files if KEY.encode() in path.read_bytes()}

    def spread_a_batch(self):
        (self.laptop.folder / "prompt").write_text(LONG_PROMPT)
        self.waiting = self.laptop.start("build", "-f", "prompt", "--recipe", "solo", "--out", "app", "--json")
        self.long = self.laptop("build", "App long.", "--recipe=solo", "--name=long", "--detach").exited(0).out.strip()
        self.first = self.until(lambda: self.holder(self.long))
        (self.second,) = set(self.hosts.values()) - {self.first}
        self.until(lambda: self.generator.made("short", self.second))
        self.busy = self.third("fleet", "ls", "--json").json
        self.generator.finish.add("short")
        self.short = self.laptop.finish(self.waiting)
        self.until(lambda: len(self.generator.made("long", self.first)) >= 4)

    def kill_a_worker(self):
        assert len(self.first.kill_farm()) == 3
        killed = time.time()
        self.until(lambda: self.holder(self.long) is self.second)
        self.takeover_seconds = time.time() - killed
        self.after_kill = self.third("fleet", "ls", "--json").json
        self.added_again = self.add(self.first.name, self.second.name).exited(0)
        self.until(lambda: self.generator.made("long", self.second))

    def cut_a_host_off(self):
        self.second.cut_off()
        self.cut = time.time()
        self.until(lambda: self.generator.made("long", self.first, self.cut))
        self.carriers_while_cut = [len(host.processes("farm.fleet.carrier")) for host in (self.first, self.second)]
        self.second.reconnect()
        self.until(lambda: not self.second.processes("farm.fleet.carrier") and not self.second.docker("ps", "-aq"))
        self.calls_after_the_cut = self.generator.made("long", self.second, self.cut)

    def drain_and_finish(self):
        self.crashed = self.second.kill("fleet worker")
        self.drained = self.third("fleet", "drain", self.first.name, "--json").exited(0).json
        self.third("steer", "long", "Finish now").exited(0)
        self.waited = self.third("wait", "long", "--timeout", PATIENCE_S)
        self.last_host = self.database.rows("SELECT host FROM farm_runs WHERE id = %s", self.long)[0].host
        self.run = Run(self.third.home / "runs" / self.long)
        self.removed = self.admin("fleet", "remove", "one", "two", "--ssh-config", self.network.ssh_config, "--json")


@pytest.fixture(scope="module")
def story(tmp_path_factory, built_images):
    with Network() as network:
        told = Story(network, tmp_path_factory.mktemp("fleet"))
        faults = (told.kill_a_worker, told.cut_a_host_off)
        for part in (told.add_the_hosts, told.spread_a_batch, *faults, told.drain_and_finish):
            began = time.monotonic()
            part()
            print(f"{part.__name__}: {time.monotonic() - began:.0f} s", flush=True)
        yield told


def health(listed):
    return {host["name"]: host["health"] for host in listed["hosts"]}


def test_a_host_whose_key_is_unknown_or_changed_is_sent_nothing(story):
    assert "not in your known_hosts" in story.unknown.exited(2).err
    assert "not the one in known_hosts" in story.changed.exited(2).err
    assert not story.was_touched


def test_adding_makes_hosts_ready_and_a_repeat_does_only_what_is_missing(story):
    assert health(story.added.json) == health(story.added_again.json) == {"one": "ready", "two": "ready"}
    assert story.added.err.count("shipping the images") == 2
    assert "shipping" not in story.added_again.err and "installing" not in story.added_again.err
    assert re.findall(r"(\w+): starting the worker", story.added_again.err) == [story.first.name]


def test_the_key_is_in_one_private_file_and_not_in_postgres(story):
    assert story.key_files == {"worker": 0o600}
    for table in story.database.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"):
        assert KEY not in repr(story.database.rows(f"SELECT * FROM {table.tablename}"))


def test_a_batch_is_spread_over_both_hosts(story):
    runs = {host["name"]: host["runs"] for host in story.busy["hosts"]}
    assert runs == {story.first.name: [story.long], story.second.name: [story.short.json["id"]]}


def test_a_build_in_the_foreground_is_followed_and_delivered_on_a_machine_with_no_key_or_engine(story):
    assert story.short.exited(0).json["status"] == "built" and "build-1: generator starts" in story.short.err
    assert (story.laptop.folder / "app/server.py").read_bytes() == (counter.SOURCE / "server.py").read_bytes()


def test_a_300_kb_prompt_reaches_the_model_unchanged(story):
    assert len(LONG_PROMPT.encode()) > 300_000
    assert any(LONG_PROMPT in request.new for request in story.model.requests)


def test_a_killed_workers_run_is_taken_over_within_a_minute(story):
    assert story.takeover_seconds < 60
    assert health(story.after_kill) == {story.first.name: "silent", story.second.name: "ready"}


def test_a_host_that_is_cut_off_spends_nothing_and_gives_way_when_it_is_back(story):
    assert story.carriers_while_cut == [1, 1]
    assert len(story.calls_after_the_cut) <= 1  # one that was reserved just before
    state = story.run.state
    assert len([call for call in story.generator.calls if call.app == "long"]) <= state.calls
    assert state.committed_usd + story.short.json["cost_usd"] >= story.model.ledger_usd - 1e-6


def test_a_drained_hosts_run_moves_to_a_worker_that_was_restarted_and_can_be_steered_there(story):
    assert story.crashed and health(story.drained)[story.first.name] == "drained"
    assert story.waited.exited(0).out.split()[:2] == [story.long, "built"] and story.last_host == story.second.name
    moves = [notice.topic for notice in story.run.state.notices if notice.topic in ("takeover", "moved")]
    assert moves == ["takeover", "takeover", "moved"] and story.run.state.steering == ["Finish now"]


def test_a_third_machine_exports_the_run(story):
    story.third("export", "long", "exported").exited(0)
    assert git(story.third.folder / "exported", "log", "--format=%s").count("Add the counter") == 1
    assert (story.third.folder / "exported/server.py").read_bytes() == (counter.SOURCE / "server.py").read_bytes()


def test_a_removed_host_keeps_no_key_process_or_container(story):
    assert story.removed.exited(0).json["hosts"] == []
    for host in story.hosts.values():
        assert not (host.installed.exists() or host.processes("fleet worker", "host.sh") or host.docker("ps", "-aq"))
