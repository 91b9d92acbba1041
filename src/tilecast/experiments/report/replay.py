"""A run's part of a report: its timeline, and a replay to scrub through."""

import math
from collections.abc import Iterable, Iterator, Mapping
from io import BytesIO
from pathlib import Path

import numpy as np

from tilecast.arrays import Floats
from tilecast.client.metrics.results import Summary
from tilecast.client.metrics.run_folder import StoredRun, opened_run, read_summary
from tilecast.experiments.report import figures
from tilecast.experiments.report.parts import Figure, Section, Table, data_url
from tilecast.experiments.stitch import stitched
from tilecast.pages.scene import Outline, Picture, Scene, Tiles, Track

MOST_PICTURES = 60
PICTURE_SIZE = (512, 256)
STEP_S = 0.1
AXES = ("yaw", "pitch", "roll")


def sections(runs: Mapping[str, Path]) -> Iterator[Section]:
    summaries = {name: read_summary(folder) for name, folder in runs.items()}
    yield Section("Summary", tables=[_summaries(summaries)])
    for name, summary in summaries.items():
        notices = summary.notes + ["The session was cut short."] * (not summary.complete)
        section = Section(f"{name}: {summary.title}", notices)
        if summary.played_s and summary.model_dump().get("media"):
            with opened_run(runs[name]) as run:
                section.scene, section.figures = _scene(run, summary), [_timeline(run)]
        else:
            notices.append("It kept no media, so there is no replay.")
        yield section


def _summaries(summaries: Mapping[str, Summary]) -> Table:
    def row(name: str, run: Summary) -> list[str]:
        rate_mbps = run.bytes * 8e-6 / run.played_s if run.played_s else None
        wasted = 100 * run.wasted_bytes / run.bytes if run.bytes else None
        values = run.ws_psnr_db, run.ws_psnr_p5_db, rate_mbps, wasted, run.startup_s, run.stall_s
        inputs = run.model_dump()
        numbers = ("n/a" if each is None else f"{each:.2f}" for each in values)
        return [
            name,
            run.title,
            Path(inputs["head"]).name,
            Path(inputs["bandwidth"]).name,
            *numbers,
        ]

    header = ["Run", "Policy", "Viewer", "Link", "WS-PSNR, dB", "Worst 5%, dB", "Rate, Mb/s"]
    header += ["Wasted, %", "Start-up, s", "Stall, s"]
    notes = [
        f"{name} has no WS-PSNR, since no frame was scored. Play a package from `tilecast "
        "prepare`, with a head trace that covers it."
        if run.played_s
        else f"{name} played nothing. Stream it again, and let it finish."
        for name, run in summaries.items()
        if run.ws_psnr_db is None
    ]
    rows = [row(*each) for each in summaries.items()]
    return Table("summary", "One session each.", header, rows, notes)


def _column(rows: Iterable[Mapping[str, str]], name: str) -> Floats:
    """NaN where a run has no such value."""
    return np.array([float(row.get(name) or math.nan) for row in rows])


def _timeline(run: StoredRun) -> Figure:
    timeline, rows = run.package.recipe.timeline, list(run.segments.values())
    starts_s, lengths_s = (
        _column(rows, "shown_s"),
        np.array([*map(timeline.length_s, run.segments)]),
    )

    def lines(columns: Mapping[str, Floats]) -> dict[str, tuple[Floats, Floats]]:
        times_s = np.append(starts_s, starts_s[-1] + lengths_s[-1])
        known = {name: values for name, values in columns.items() if np.isfinite(values).any()}
        return {name: (times_s, np.append(each, each[-1])) for name, each in known.items()}

    frames = [(s, frame) for s in run.segments for frame in timeline.frames_of(s)]
    frame_times_s = [
        float(run.segments[s]["shown_s"]) + timeline.seconds(frame) - timeline.start_s(s)
        for s, frame in frames
    ]
    frames_db = _column((run.frames[frame] for _, frame in frames), "ws_psnr_db")
    rates_mbps = {
        "link": _column(rows, "link_bps") / 1e6,
        "estimate": _column(rows, "throughput_bps") / 1e6,
        "spent": _column(rows, "bytes") * 8e-6 / lengths_s,
    }
    buffers_s = {"playable": _column(rows, "playable_s"), "when chosen": _column(rows, "buffer_s")}
    panels = {
        "Mb/s": lines(rates_mbps),
        "Buffer, s": lines(buffers_s),
        "WS-PSNR, dB": {"frames": (np.array(frame_times_s), frames_db)},
    }
    stalls = zip(starts_s, _column(rows, "stall_s"), strict=True)
    stalls_s = [(end_s - stall_s, end_s) for end_s, stall_s in stalls if stall_s]
    caption = "Each segment, at the time when it played. Stalls are shaded."
    if np.isnan(frames_db).any():
        caption += " WS-PSNR has gaps where frames were not scored."
    return figures.timeline("timeline", caption, panels, stalls_s)


