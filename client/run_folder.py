"""A run on disk. docs/formats.md describes its files."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np

from tilecast.arrays import Floats
from tilecast.client.player import Played
from tilecast.client.results import SegmentResult, Summary
from tilecast.dash.manifest import Representation
from tilecast.dash.package import MANIFEST, RECIPE, Package, Presentation
from tilecast.errors import InputError
from tilecast.sphere.orientation import wrap
from tilecast.stored import publish, remove, require_own_folder

SUMMARY = "summary.json"
SEGMENTS = "segments.csv"
FRAMES = "frames.csv"
SHOWN = "shown.csv"
RECEIVED = "received.zip"
_POSE = ("yaw_deg", "pitch_deg", "roll_deg")


class RunWriter:
    """Each segment reaches the disk as it plays, so a session that dies keeps its log."""

    def __init__(self, folder: Path, package: Presentation, overwrite: bool) -> None:
        _claim(folder, overwrite)
        self._folder = folder
        self._timeline = package.manifest.timeline
        self._received = ZipFile(folder / RECEIVED, "x")
        # Another tool's media can't be scored, and its paths are not to be trusted as names.
        self._keeps_media = isinstance(package, Package)
        if isinstance(package, Package):
            self._received.writestr(RECIPE, package.recipe.to_bytes())
        columns = [field.name for field in fields(SegmentResult)][:-1]
        self._append(SEGMENTS, [columns + [f"qp_{i}" for i in range(len(package.manifest.grid))]])
        self._append(FRAMES, [["frame", *_POSE, "ws_psnr_db", *(f"predicted_{a}" for a in _POSE)]])
        self._append(SHOWN, [["segment", "from_frame", "stream"]])

    def add(
        self,
        played: Played,
        result: SegmentResult,
        poses_rad: tuple[Floats, Floats],
        frames_db: Floats | None,
    ) -> None:
        """The poses are the true ones and the predicted."""
        whole = {each.path: each.body for each in played.fetched if not each.is_abandoned}
        for path, body in whole.items() if self._keeps_media else ():
            self._received.writestr(path, body or b"")
        frames = self._timeline.frames_of(played.segment)
        scores = [None] * len(frames) if frames_db is None else frames_db.round(4).tolist()
        true, predicted = np.degrees([poses_rad[0], wrap(poses_rad[1])]).round(5).mT.tolist()
        self._append(FRAMES, zip(frames, *true, scores, *predicted, strict=True))
        shown = ((frames[first], fetch.stream.id) for fetch, first in played.shown if fetch.stream)
        self._append(SHOWN, ([played.segment, *each] for each in shown))
        *values, qps = asdict(result).values()
        self._append(SEGMENTS, [[int(v) if isinstance(v, bool) else v for v in (*values, *qps)]])

    def summarise(self, summary: Summary) -> None:
        publish(self._folder / SUMMARY, summary.to_bytes())

    def close(self) -> None:
        self._received.close()

    def _append(self, name: str, rows: Iterable[Iterable[object]]) -> None:
        with (self._folder / name).open("a", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(rows)


def _claim(folder: Path, overwrite: bool) -> None:
    require_own_folder(folder, SUMMARY, "run")
    if is_run(folder) and overwrite:
        read_summary(folder)
        remove(folder / name for name in (SEGMENTS, FRAMES, SHOWN, RECEIVED, SUMMARY))
    elif is_run(folder):
        raise InputError(f"{folder} holds a run. Name another, or replace it with --overwrite.")


def is_run(folder: Path) -> bool:
    return (folder / SUMMARY).is_file()


def read_summary(folder: Path) -> Summary:
    if not is_run(folder):
        raise InputError(f"{folder} is not a run" if folder.exists() else f"{folder}: no such run")
    return Summary.parse((folder / SUMMARY).read_bytes(), folder / SUMMARY)


@dataclass(frozen=True, slots=True)
class Shown:
    """A stream that covered its region from a frame of the segment on."""

    stream: Representation
    from_frame: int
    initialization: bytes
    media: bytes


class StoredRun:
    """What a session received, when each part was shown, and where the viewer looked."""

    def __init__(self, folder: Path, received: ZipFile) -> None:
        self._received = received
        self.package = Package.parse(received.read(MANIFEST), received.read(RECIPE), folder)
        streams = {each.id: each for each in self.package.manifest}
        self.segments = {int(row["segment"]): row for row in _rows(folder / SEGMENTS)}
        self.frames = {int(row["frame"]): row for row in _rows(folder / FRAMES)}
        self.streams: dict[int, list[tuple[Representation, int]]] = {s: [] for s in self.segments}
        for row in _rows(folder / SHOWN):
            showing = streams[row["stream"]], int(row["from_frame"])
            self.streams.get(int(row["segment"]), []).append(showing)
        if not (self.streams and all(self.streams.values())):
            raise ValueError("a segment showed nothing")
        self.angles_rad = {segment: self._angles_rad(segment) for segment in self.segments}

    def _angles_rad(self, segment: int) -> Floats:
        frames = self.package.manifest.timeline.frames_of(segment)
        return np.radians([[float(self.frames[frame][axis]) for axis in _POSE] for frame in frames])

    def shown(self, segment: int) -> list[Shown]:
        """In order: a later one covers an earlier one."""
        first, read = self.package.manifest.timeline.frames_of(segment)[0], self._received.read
        return [
            Shown(each, frame - first, read(each.initialization), read(each.segment_path(segment)))
            for each, frame in self.streams[segment]
        ]


@contextmanager
def opened_run(folder: Path) -> Iterator[StoredRun]:
    damaged = InputError(f"{folder} played nothing or another tool's manifest, or is damaged")
    try:
        received = ZipFile(folder / RECEIVED)
    except (BadZipFile, FileNotFoundError):
        raise damaged from None
    with received:
        try:
            run = StoredRun(folder, received)
        except (BadZipFile, FileNotFoundError, KeyError, TypeError, ValueError):
            raise damaged from None
        try:
            yield run
        except BadZipFile:
            raise damaged from None


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))
