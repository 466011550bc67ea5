"""The mirror, the lease and the sweep, against the real Postgres. The tests take the place of the hosts."""

import signal
import threading
import time

import psycopg
import pytest

from farm.assets import File
from farm.errors import FarmError
from farm.fleet import carrier, leases, store
from farm.fleet.database import Database
from farm.fleet.mirror import Mirror
from farm.fleet.pieces import PIECE_BYTES, Piece
from farm.fleet.worker import Heartbeat
from farm.runs import inbox
from farm.runs.events import Ended, Reserved, Started, Steered, StepFinished, StepStarted
from farm.runs.results import Spec
from farm.runs.run import Run
from tests.fleet.postgres import add_checkpoint, machine, postgres
from tests.support.cli import Farm, docker, wait_until


@pytest.fixture(scope="module")
def server(tmp_path_factory, built_images):
    with postgres(tmp_path_factory.mktemp("postgres")) as started:
        yield started


class Fleet:
    def __init__(self, url, folder):
        self.url, self.folder, self.database = url, folder, Database(url, patience=120)
        self.here, self.there = machine(folder / "here", url), machine(folder / "there", url)
        self.database.run("TRUNCATE farm_runs, farm_hosts, procrastinate_jobs CASCADE")

    def submit(self, *arguments):
        return self.here("build", "A counter", "--recipe=solo", "--detach", *arguments).exited(0).out.strip()

    def row(self, id):
        return self.database.rows("SELECT * FROM farm_runs WHERE id = %s", id)[0]

    def take(self, id, host="a"):
        """As a carrier does, up to the start of a step."""
        job = self.row(id).job
        pieces = self.database.do(lambda db: leases.claim(db, id, job, host))
        carrier.fetch(self.url, folder := self.folder / f"job-{job}" / id, pieces)
        (mirror := Mirror(self.url, run := Run(folder), job, pieces)).start()
        run.append(Started(budget=run.state.budget, versions={}))
        run.append(StepStarted(step="build-1", role="generator"))
        reserve(run)
        return run, mirror

    def age(self):
        self.database.run("UPDATE farm_runs SET seen = seen - interval '1 hour'")

    def sweep(self):
        self.age()
        return self.database.do(leases.sweep)


@pytest.fixture
def fleet(server, tmp_path):
    yield (made := Fleet(server.url, tmp_path))
    made.here.clean_up(containers=False)
    made.database.run("UPDATE farm_runs SET job = NULL")  # which ends the mirrors


def reserve(run):
    run.append(Reserved(call=run.state.calls, step="build-1", role="generator", model="m", usd=1))


def test_init_demands_tls_and_the_password_and_can_be_repeated(server):
    password = psycopg.conninfo.conninfo_to_dict(server.url)["password"]
    for weaker in ({"sslmode": "disable", "channel_binding": "disable"}, {"password": "wrong"}):
        with pytest.raises(psycopg.OperationalError, match=r"no encryption|password authentication"):
            psycopg.connect(server.url, **weaker)
    assert password not in docker("inspect", server.container)
    assert (server.farm.home / "fleet-url").stat().st_mode & 0o777 == 0o600
    assert server.farm(*server.init).exited(0).out.strip() == server.url
    assert "is ready" in machine(server.farm.folder, server.url)("fleet", "init").exited(0).err


