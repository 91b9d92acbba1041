"""Playing a batch of one viewer's sessions on one package, here or on another machine."""

import random
import threading
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from tilecast.client.api import play_session
from tilecast.dash.package import PackageFolder
from tilecast.errors import InputError, RunError
from tilecast.experiments.sweep.aligned import AlignedBuilder
from tilecast.experiments.sweep.grid import Job
from tilecast.stored import legible

Outcome = dict[str, Any]
"""A session's key, and its summary or its error."""

_last = threading.local()  # a viewer's next batch often comes to the same worker


@dataclass(frozen=True, slots=True)
class Batch:
    sweep: str  # differs for each run of a sweep, whose inputs may have changed since the last
    package: str
    head: str
    step_frames: int
    jobs: list[Job]


def play(batch: Batch) -> list[Outcome]:
    # One thread gives the same sums on any machine, and the other cores have their own workers.
    with threadpool_limits(1):
        return [{"key": job.key} | _outcome(batch, job) for job in batch.jobs]


def forget() -> None:
    _last.__dict__.clear()


def _outcome(batch: Batch, job: Job) -> Outcome:
    random.seed(job.settings.seed)
    np.random.seed(job.settings.seed)  # noqa: NPY002 (for plug-ins that draw from the global generator)
    try:
        run = play_session(_builder(batch), job.bandwidth, job.settings)
    except Exception as error:
        is_ours = isinstance(error, InputError | RunError)
        return {
            "error": legible(error if is_ours else f"{type(error).__name__}: {error}"),
            "traceback": "".join(traceback.format_exception(error.__cause__ or error)),
        }
    return run.summary.model_dump(mode="json")


def _builder(batch: Batch) -> AlignedBuilder:
    key = batch.sweep, batch.package, batch.head, batch.step_frames
    if getattr(_last, "key", None) != key:
        forget()
        _last.builder = AlignedBuilder(
            PackageFolder(Path(batch.package)), batch.head, batch.step_frames
        )
        _last.key = key
    return _last.builder
