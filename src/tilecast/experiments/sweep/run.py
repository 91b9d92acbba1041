"""`tilecast sweep`."""

import uuid
import warnings
from collections.abc import Iterator, Mapping
from itertools import groupby, islice
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
from pydantic import PositiveInt

from tilecast.dash.package import PackageFolder
from tilecast.dash.tables import Documents, tables_of
from tilecast.experiments.qoe import Qoe
from tilecast.experiments.sweep import worker
from tilecast.experiments.sweep.experiment import Experiment
from tilecast.experiments.sweep.grid import Grid
from tilecast.experiments.sweep.table import (
    COUNTS,
    MEASURES,
    Journal,
    Sweep,
    journal_in,
    versions,
    write_table,
)
from tilecast.options import Settings
from tilecast.progress import Progress, silent
from tilecast.stored import legible
from tilecast.traces.read import Source
from tilecast.workers import default_jobs, in_parallel

LARGEST_BATCH = 400  # sessions; a kill loses at most one batch on each worker
WORKER_BYTES = 600 << 20
# These fields of a summary differ between runs, or say nothing in a sweep.
_LEFT_OUT = ("key", "format", "wall_s", "complete", "driver", "traceback", "set")
_PACKAGE = attrgetter("package")


class SweepSettings(Settings):
    jobs: PositiveInt | None = None
    """sessions played at once (default: one for each core, as memory allows)"""
    scheduler: str | None = None
    """a Dask scheduler's address, to play on its workers"""


def sweep(
    experiment: Source | Mapping[str, Any],
    out: Source | None = None,
    *,
    progress: Progress = silent,
    **settings: Any,
) -> pl.DataFrame:
    """Play every session of an experiment that `out` does not hold yet. Gives a row for each.

    `experiment` is a TOML file, or the same as a mapping. `settings` are `SweepSettings`' fields.
    """
    if out is None:
        with TemporaryDirectory() as folder:
            return sweep(experiment, folder, progress=progress, **settings)
    chosen, grid = SweepSettings.checked(**settings), Grid(Experiment.read(experiment))
    storage = {legible(name): _storage_bytes(source) for name, source in sorted(grid.packages)}
    with journal_in(Path(out), Sweep(versions=versions(), storage_bytes=storage)) as journal:
        _play_missing(grid, journal, chosen, progress)
        table = write_table(Path(out), _rows(grid, journal))
        errors = table["error"].is_not_null().arg_true()
        failure = journal[next(islice(grid.jobs(), errors[0], None)).key] if len(errors) else None
    if failure:
        failed = table.filter(pl.col("error").is_not_null())
        first = failed.row(0, named=True)
        warning = SessionsFailed(
            f"{len(failed)} of {len(table)} sessions failed. The first, {first['contender']} on "
            f"{first['link']} for {first['head']}: {first['error']}"
        )
        warning.add_note(failure.get("traceback", ""))
        warnings.warn(warning, stacklevel=2)
    return table


class SessionsFailed(UserWarning):
    pass


def _play_missing(grid: Grid, journal: Journal, chosen: SweepSettings, progress: Progress) -> None:
    viewings, this_run = grid.experiment.viewings, uuid.uuid4().hex
    left = sum(not journal.is_done(job.key) for job in grid.jobs())
    done, jobs = len(grid) - left, min(left, chosen.jobs or default_jobs(WORKER_BYTES))

    def batches(left: int) -> Iterator[worker.Batch]:
        """Large at first, to share a viewer's work, and small at the end, to finish together."""
        for viewing in viewings:
            missing = (job for job, _, _ in grid.sessions(viewing) if not journal.is_done(job.key))
            head, step_frames = viewing.head.source, grid.step_frames(viewing)
            for package, waiting in groupby(sorted(missing, key=_PACKAGE), _PACKAGE):
                while batch := list(islice(waiting, min(LARGEST_BATCH, left // jobs + 8))):
                    left -= len(batch)
                    yield worker.Batch(this_run, package, head, step_frames, batch)

    progress(done, len(grid))
    if not left:
        return
    try:
        with in_parallel(worker.play, batches(left), jobs, chosen.scheduler) as results:
            for outcomes in results:
                journal.add(outcomes)
                done += len(outcomes)
                progress(done, len(grid))
    finally:
        worker.forget()


def _rows(grid: Grid, journal: Journal) -> Iterator[dict[str, Any]]:
    blank: dict[str, Any] = dict.fromkeys((*MEASURES, *COUNTS, "error", "notes", "reads_future"))
    for viewing in grid.experiment.viewings:
        for job, columns, variant in grid.sessions(viewing):
            row = blank | job.settings.model_dump(mode="json") | journal[job.key] | columns
            if row["error"] is None:
                row["rate_bps"] = 8 * row["bytes"] / row["played_s"]
                row["qoe"] = None if row["ws_psnr_db"] is None else Qoe().of_session(row)
                row["notes"] = "\n".join([*row["notes"], *grid.experiment.notes(variant)])
            row["fov_deg"] = "{:g}x{:g}".format(*row["fov_deg"])
            for name, value in row["set"].items():
                is_plain = isinstance(value, str | int | float)
                row[f"set.{name}" if name in row else name] = value if is_plain else repr(value)
            kept = ((name, value) for name, value in row.items() if name not in _LEFT_OUT)
            yield {name: legible(v) if isinstance(v, str) else v for name, v in kept}


def _storage_bytes(package: str) -> dict[str, int]:
    folder = PackageFolder(Path(package))
    manifest, tables, fetched = folder.package.manifest, tables_of(folder), Documents()
    tiles, keys = tables.rates("tiles", fetched), tables.keys(fetched)
    return {
        "tiles": int(tiles.size_bytes.sum() + (keys.size_bytes.sum() if keys else 0)),
        "whole": int(tables.rates("whole", fetched).size_bytes.sum()) if manifest.whole else 0,
        "fallback": int(tables.fallback(tiles, fetched).size_bytes.sum()),
    }
