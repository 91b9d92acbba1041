"""A sweep on disk: a journal of finished sessions, and the table that is made from it."""

import json
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, ClassVar

import polars as pl

from tilecast.errors import InputError
from tilecast.experiments.sweep.worker import Outcome
from tilecast.stored import REPORT, SWEEP, Document, claimed, publish, remove_report

JOURNAL = "journal.jsonl"
CSV = "sessions.csv"
PARQUET = "sessions.parquet"

MEASURES = (
    *("ws_psnr_db", "ws_psnr_p5_db", "ws_psnr_p1_db", "stall_s", "startup_s", "played_s"),
    *("rate_bps", "spread_db", "switches_db", "fallback_share", "qoe"),
    *("peak_decoding_load", "peak_picture_mb"),
)
COUNTS = ("bytes", "media_bytes", "wasted_bytes", "requests", "abandoned", "peak_decoders")
_NAMES = ("video", "package", "head", "viewer", "contender", "condition", "link", "error")
_LIBRARIES = ("tilecast", "numpy", "scipy", "numba", "onnxruntime", "highspy")
_ROWS_AT_ONCE = 500


class Sweep(Document):
    KIND: ClassVar[str] = "sweep"

    versions: dict[str, str]
    storage_bytes: dict[str, dict[str, int]]  # of each package's tiles, whole picture and fallback
    finished: bool = True  # if not, any table is of an earlier experiment


def versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}


class Journal:
    """One line for each session played. Of two lines with one key, the later counts.

    Only each line's position in the file is held in memory.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._places: dict[str, int] = {}
        self._failed: set[str] = set()
        file.seek(place := 0)
        for line in file:
            with suppress(ValueError, LookupError, TypeError):  # a kill may have torn the line
                self._index(json.loads(line), place)
            place += len(line)
        file.write(b"\n" if place and not line.endswith(b"\n") else b"")

    def is_done(self, key: str) -> bool:
        return key in self._places and key not in self._failed

    def add(self, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            self._index(outcome, self._file.seek(0, 2))
            self._file.write(json.dumps(outcome).encode() + b"\n")
        self._file.flush()

    def __getitem__(self, key: str) -> Outcome:
        self._file.seek(self._places[key])
        return json.loads(self._file.readline())

    def _index(self, outcome: Outcome, place: int) -> None:
        self._places[outcome["key"]] = place
        (self._failed.add if "error" in outcome else self._failed.discard)(outcome["key"])


@contextmanager
def journal_in(folder: Path, sweep: Sweep) -> Iterator[Journal]:
    with claimed(folder, SWEEP, Sweep, "sweep", overwrite=True):
        publish(folder / SWEEP, sweep.model_copy(update={"finished": False}).to_bytes())
        with (folder / JOURNAL).open("a+b") as file:
            yield Journal(file)
        publish(folder / SWEEP, sweep.to_bytes())


def write_table(folder: Path, rows: Iterator[dict[str, Any]]) -> pl.DataFrame:
    parts = []
    while part := list(islice(rows, _ROWS_AT_ONCE)):
        parts.append(pl.DataFrame(part, infer_schema_length=None))
    table = pl.concat(parts, how="diagonal_relaxed", rechunk=True)
    # A failed session's measures are NaN and not null, since a mean would pass over a null.
    table = table.with_columns(
        *(pl.col(name).cast(pl.Float64).fill_null(math.nan) for name in MEASURES),
        pl.col(*COUNTS).cast(pl.Int64),
        pl.col("error", "notes").cast(pl.String),
        pl.col("reads_future").cast(pl.Boolean),
    )
    table = table.select(*_NAMES, *MEASURES, *COUNTS, pl.exclude(*_NAMES, *MEASURES, *COUNTS))
    table.write_parquet(parquet := BytesIO())
    if (folder / PARQUET).exists() and (folder / PARQUET).read_bytes() != parquet.getvalue():
        remove_report(folder / REPORT)  # it shows the old table
    publish(folder / PARQUET, parquet.getvalue())
    # A spreadsheet would run a name that starts like a formula.
    as_text = table.with_columns(pl.col(pl.String).str.replace(r"^(\s*[=+\-@]|[\t\r])", "'$1"))
    publish(folder / CSV, as_text.write_csv().encode())
    return table


def is_sweep(folder: Path) -> bool:
    return (folder / SWEEP).is_file()


def read_table(folder: Path) -> tuple[Sweep, pl.DataFrame]:
    sweep = Sweep.parse((folder / SWEEP).read_bytes(), folder / SWEEP)
    if sweep.finished:
        with suppress(FileNotFoundError, pl.exceptions.PolarsError):
            table = pl.read_parquet((folder / PARQUET).read_bytes())
            if "video" not in table.columns:  # an older sweep, with one package for each video
                table = table.with_columns(video="package", packaging=pl.lit(""))
            return sweep, table
    raise InputError(f"{folder} is unfinished. Run the same `tilecast sweep` again.")
