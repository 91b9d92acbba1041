"""What a viewer saw of a segment that played."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tilecast.arrays import Floats, Ints
from tilecast.client.player import Played
from tilecast.dash.package import Package, Presentation
from tilecast.dash.sidecars import Errors
from tilecast.quality.error_table import ViewedErrors
from tilecast.sphere.viewport import Viewport
from tilecast.traces.head import HeadTrace


@dataclass(frozen=True, slots=True)
class Seen:
    frames_db: Floats
    spread_db: float
    fallback_share: float
    wasted_bytes: int


class Scorer:
    def __init__(
        self, package: Presentation, head: HeadTrace, view: Viewport, is_shared: bool
    ) -> None:
        self._package = package
        self._head = head
        self._view = view
        self._is_shared = is_shared
        self._viewed: dict[int, ViewedErrors] = {}
        self.angles_rad = lru_cache(maxsize=32)(self._angles_rad)  # the log wants them again

    def _angles_rad(self, segment: int) -> Floats:
        return self._head.at(self._package.manifest.timeline.frame_times_s(segment))

    def on_screen(self, played: Played) -> Ints:
        """Which of the showings fills each tile in each frame. Shape: [frames, tiles]."""
        manifest = self._package.manifest
        frames, tiles = len(manifest.timeline.frames_of(played.segment)), len(manifest.grid)
        at_first, late, picture = [0] * tiles, [], manifest.grid.picture
        for index, (fetch, from_frame) in enumerate(played.shown):
            is_whole = fetch.region is None or (fetch.stream and fetch.stream.region == picture)
            if from_frame:
                late.append((from_frame, slice(None) if is_whole else fetch.region, index))
            elif is_whole:
                at_first = [index] * tiles
            else:
                at_first[fetch.region or 0] = index
        showing = np.array([at_first]).repeat(frames, axis=0)
        for from_frame, place, index in late:
            showing[from_frame:, place] = index
        return showing

    def missing_table(self, segment: int) -> str | None:
        """The path of the segment's error table, if there is one and it is not loaded."""
        if segment in self._viewed or not isinstance(self._package, Package):
            return None
        return self._package.recipe.errors_path(segment)

    def load(self, segment: int, table: bytes) -> None:
        """It may be called from another thread."""
        assert isinstance(self._package, Package)
        recipe, manifest = self._package.recipe, self._package.manifest
        errors = Errors.parse(table, recipe, manifest, segment)
        self._viewed[segment] = ViewedErrors.reduce(
            errors, recipe, self.angles_rad(segment), self._view
        )

    def ensure(self, segment: int, read: Callable[[str], bytes]) -> None:
        if path := self.missing_table(segment):
            self.load(segment, read(path))

    def see(self, played: Played, showing: Ints) -> Seen | None:
        """None if the segment's table is not loaded."""
        if (viewed := self._viewed.get(played.segment)) is None:
            return None
        if not self._is_shared:
            del self._viewed[played.segment]
        manifest = self._package.manifest
        fetches = [fetch for fetch, _ in played.shown]
        layers = np.array([manifest.layer_of[each.stream.id] for each in fetches if each.stream])
        shares = np.bincount(showing.ravel(), viewed.in_view.ravel(), len(fetches)).tolist()
        media_bytes = sum(each.charged_bytes for each in played.fetched if each.stream)
        seen_bytes = sum(each.charged_bytes for each, s in zip(fetches, shares, strict=True) if s)
        frames_db, spreads_db = viewed.quality_db(layers[showing])
        return Seen(
            frames_db=frames_db,
            spread_db=float(spreads_db.mean()),
            fallback_share=shares[0] / len(showing) if fetches[0].region is None else 0.0,
            wasted_bytes=media_bytes - seen_bytes,
        )
