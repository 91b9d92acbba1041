"""Runs one function over many tasks, on all cores or on a Dask cluster."""

import os
import signal
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    wait,
)
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

import loky
import psutil

from tilecast.errors import InputError, RunError
from tilecast.process import take_over

CLUSTER_WAIT_S = 20

Task = TypeVar("Task")
Result = TypeVar("Result")


def default_jobs(memory_bytes_each: int) -> int:
    return max(1, min(loky.cpu_count(), psutil.virtual_memory().available // memory_bytes_each))


@contextmanager
def in_parallel(
    work: Callable[[Task], Result], tasks: Iterable[Task], jobs: int, scheduler: str | None = None
) -> Iterator[Iterator[Result]]:
    """Give each result as soon as it is ready. Leaving the block stops the work at once."""
    if jobs <= 1 and not scheduler:
        yield map(work, tasks)
        return
    with _cluster(scheduler) if scheduler else _pool(jobs) as (executor, slots):
        yield _results(executor, work, iter(tasks), 2 * slots)


@contextmanager
def _cluster(address: str) -> Iterator[tuple[Executor, int]]:
    """A Dask cluster, and how many tasks it runs at once. Dask repeats a dead worker's tasks."""
    try:
        import distributed
    except ModuleNotFoundError:
        raise InputError('--scheduler needs Dask: pip install ".[cluster]"') from None
    try:
        client = distributed.Client(address, timeout=CLUSTER_WAIT_S, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise InputError(f"--scheduler {address}: {error}") from None
    except OSError:
        raise RunError(f"no Dask scheduler answers at {address}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=CLUSTER_WAIT_S)
        except TimeoutError:
            raise RunError(f"the scheduler at {address} has no workers") from None
        try:
            yield client.get_executor(pure=False), max(2, sum(client.nthreads().values()))
        except distributed.KilledWorker:
            raise RunError("a task killed several workers in turn. Is memory short?") from None
        except CancelledError:
            raise RunError(f"the scheduler at {address} went away") from None


@contextmanager
def _pool(jobs: int) -> Iterator[tuple[Executor, int]]:
    # loky mistakes a large segment for a memory leak and restarts the worker, which does no harm.
    warnings.filterwarnings("ignore", "A worker (was restarted|stopped)", module="loky")
    # Unlike the standard pool, loky's does not run the caller's script again in each worker.
    pool = loky.ProcessPoolExecutor(jobs, initializer=_start_worker, initargs=(os.getpid(),))
    try:
        yield pool, jobs
    except BrokenExecutor:
        raise RunError("a worker was killed. Is memory short? Try fewer --jobs.") from None
    finally:
        pool.shutdown(kill_workers=True)


def _results(
    pool: Executor, work: Callable[[Task], Result], tasks: Iterator[Task], ahead: int
) -> Iterator[Result]:
    """Only a few tasks are handed out at a time, so memory does not grow with their number."""
    running: set[Future[Result]] = set()
    while running := running | {pool.submit(work, t) for t in islice(tasks, ahead - len(running))}:
        finished, running = wait(running, return_when=FIRST_COMPLETED)
        yield from (future.result() for future in finished)


def _start_worker(parent_pid: int) -> None:
    """Leave Ctrl-C to the parent, and don't outlive it if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    take_over()

    def exit_after_parent() -> None:
        psutil.Process(parent_pid).wait()
        os._exit(1)

    threading.Thread(target=exit_after_parent, daemon=True).start()
