"""A run on disk. docs/formats.md describes its files."""

import csv
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, fields
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO
from zipfile import BadZipFile, ZipFile

import numpy as np

from tilecast.arrays import Floats
from tilecast.client.metrics.results import SegmentResult, Summary
from tilecast.client.player.player import Played
from tilecast.dash.manifest import Manifest, Representation
from tilecast.dash.mp4 import Coded
from tilecast.dash.package import MANIFEST, RECIPE, Package
from tilecast.dash.recipe import Recipe
from tilecast.errors import InputError
from tilecast.sphere.orientation import wrap
from tilecast.stored import PARTIAL, REPORT, claimed, publish, remove, remove_report
from tilecast.traces.head import HeadTrace

SUMMARY = "summary.json"
SEGMENTS = "segments.csv"
FRAMES = "frames.csv"
SHOWN = "shown.csv"
RECEIVED = "received.zip"
TRACE = "trace.json"
PARTS = "received.parts"  # while it plays: an archive for each segment, so that a kill tears none
SUMMARY_SHARE = 0.05  # of a session's time, at most, goes into keeping its summary up to date
_POSE = ("yaw_deg", "pitch_deg", "roll_deg")


class RunWriter:
    """Each segment reaches the disk as it ends, so a session that dies keeps its log."""

    def __init__(self, folder: Path, manifest: Manifest, recipe: Recipe | None) -> None:
        self._folder, self._manifest, self._timeline = folder, manifest, manifest.timeline
        # Another tool's media can't be scored, and its paths are not to be trusted as names.
        self.keeps_media = recipe is not None
        self._summary_due_s = 0.0
        (folder / PARTS).mkdir()
        self._keep("", {RECIPE: recipe.to_bytes()} if recipe else {})
        columns = [field.name for field in fields(SegmentResult)][:-1]
        self._append(SEGMENTS, [columns + [f"qp_{i}" for i in range(len(manifest.tiling))]])
        predicted = (f"predicted_{axis}" for axis in _POSE)
        self._append(FRAMES, [["frame", *_POSE, "ws_psnr_db", *predicted, "tracked"]])
        self._append(SHOWN, [["segment", "from_frame", "stream"]])

    def add(
        self,
        played: Played,
        result: SegmentResult,
        head: HeadTrace,
        predicted_rad: Floats,
        frames_db: Floats | None,
    ) -> None:
        if self.keeps_media:
            whole = (each for each in played.requests if not each.is_abandoned)
            self._keep(f"{played.segment:06d}", {each.path: each.body or b"" for each in whole})
        frames = self._timeline.frames_of(played.segment)
        times_s = self._timeline.frame_times_s(played.segment)
        tracked = (~head.is_lost(times_s)).astype(int).tolist()
        scores = [None] * len(frames) if frames_db is None else frames_db.round(4).tolist()
        scores = [score if each else None for score, each in zip(scores, tracked, strict=True)]
        true, predicted = np.degrees([head.at(times_s), wrap(predicted_rad)]).round(5).mT.tolist()
        self._append(FRAMES, zip(frames, *true, scores, *predicted, tracked, strict=True))
        shown = zip(played.shown.numbers.tolist(), played.shown.from_frames.tolist(), strict=True)
        self._append(SHOWN, ([played.segment, frames[f], self._id(played, n)] for n, f in shown))
        *values, qps = asdict(result).values()
        self._append(SEGMENTS, [[int(v) if isinstance(v, bool) else v for v in (*values, *qps)]])

    def _id(self, played: Played, number: int) -> str:
        shown = (
            self._manifest.key_frames[-1 - number] if number < 0 else played.requests[number].media
        )
        assert shown
        return shown.stream.id

    def refresh_summary(self, summary: Callable[[], Summary]) -> None:
        """In real time this writes after each segment. Virtual time is too fast for that."""
        if time.monotonic() >= self._summary_due_s:
            start_s = time.thread_time()
            publish(self._folder / SUMMARY, summary().to_bytes())
            taken_s = time.thread_time() - start_s
            self._summary_due_s = time.monotonic() + taken_s / SUMMARY_SHARE

    def _keep(self, name: str, files: dict[str, bytes]) -> None:
        with ZipFile(data := BytesIO(), "w") as archive:
            for path, body in files.items():
                archive.writestr(path, body)
        publish(self._folder / PARTS / f"0{name}.zip", data.getvalue())

    def _append(self, name: str, rows: Iterable[Iterable[object]]) -> None:
        with (self._folder / name).open("a", newline="", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerows(rows)


@contextmanager
def writing_run(
    folder: Path,
    manifest: Manifest,
    recipe: Recipe | None,
    summary: Callable[[], Summary],
    overwrite: bool,
) -> Iterator[RunWriter]:
    with claimed(folder, SUMMARY, Summary, "stream", overwrite):
        remove_report(folder / REPORT)
        publish(folder / SUMMARY, summary().to_bytes())  # first, as it marks the folder as a run's
        remove(folder / name for name in (SEGMENTS, FRAMES, SHOWN, RECEIVED, PARTS, TRACE))
        writer = RunWriter(folder, manifest, recipe)
        try:
            yield writer
        finally:
            publish(folder / SUMMARY, summary().to_bytes())
            with (joined := folder / (RECEIVED + PARTIAL)).open("wb") as file:
                _join_parts(folder, file)
            joined.replace(folder / RECEIVED)
            remove([folder / PARTS])


def _join_parts(folder: Path, file: IO[bytes]) -> None:
    with ZipFile(file, "w") as joined:
        for path in sorted((folder / PARTS).glob("*.zip")):
            with ZipFile(path) as part:
                for name in part.namelist():
                    joined.writestr(name, part.read(name))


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
    coded: Coded


class StoredRun:
    """What a session received, when each part was shown, and where the viewer looked."""

    def __init__(self, folder: Path, received: ZipFile) -> None:
        self._received = received
        self.package = Package.parse(received.read(MANIFEST), received.read(RECIPE), folder)
        streams = {s.id: s for s in (*self.package.manifest, *self.package.manifest.keys)}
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

    def is_tracked(self, frame: int) -> bool:
        return self.frames[frame].get("tracked") != "0"

    def shown(self, segment: int) -> list[Shown]:
        """In order: a later one covers an earlier one."""
        first, read = self.package.manifest.timeline.frames_of(segment)[0], self._received.read
        streams = self.streams[segment]
        return [Shown(each, frame - first, each.coded(segment, read)) for each, frame in streams]


@contextmanager
def opened_run(folder: Path) -> Iterator[StoredRun]:
    damaged = InputError(f"{folder} played nothing or another tool's manifest, or is damaged")
    with ExitStack() as stack:
        try:
            archive: Path | IO[bytes] = folder / RECEIVED
            if not (folder / RECEIVED).exists():  # the session was killed, or is still playing
                _join_parts(folder, archive := stack.enter_context(TemporaryFile()))
            run = StoredRun(folder, stack.enter_context(ZipFile(archive)))
        except (BadZipFile, FileNotFoundError, KeyError, TypeError, ValueError):
            raise damaged from None
        try:
            yield run
        except BadZipFile:
            raise damaged from None


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))
