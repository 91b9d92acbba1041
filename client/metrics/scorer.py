"""What a viewer saw of a segment that played, from the package's error tables."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tilecast.arrays import Bools, Floats, Ints
from tilecast.client.player.decoders import Shown
from tilecast.client.player.index import SegmentIndex
from tilecast.client.player.player import Played
from tilecast.dash.manifest import Manifest
from tilecast.dash.recipe import Recipe
from tilecast.dash.sidecars import Errors
from tilecast.jit import compiled
from tilecast.quality.error_table import ViewedErrors
from tilecast.sphere.viewport import Viewport
from tilecast.traces.head import HeadTrace


@dataclass(frozen=True, slots=True)
class Seen:
    """The means are over the frames in which the head was tracked, and None if there are none."""

    frames_db: Floats  # NaN where the head was not tracked
    tracked_frames: int
    seen_bytes: int  # of the media of which any pixel was in the viewport
    ws_psnr_db: float | None = None
    spread_db: float | None = None
    fallback_share: float | None = None
    still_share: float | None = None


def on_screen(shown: Shown, segment: int, index: SegmentIndex) -> Ints:
    """Which of the shown streams fills each tile in each frame. Shape: [frames, tiles]."""
    frames, tiles = len(index.manifest.timeline.frames_of(segment)), len(index.manifest.tiling)
    is_tiled = len(index.ladders) == tiles
    return _on_screen(shown.regions, shown.from_frames, frames, tiles, is_tiled)


@compiled()
def _on_screen(regions: Ints, from_frames: Ints, frames: int, tiles: int, is_tiled: bool) -> Ints:
    showing = np.zeros((frames, tiles), np.int64)
    for stream, region in enumerate(regions):
        for tile in range(region, region + 1) if is_tiled and region >= 0 else range(tiles):
            for frame in range(from_frames[stream], frames):
                showing[frame, tile] = stream
    return showing


class Scorer:
    """If it `is_shared` by many sessions, it keeps each segment's table after use."""

    def __init__(
        self, recipe: Recipe, manifest: Manifest, head: HeadTrace, view: Viewport, is_shared: bool
    ) -> None:
        self._recipe, self._manifest = recipe, manifest
        self._head, self._view = head, view
        self._is_shared = is_shared
        self._tables: dict[int, tuple[ViewedErrors, Bools]] = {}

    def missing_table(self, segment: int) -> str | None:
        """The path of the segment's error table, unless that is loaded."""
        return None if segment in self._tables else self._recipe.errors_path(segment)

    def load(self, segment: int, table: bytes) -> None:
        """It may be called from another thread."""
        errors = Errors.parse(table, self._recipe, self._manifest, segment)
        times_s = self._manifest.timeline.frame_times_s(segment)
        viewed = ViewedErrors.reduce(errors, self._recipe, self._head.at(times_s), self._view)
        self._tables[segment] = viewed, ~self._head.is_lost(times_s)

    def ensure(self, segment: int, read: Callable[[str], bytes]) -> None:
        if path := self.missing_table(segment):
            self.load(segment, read(path))

    def see(self, played: Played, showing: Ints) -> Seen | None:
        """None if the segment's table is not loaded."""
        if played.segment not in self._tables:
            return None
        take = self._tables.__getitem__ if self._is_shared else self._tables.pop
        viewed, is_tracked = take(played.segment)
        shown, requests, layer_of = played.shown, played.requests, self._manifest.layer_of
        is_still = shown.numbers < 0
        fetched = shown.numbers[~is_still]
        media = requests[fetched.item(-1)].media, requests[fetched.item(0)].media
        assert media[0] and media[1]
        # All regions are of one kind, tiles or the whole picture, whose layers follow the QPs.
        first_layer = layer_of[media[0].stream.id] - media[0].quality
        layers = shown.qualities + np.where(is_still, len(self._manifest.layers), first_layer)
        layers[0] = layer_of[media[1].stream.id]
        frames_db, shares, means = viewed.quality_db(showing, layers, is_tracked)
        in_view = shown.numbers[(shares > 0) & ~is_still].tolist()
        seen_bytes = sum(requests[each].charged_bytes for each in in_view)
        if not (frames := int(np.count_nonzero(is_tracked))):
            return Seen(frames_db, 0, seen_bytes)
        fallback_share = shares.item(0) / frames if shown.regions.item(0) < 0 else 0.0
        still_share = float(shares @ is_still) / frames
        return Seen(frames_db, frames, seen_bytes, *means, fallback_share, still_share)