def test_another_machine_sees_a_run_byte_for_byte_as_it_grows(fleet):
    run, mirror = fleet.take(id := fleet.submit("--name", "first"))
    run.recordings.mkdir()
    (run.recordings / "generator.jsonl").write_bytes(b'{"whole": 1}\n{"torn')
    add_checkpoint(run, {"app/a.txt": File(b"line\n" * 5000)})
    reserve(run)
    copy = fleet.there.home / "runs" / id

    assert [(row["name"], row["status"]) for row in fleet.there("ls", "--json").json] == [("first", "running")]
    assert not (copy / "checkpoints.git").exists()  # listing fetches no more than it needs
    following = fleet.there.start("logs", "fir", "-f", "--json")
    wait_until((copy / "recordings/generator.jsonl").exists)
    assert (copy / "recordings/generator.jsonl").read_bytes() == b'{"whole": 1}\n'

    (run.recordings / "generator.jsonl").write_bytes(b'{"whole": 1}\n{"whole": 2}\n')
    run.evidence("build-1").mkdir(parents=True)
    (run.evidence("build-1") / "trace.zip").write_bytes(bytes(range(256)) * (PIECE_BYTES // 100))
    add_checkpoint(run, files := {"app/a.txt": File(b"line\n" * 5001)})
    run.append(StepFinished(step="build-1", result=Spec(text="Done")))
    run.append(Ended(status="built", reason="It starts."))
    mirror.close(ended=True)

    assert fleet.there.finish(following).exited(0).out == run.journal.read_text()
    for name in ("run.json", "recordings/generator.jsonl", "evidence/build-1/trace.zip"):
        assert (copy / name).read_bytes() == (run.folder / name).read_bytes()
    assert Run(copy).objects.read(run.state.checkpoints[-1].commit) == files
    assert fleet.there("build", "Another", "--name", "first").exited(0).out.strip() == id


def test_a_host_that_lost_its_lease_can_neither_spend_nor_write(fleet):
    old, mirror = fleet.take(id := fleet.submit("--budget", 7))
    assert fleet.database.do(leases.sweep) == []
    # Half of a write, as a host leaves it when it dies.
    half = [Piece("journal.jsonl", old.journal_bytes, b"half")]
    fleet.database.do(lambda db: store.write(db, id, mirror.job, fleet.row(id).pieces, half, publish=False))
    assert fleet.sweep() == [id]
    new, _ = fleet.take(id, "b")

    with pytest.raises(FarmError, match="no longer this host's"):
        reserve(old)
    with pytest.raises(store.LeaseLost):
        fleet.database.do(lambda db: store.write(db, id, mirror.job, 99, half, publish=True, release=True))
    assert fleet.database.do(lambda db: leases.claim(db, id, mirror.job, "a")) is None
    fleet.database.do(lambda db: leases.move(db, id, mirror.job, "came back"))

    assert fleet.there("logs", id, "--json").out == new.journal.read_text() and fleet.row(id).host == "b"
    assert (new.state.budget, new.state.committed_usd) == (7, 2)  # the first host's call still counts


def test_takeovers_are_bounded_and_a_resume_starts_the_count_again(fleet):
    id = fleet.submit()
    assert fleet.sweep() == fleet.sweep() == []  # a run may wait in the queue for any time
    for _ in range(leases.TAKEOVERS + 1):
        fleet.database.run("UPDATE procrastinate_jobs SET status = 'doing'")  # by a worker that dies at once
        assert fleet.sweep() + fleet.sweep() == [id]

    assert "taken over 3 times" in fleet.there("wait", id).exited(4).out
    assert fleet.database.rows("SELECT * FROM procrastinate_jobs") == []
    settings = ("--budget", 9, "--set", "lanes=2", "--set", "on_end=touch ran")
    assert fleet.there("resume", id, "--detach", "--json", *settings).exited(0).json["status"] == "queued"
    run, _ = fleet.take(id)
    assert (run.state.budget, run.settings.lanes, run.settings.on_end, fleet.row(id).takeovers) == (9, 2, None, 0)
    assert "is running" in fleet.here("resume", id).exited(2).err


def test_a_message_outlives_a_takeover_until_it_is_read_and_a_stop_arrives(fleet):
    first, _ = fleet.take(id := fleet.submit())
    fleet.there("steer", id, "Make it 蓝色").exited(0)
    wait_until(lambda: inbox.messages(first.folder))
    fleet.sweep()
    run, mirror = fleet.take(id)
    (message,) = wait_until(lambda: inbox.messages(run.folder))
    run.append(Steered(role="generator", text=message.read_text()))
    message.unlink()

    asked = threading.Event()
    mirror.on_stop = lambda reason: asked.set()
    stopping = fleet.there.start("stop", id)
    assert asked.wait(120)
    run.append(Ended(status="stopped", reason="Asked to."))
    mirror.close(ended=True)
    assert fleet.there.finish(stopping).exited(0).out.split() == [id, "stopped"]
    assert Run(fleet.there.home / "runs" / id).state.steering == ["Make it 蓝色"]
    assert [row.name for row in fleet.database.rows("SELECT name FROM farm_inbox")] == ["stop"]


def test_ctrl_c_stops_a_run_that_no_host_has_taken(fleet):
    hears = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.default_int_handler)}
    building = fleet.here.start("build", "A counter", "--set", "on_end=touch ended", **hears)
    wait_until(lambda: "No host is ready" in building.stem.with_suffix(".err").read_text())
    building.send_signal(signal.SIGINT)
    fleet.here.finish(building).exited(130)
    assert fleet.database.rows("SELECT * FROM procrastinate_jobs") == [] and (fleet.here.folder / "ended").exists()


def test_an_outage_makes_a_run_wait_and_loses_neither_its_work_nor_its_lease(fleet, server):
    run, mirror = fleet.take(id := fleet.submit())
    other = Heartbeat(fleet.url, "b", 1)
    other.beat([], "")
    other.connected_since -= 3600
    fleet.age()
    docker("kill", server.container)
    try:
        other.beat([], "")
        calling = threading.Thread(target=reserve, args=[run], daemon=True)
        calling.start()
        time.sleep(1)
        assert calling.is_alive()
    finally:
        assert server.farm(*server.init).exited(0).out.strip() == server.url
    calling.join(120)
    assert fleet.there("logs", id, "--json").out == run.journal.read_text()

    fleet.age()
    other.beat([], "")
    assert fleet.row(id).job == mirror.job
    other.connected_since -= leases.LEASE_S
    other.beat([], "")
    assert fleet.row(id).job != mirror.job


def test_what_a_fleet_cannot_do_is_refused_and_queues_nothing(fleet):
    assert "farm export" in fleet.here("build", "A counter", "--detach", "--out", "app").exited(2).err
    assert "group.budget" in fleet.here("build", "A counter", "--set", "group.budget=5").exited(2).err
    assert "no host `nowhere`" in fleet.here("fleet", "drain", "nowhere").exited(2).err
    assert fleet.database.rows("SELECT * FROM farm_runs") == []
    garbled = machine(fleet.folder / "garbled", "secret-word")("ls").exited(2)
    assert "not a Postgres address" in garbled.err and "secret-word" not in garbled.err


def test_without_the_url_the_fleet_is_neither_imported_nor_in_sight(fleet):
    fleet.submit()
    (alone := Farm(fleet.here.folder)).command.insert(1, "-Ximporttime")
    listed = alone("ls", "--json").exited(0)
    assert listed.json == [] and "farm.fleet" not in listed.err and "psycopg" not in listed.err
