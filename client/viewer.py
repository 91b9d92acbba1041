"""The viewer of a session: their head trace fitted to the package, and their predictions."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tilecast.client.settings import StreamSettings
from tilecast.dash.package import PackageFiles, Presentation
from tilecast.errors import InputError
from tilecast.predictors.cache import PredictionCache
from tilecast.predictors.corpus import by_video
from tilecast.predictors.crowd import Crowd
from tilecast.predictors.interface import Scene
from tilecast.predictors.registry import Chosen
from tilecast.sphere.viewport import Viewport
from tilecast.traces.folder import read_folder
from tilecast.traces.head import HeadTrace
from tilecast.traces.notes import notes_on
from tilecast.traces.read import Source

HOLD_S = 0.25  # a head trace may start this late or end this early; its end poses are held


@dataclass(frozen=True, slots=True)
class Viewer:
    head: HeadTrace  # on the package's clock
    offset_s: float  # where in the source the trace's own time 0 was placed
    segments: range
    predictions: PredictionCache
    crowd_bytes: bytes | None  # what the headset must fetch for its predictor
    reads_future: bool
    was_trained_on: bool
    notes: list[str]

    @classmethod
    def fit(
        cls,
        trace: HeadTrace,
        source: Source,
        files: PackageFiles,
        settings: StreamSettings,
        is_shared: bool,
    ) -> Self:
        package, timeline = files.package, files.package.manifest.timeline
        chosen = Chosen.named(settings.predictor, settings.parameters("predictor"))
        offsets_s = settings.head_offset_s, trace.offset_s, package.start_s
        offset_s = next(each for each in offsets_s if each is not None)
        shift_s = offset_s - package.start_s
        head = trace.shifted(shift_s)
        segments = _watched_segments(head, package, source, settings.head_offset_s is not None)
        head = head.until(timeline.duration_s)
        crowd = _crowd(settings.crowd, trace, chosen).shifted(shift_s) if settings.crowd else None
        scene = Scene(files.maps() if chosen.uses_maps or chosen.is_plugin else None, crowd)
        predictions = PredictionCache(
            chosen.forecast(head, scene),
            package.manifest,
            Viewport(*settings.fov_deg),
            blur_deg=0 if chosen.reads_future else settings.blur_deg,
            latency_s=settings.pose_latency_ms / 1000,
            may_keep_state=chosen.is_plugin,
            is_shared=is_shared and not chosen.is_plugin,
        )
        # One prediction now: a predictor that can't run is bad input, and the first one is slow.
        start_s, end_s = timeline.start_s(segments.start), timeline.start_s(segments.stop)
        predictions.poses_rad(predictions.step_at(start_s), segments.start)
        notes = [*chosen.notes([trace], [scene]), *notes_on([head])]
        if len(segments) < timeline.segments:
            notes.append(
                f"The head trace covers {start_s:.1f} to {min(end_s, timeline.duration_s):.1f} s "
                f"of the package's {timeline.duration_s:.1f} s, so only that part is played."
            )
        return cls(
            head=head,
            offset_s=offset_s,
            segments=segments,
            predictions=predictions,
            crowd_bytes=crowd.to_bytes(start_s, end_s) if crowd else None,
            reads_future=chosen.reads_future,
            was_trained_on=chosen.seen_viewers([trace]) > 0,
            notes=notes,
        )


def borrowed_note(trace: HeadTrace, source_name: str) -> list[str]:
    """A note if the trace names its video, and that name is not in the source file's."""
    # A plain CSV's video is only the name of its folder.
    if trace.format == "csv" or not trace.video:
        return []
    source_words = set(re.findall(r"[a-z0-9]+", Path(source_name).stem.lower()))
    # IMT's names are a title and a YouTube id. The others' start with the name of the data set.
    title, _, rest = trace.video.lower().partition("-")
    for name in (title, rest) if trace.format == "imt" else (rest,):
        if (words := set(re.findall(r"[a-z0-9]+", name))) and words <= source_words:
            return []
    return [
        f"This viewer watched {trace.video}, but the package was made from {source_name}. "
        "If those are different videos, report the viewer as borrowed."
    ]


def _crowd(folder: Path, watching: HeadTrace, chosen: Chosen) -> Crowd:
    if not chosen.uses_crowd:
        raise InputError(f"{chosen.name} makes no use of a --crowd; heatmap does")
    watchers = by_video(read_folder(folder).heads)
    # A plain CSV's video is only the name of its folder, so a folder of them is taken on trust.
    is_plain = len(watchers) == 1 and "csv" in (
        watching.format,
        next(iter(watchers.values()))[0].format,
    )
    crowd = Crowd.of(
        next(iter(watchers.values())) if is_plain else watchers[watching.video], watching
    )
    if crowd is None:
        raise InputError(f"{folder} has no other viewers of {watching.video or 'this video'}")
    return crowd


def _watched_segments(
    head: HeadTrace, package: Presentation, name: Source, is_placed: bool
) -> range:
    """The segments that the trace covers from first frame to last."""
    timeline = package.manifest.timeline
    first_s, last_s = head.times_s[0] - HOLD_S, head.times_s[-1] + HOLD_S
    watched = [
        segment
        for segment in range(timeline.segments)
        if first_s <= timeline.start_s(segment)
        and timeline.seconds(timeline.frames_of(segment)[-1]) <= last_s
    ]
    # A trace that starts late and outlasts the package is the mark of a video cut beforehand.
    is_suspect = head.times_s[0] > 1 and head.times_s[-1] > timeline.duration_s + HOLD_S
    if watched and (is_placed or not is_suspect):
        return range(watched[0], watched[-1] + 1)
    from_s, to_s = head.times_s[[0, -1]] + package.start_s
    raise InputError(
        f"{name} covers {from_s:.1f} to {to_s:.1f} s of the video, and the package "
        f"{package.start_s:.1f} to {package.start_s + timeline.duration_s:.1f} s in segments of "
        f"{timeline.segment_s:.1f} s. Say where the trace's time 0 is with --head-offset; the "
        f"package starts at {package.start_s:g}."
    )
