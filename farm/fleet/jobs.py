"""Procrastinate's worker, made to outlast an outage and to take jobs only while the host can do them."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Any, TypeVar

import procrastinate
import psycopg
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job, Status
from procrastinate.manager import JobManager

from farm.fleet.database import RETRY_S, conninfo
from farm.fleet.leases import TASK

T = TypeVar("T")
POLL_S = 1
FORGOTTEN_S = 30 * 86400  # a worker whose row was pruned could take no job after it came back


async def patiently(query: Callable[[], Awaitable[T]]) -> T:
    while True:
        try:
            return await query()
        except ConnectorException as error:
            if not isinstance(error.__cause__, psycopg.OperationalError):
                raise
            await asyncio.sleep(RETRY_S)


class Manager(JobManager):
    """Left alone, one failed query ends the worker."""

    is_open: Callable[[], bool]

    async def fetch_job(self, queues: Iterable[str] | None, worker_id: int) -> Job | None:
        with suppress(ConnectorException):  # a job that was taken in that instant is found by the sweep
            return await super().fetch_job(queues, worker_id) if self.is_open() else None
        return None

    async def update_heartbeat(self, worker_id: int) -> None:
        with suppress(ConnectorException):
            await super().update_heartbeat(worker_id)

    async def finish_job(self, job: Job, status: Status, delete_job: bool) -> None:
        finish = super().finish_job
        with suppress(ConnectorException):  # the job of a run that has moved is gone already
            await patiently(lambda: finish(job, status, delete_job))


async def work(url: str, slots: int, carry: Callable[[int, str], Awaitable[None]], is_open: Callable[[], bool]) -> None:
    """Until cancelled, and then until the jobs in hand are done."""
    # A pool that soon gives up on a connection also soon tries anew, where its own back-off would take minutes.
    pool: dict[str, Any] = {"min_size": 1, "max_size": 1, "timeout": 10, "reconnect_timeout": 3}
    app = procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=conninfo(url), **pool))
    app.job_manager = manager = Manager(app.connector)
    manager.is_open = is_open

    @app.task(name=TASK, pass_context=True)
    async def task(context: procrastinate.JobContext, run: str) -> None:
        assert context.job.id
        await carry(context.job.id, run)

    async with app.open_async():
        await app.run_worker_async(
            concurrency=slots,
            fetch_job_polling_interval=POLL_S,
            abort_job_polling_interval=FORGOTTEN_S,
            stalled_worker_timeout=FORGOTTEN_S,
            listen_notify=False,
            delete_jobs="always",
            install_signal_handlers=False,
        )
