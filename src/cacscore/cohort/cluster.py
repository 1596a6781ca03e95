"""Runs a batch's scans on Dask. Only paths and outcomes cross the network."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import dask.config
from distributed import Client, Future, LocalCluster, as_completed
from distributed.system import MEMORY_LIMIT

from cacscore import __version__
from cacscore.cores import granted_cores
from cacscore.errors import UsageError
from cacscore.isolation import Scorer
from cacscore.job import Job
from cacscore.outcomes import Outcome, write_outcome
from cacscore.presence import is_folder

_BYTES_PER_WORKER = 2 * 2**30
_TASKS_IN_FLIGHT = 2000
_CONNECT_TIMEOUT_S = 30
_own = threading.local()

Task = tuple[Job, Path, str]


def score_task(task: Task, timeout_s: float, threads: int, version: str) -> None:
    """Runs on a worker, each of whose threads keeps one scoring process."""
    job, folder, fingerprint = task
    if version != __version__ or not is_folder(folder.parent):
        raise RuntimeError(f"a worker must have cacscore {version} and see {folder.parent}")
    if not hasattr(_own, "scorer"):
        _own.scorer = Scorer(threads)
    write_outcome(folder, _own.scorer.score(job, folder, timeout_s), fingerprint)


def run_tasks(
    tasks: Sequence[Task],
    *,
    scheduler: str | None,
    workers: int | None,
    timeout_s: float,
    on_done: Callable[[], None],
) -> None:
    with ExitStack() as stack:
        threads = 1
        if scheduler is None:
            cores = granted_cores()
            workers = min(
                workers or max(min(cores, MEMORY_LIMIT // _BYTES_PER_WORKER), 1), len(tasks)
            )
            threads = max(cores // workers, 1) if workers < cores else 1
            stack.enter_context(
                dask.config.set(
                    {
                        "distributed.worker.profile.enabled": False,
                        "distributed.scheduler.http.routes": [],
                        "distributed.worker.http.routes": [],
                    }
                )
            )
            address = stack.enter_context(_local_cluster(workers))
        try:
            client = stack.enter_context(
                Client(scheduler or address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
            )
        except (OSError, ValueError) as error:
            raise UsageError(f"Cannot reach a Dask scheduler at {scheduler}") from error
        waiting: Iterator[Task] = iter(tasks)
        running: dict[Future[None], Task] = {}
        finished = as_completed(loop=client.loop)

        def submit(count: int) -> None:
            for task in islice(waiting, count):
                future = client.submit(
                    score_task, task, timeout_s, threads, __version__, pure=False
                )
                running[future] = task
                finished.add(future)

        submit(_TASKS_IN_FLIGHT if scheduler else 4 * (workers or 1))
        for future in finished:
            _, folder, fingerprint = running.pop(future)
            if future.status != "finished":
                why = future.exception() if future.status == "error" else future.status
                write_outcome(
                    folder,
                    Outcome(status="failed", reason=f"The cluster could not run it: {why}"),
                    fingerprint,
                )
            future.release()
            on_done()
            submit(1)


def _local_cluster(workers: int) -> LocalCluster:
    """Threads suffice, since each hands its scans to a process. It listens only on loopback."""
    return LocalCluster(
        n_workers=1,
        threads_per_worker=workers,
        processes=False,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address="127.0.0.1:0",
        memory_limit=None,
        silence_logs=logging.CRITICAL,
    )
