"""A host's worker: takes jobs, gives each a process, renews their leases, and sweeps up after silent hosts."""

import asyncio
import fcntl
import logging
import math
import os
import shutil
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from farm.containers import engine, images
from farm.errors import BadInput, FarmError
from farm.fleet import jobs, leases, package
from farm.fleet.carrier import GAVE_UP
from farm.fleet.database import Connection, Database, Unreachable
from farm.fleet.leases import LEASE_S
from farm.runs import home

TICK_S = 2
EXAMINE_S = 10
STOP_PATIENCE_S = 90
MIN_FREE_BYTES = 1 << 30
log = logging.getLogger("farm.fleet")


class Heartbeat:
    def __init__(self, url: str, name: str, slots: int) -> None:
        self.database, self.name, self.slots, self.version = Database(url), name, slots, package.version()
        self.draining = False
        self.connected_since = math.inf

    def beat(self, held: list[int], fault: str) -> None:
        try:
            self.database.do(partial(self._beat, held=held, fault=fault))
        except Unreachable as error:
            if self.connected_since < math.inf:
                log.warning("%s", error)
            self.connected_since = math.inf

    def _beat(self, db: Connection, held: list[int], fault: str) -> None:
        leases.renew(db, held)
        query = """INSERT INTO farm_hosts (name, version, slots, fault, seen) VALUES (%s, %s, %s, %s, now())
                   ON CONFLICT (name) DO UPDATE SET (version, slots, fault, seen) =
                   (excluded.version, excluded.slots, excluded.fault, now()) RETURNING draining"""
        self.draining = db.execute(query, [self.name, self.version, self.slots, fault]).fetchall()[0].draining
        self.connected_since = min(self.connected_since, time.monotonic())
        # After an outage every lease looks stale. The other hosts get a lease's time to come back too.
        if time.monotonic() - self.connected_since >= LEASE_S:
            for run in leases.sweep(db):
                log.info("Took %s from a silent host.", run)


class Worker:
    def __init__(self, url: str, name: str, slots: int) -> None:
        self.url, self.name, self.slots = url, name, slots
        self.folder = home.home() / "work"
        self.heartbeat, self.database = Heartbeat(url, name, slots), Database(url, patience=math.inf)
        self.held: set[int] = set()
        self.carriers: set[asyncio.subprocess.Process] = set()
        self.fault, self.stopping = "", asyncio.Event()

    @property
    def is_leaving(self) -> bool:
        return self.stopping.is_set() or self.heartbeat.draining

    async def serve(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        if not (only := home.try_lock(self.folder / "worker.lock")):
            raise BadInput(f"A worker is running in {home.home()} already.")
        with only:
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, self.stop)
            await asyncio.to_thread(self.heartbeat.beat, [], "")
            log.info("Working as %s, with %d slots.", self.name, self.slots)
            taking = jobs.work(self.url, self.slots, self.carry, lambda: not (self.is_leaving or self.fault))
            tasks = [asyncio.create_task(part) for part in (taking, self.beat(), self.look_after())]
            await asyncio.wait([*tasks, asyncio.create_task(self.stopping.wait())], return_when=asyncio.FIRST_COMPLETED)
            self.stop()
            for task in tasks:  # in this order, so that leases are renewed until the last run has left
                task.cancel()
                with suppress(asyncio.CancelledError):
                    await task
            self.heartbeat.database.run("UPDATE farm_hosts SET seen = NULL WHERE name = %s", self.name)

    def stop(self) -> None:
        if not self.stopping.is_set():
            signal.alarm(STOP_PATIENCE_S)  # without Postgres no run can be handed over, and the sweep will do it
        self.stopping.set()
        self.hand_over()

    def hand_over(self) -> None:
        for carrier in self.carriers:
            assert carrier.stdin
            carrier.stdin.close()

    async def beat(self) -> None:
        # A thread of its own: those of the loop may all be waiting for Docker or for Postgres.
        with ThreadPoolExecutor(1) as thread:
            while True:
                beat = partial(self.heartbeat.beat, list(self.held), self.fault)
                await asyncio.get_running_loop().run_in_executor(thread, beat)
                if self.is_leaving:
                    self.hand_over()
                await asyncio.sleep(TICK_S)

    async def look_after(self) -> None:
        """A host that cannot build takes no jobs, or it would turn the whole queue into errors."""
        while True:
            try:
                await asyncio.to_thread(self.examine)
                self.fault = ""
            except FarmError as error:
                self.fault = str(error)
            await asyncio.sleep(EXAMINE_S)

    def examine(self) -> None:
        for folder in self.folder.glob("[0-9]*"):
            if int(folder.name) not in self.held:
                clear(folder)
        with engine.client() as api:
            if images.missing(api):
                raise FarmError("Its images are gone: add the host again.")
        if shutil.disk_usage(self.folder).free < MIN_FREE_BYTES:
            raise FarmError("Its disk is full.")

    async def carry(self, job: int, run: str) -> None:
        self.held.add(job)
        try:
            pieces = await asyncio.to_thread(self.database.do, partial(leases.claim, run=run, job=job, host=self.name))
            if pieces is not None:
                log.info("Carrying %s.", run)
                code = await self.start_carrier(job, run, pieces)
                log.info("The process of %s exited with %d.", run, code)
                fault = "" if code == GAVE_UP else f"lost the run's process (exit code {code})"
                await asyncio.to_thread(self.database.do, partial(leases.move, run=run, job=job, fault=fault))
        finally:
            self.held.discard(job)
            with suppress(FarmError):
                await asyncio.to_thread(clear, self.folder / str(job))

    async def start_carrier(self, job: int, run: str, pieces: int) -> int:
        """Each job has a home of its own, so its containers are never taken for those of another job of the run."""
        (its_home := self.folder / str(job)).mkdir()
        with (its_home / "carrier.lock").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # inherited, since a carrier can outlive its worker for a moment
            carrier = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "farm.fleet.carrier", run, str(job), str(pieces)),
                stdin=asyncio.subprocess.PIPE,
                env=os.environ | {"FARM_HOME": str(its_home)},
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )
        self.carriers.add(carrier)
        try:
            return await carrier.wait()
        finally:
            self.carriers.discard(carrier)


def clear(its_home: Path) -> None:
    if its_home.exists() and not home.is_locked(its_home / "carrier.lock"):
        with engine.client() as api:
            engine.remove_all(api, {engine.HOME_LABEL: str(its_home)})
        shutil.rmtree(its_home, ignore_errors=True)
