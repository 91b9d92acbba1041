"""Running one function over many tasks, on all cores."""

import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

import loky
import psutil

from tilecast.errors import RunError

Task = TypeVar("Task")
Result = TypeVar("Result")


def default_jobs(memory_bytes_each: int) -> int:
    return max(1, min(loky.cpu_count(), psutil.virtual_memory().available // memory_bytes_each))


@contextmanager
def in_parallel(
    work: Callable[[Task], Result], tasks: Iterable[Task], jobs: int
) -> Iterator[Iterator[Result]]:
    """Results as they finish. Leaving the block stops the work at once."""
    if jobs <= 1:
        yield map(work, tasks)
        return
    # Unlike the standard pool, loky's does not run the caller's script again in each worker.
    pool = loky.ProcessPoolExecutor(jobs, initializer=_follow, initargs=(os.getpid(),))
    try:
        yield _results(pool, work, iter(tasks), 2 * jobs)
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


def _follow(parent_pid: int) -> None:
    """Leave Ctrl-C to the parent, and don't outlive it if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def exit_after_parent() -> None:
        psutil.Process(parent_pid).wait()
        os._exit(1)

    threading.Thread(target=exit_after_parent, daemon=True).start()
