"""The viewer of a session: their trace fitted to the package, and its predictor."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tilecast.client.settings import StreamSettings
from tilecast.dash.package import Presentation
from tilecast.dash.sidecars import Maps
from tilecast.errors import InputError
from tilecast.predictors.corpus import by_video
from tilecast.predictors.crowd import Crowd
from tilecast.predictors.forecast import Forecast
from tilecast.predictors.interface import Scene
from tilecast.predictors.registry import Chosen
from tilecast.traces.folder import read_folder
from tilecast.traces.head import HeadTrace
from tilecast.traces.read import Source

HOLD_S = 0.25  # a head trace may start this late or end this early; its end poses are held


@dataclass(frozen=True, slots=True)
class Viewer:
    head: HeadTrace  # on the package's clock
    offset_s: float  # where in the source the trace's own time 0 was placed
    segments: range
    forecast: Forecast
    crowd_bytes: bytes | None  # what the headset must fetch for its predictor
    reads_future: bool
    was_trained_on: bool
    notes: list[str]

    @classmethod
    def arrange(
        cls,
        trace: HeadTrace,
        source: Source,
        package: Presentation,
        chosen: Chosen,
        maps: Maps | None,
        settings: StreamSettings,
    ) -> Self:
        timeline = package.manifest.timeline
        offsets_s = settings.head_offset_s, trace.offset_s, package.start_s
        offset_s = next(each for each in offsets_s if each is not None)
        shift_s = offset_s - package.start_s
        head = trace.shifted(shift_s)
        segments = _watched_segments(head, package, source, settings.head_offset_s is not None)
        head = head.until(timeline.duration_s)
        crowd = _crowd(settings.crowd, trace, chosen).shifted(shift_s) if settings.crowd else None
        scene = Scene(maps, crowd)
        forecast = chosen.forecast(head, scene)
        # One prediction now: a predictor that can't run is bad input, and the first is slow.
        first_s = timeline.frame_times_s(segments[0])
        forecast(first_s[:1], first_s[None])
        return cls(
            head=head,
            offset_s=offset_s,
            segments=segments,
            forecast=forecast,
            crowd_bytes=crowd.to_bytes(first_s[0], timeline.start_s(segments.stop))
            if crowd
            else None,
            reads_future=chosen.reads_future,
            was_trained_on=chosen.seen_viewers([trace]) > 0,
            notes=chosen.notes([trace], [scene]),
        )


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
