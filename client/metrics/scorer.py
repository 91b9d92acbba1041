"""What a viewer saw of a segment that played, from the package's error tables."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tilecast.arrays import Bools, Floats, Ints
from tilecast.client.player.player import Played
from tilecast.dash.manifest import Manifest
from tilecast.dash.recipe import Recipe
from tilecast.dash.sidecars import Errors
from tilecast.quality.error_table import ViewedErrors
from tilecast.sphere.viewport import Viewport
from tilecast.traces.head import HeadTrace


@dataclass(frozen=True, slots=True)
class Seen:
    """The means are over the frames in which the head was tracked, and None if there are none."""

    frames_db: Floats  # NaN where the head was not tracked
    tracked_frames: int
    wasted_bytes: int
    ws_psnr_db: float | None = None
    spread_db: float | None = None
    fallback_share: float | None = None


def on_screen(played: Played, manifest: Manifest) -> Ints:
    """Which of the shown streams fills each tile in each frame. Shape: [frames, tiles]."""
    frames, tiles = len(manifest.timeline.frames_of(played.segment)), len(manifest.grid)
    at_first, late, picture = [0] * tiles, [], manifest.grid.picture
    for index, (_, media, from_frame) in enumerate(played.shown):
        is_whole = media.region is None or media.stream.region == picture
        if from_frame:
            late.append((from_frame, slice(None) if is_whole else media.region, index))
        elif is_whole:
            at_first = [index] * tiles
        else:
            at_first[media.region or 0] = index
    showing = np.array([at_first]).repeat(frames, axis=0)
    for from_frame, place, index in late:
        showing[from_frame:, place] = index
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
        layers = np.array([self._manifest.layer_of[each.media.stream.id] for each in played.shown])
        shares = np.bincount(showing.ravel(), viewed.in_view.ravel(), len(layers)).tolist()
        media_bytes = sum(each.charged_bytes for each in played.requests if each.media)
        shown = zip(played.shown, shares, strict=True)
        wasted_bytes = media_bytes - sum(each.request.charged_bytes for each, s in shown if s)
        frames_db, spreads_db = viewed.quality_db(layers[showing])
        frames_db[~is_tracked] = np.nan
        if not (frames := np.count_nonzero(is_tracked)):
            return Seen(frames_db, 0, wasted_bytes)
        fallback_share = 0.0
        if played.shown[0].media.region is None:
            fallback_share = viewed.in_view[(showing == 0) & is_tracked[:, None]].sum() / frames
        means = (each[is_tracked].sum() / frames for each in (frames_db, spreads_db))
        return Seen(frames_db, int(frames), wasted_bytes, *map(float, (*means, fallback_share)))
