"""Sessions that play the same frames, although their packages differ in segment length.

A session plays only the segments that its head trace covers from first frame to last. Longer
segments would so be scored on fewer frames, and a link scaled to a mean would be another link.
"""

from dataclasses import replace

from tilecast.client.session import SessionBuilder
from tilecast.client.settings import StreamSettings
from tilecast.client.viewer import Viewer
from tilecast.dash.package import PackageFiles
from tilecast.errors import InputError


class AlignedBuilder(SessionBuilder):
    """Its sessions start and end at a multiple of `step_frames`, or at the end of the video."""

    def __init__(self, files: PackageFiles, head: str, step_frames: int) -> None:
        super().__init__(files, head, is_shared=True)
        self._step_frames = step_frames

    def _viewer(self, settings: StreamSettings) -> Viewer:
        viewer, timeline = super()._viewer(settings), self.files.package.manifest.timeline
        step, covered = self._step_frames // timeline.segment_frames, viewer.segments
        stop = covered.stop if covered.stop == timeline.segments else covered.stop // step * step
        segments = range(-(-covered.start // step) * step, stop)
        if not segments:
            raise InputError(
                f"the packages' segments start together only every {timeline.start_s(step):g} s, "
                f"and {self._head} covers no such stretch"
            )
        if segments == covered:
            return viewer
        start_s, end_s = timeline.start_s(segments.start), timeline.start_s(segments.stop)
        note = (
            f"The session was cut to {start_s:.1f} to {min(end_s, timeline.duration_s):.1f} s, "
            "which this viewer can play in every contender's package."
        )
        return replace(viewer, segments=segments, notes=[*viewer.notes, note])
