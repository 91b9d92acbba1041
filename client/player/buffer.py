"""The buffer: the media that has arrived."""

import numpy as np

from tilecast.client.player.index import Media, SegmentIndex


class Buffer:
    def __init__(self, index: SegmentIndex) -> None:
        segments, self._regions, self._none = index.size_bytes.shape
        self.held = np.full((segments, self._regions), self._none)  # each region's best quality
        # One more than the segments, so that the one after the last is never complete.
        self._regions_held = [0] * (segments + 1)
        self._has_fallback = [False] * (segments + 1)

    def add(self, media: Media) -> None:
        segment, region, quality, _ = media
        if region is None:
            self._has_fallback[segment] = True
        elif quality < (before := self.held.item(segment, region)):
            self.held[segment, region] = quality
            self._regions_held[segment] += before == self._none

    def covers(self, segment: int) -> bool:
        """Whether there is something to show in every direction."""
        return self._has_fallback[segment] or self._regions_held[segment] == self._regions