def _scene(run: StoredRun, summary: Summary) -> Scene:
    timeline, tiling = run.package.recipe.timeline, run.package.manifest.tiling
    stride = max(1, round(STEP_S * timeline.frame_rate))
    steps = [(s, frame) for s in run.segments for frame in timeline.frames_of(s)][::stride]
    rows = [run.frames[frame] for _, frame in steps]

    def caption(frame: int, db: float) -> str:
        return f"{timeline.seconds(frame):.1f} s" + (f", {db:.1f} dB" if math.isfinite(db) else "")

    outlines = []
    for name, prefix in (
        ("true viewport", ""),
        ("as predicted at the first request", "predicted_"),
    ):
        poses_deg = np.column_stack([_column(rows, f"{prefix}{axis}_deg") for axis in AXES])
        if np.isfinite(poses_deg).all():
            outlines.append(Outline(name=name, poses_deg=poses_deg.round(1).tolist()))
    return Scene(
        regions=tiling.regions,
        step_s=timeline.seconds(stride),
        captions=list(map(caption, (frame for _, frame in steps), _column(rows, "ws_psnr_db"))),
        legend="Each tile's QP. A still is a key frame alone, and dark tiles show the fallback.",
        tracks=[Track(name="", changes=list(_changes(run, steps)))],
        fov_deg=summary.fov_deg,
        outlines=outlines,
        pictures=list(_pictures(run, steps)),
    )


def _changes(run: StoredRun, steps: list[tuple[int, int]]) -> Iterator[Tiles]:
    manifest, recipe = run.package.manifest, run.package.recipe
    qps = sorted({*recipe.qps, *(qp for *_, qp in recipe.rungs)})
    steps_down = np.linspace(1, 0, len(qps)).round(2).tolist()
    shades = dict(zip(map(str, qps), steps_down, strict=True)) | {"still": 0.0}
    before: list[str] = []
    for step, (segment, frame) in enumerate(steps):
        on_screen = np.full(len(manifest.tiling), "", object)
        for stream, from_frame in run.streams[segment]:
            if from_frame <= frame:
                label = "still" if stream.spans else str(stream.qp)
                on_screen[manifest.tiling.within(stream.region)] = label * (
                    stream is not manifest.fallback
                )
        if (now := on_screen.tolist()) != before:
            yield Tiles(step=step, labels=now, shades=list(map(shades.get, before := now)))


def _pictures(run: StoredRun, steps: list[tuple[int, int]]) -> Iterator[Picture]:
    firsts = {segment: step for step, (segment, _) in reversed(list(enumerate(steps)))}
    for segment in sorted(firsts)[:: math.ceil(len(firsts) / MOST_PICTURES)]:
        (frame,) = stitched(run.shown(segment), run.package.recipe, 1).scaled(*PICTURE_SIZE)
        frame.to_image().save(jpeg := BytesIO(), "JPEG", quality=70)  # type: ignore[no-untyped-call]
        yield Picture(step=firsts[segment], url=data_url("image/jpeg", jpeg.getvalue()))
