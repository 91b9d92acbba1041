"""Fallback prefetch: the fallback is buffered far ahead, without starving the tiles."""

import math

from tilecast.arrays import Floats
from tilecast.client.player.index import Media, SegmentIndex
from tilecast.client.player.requests import Request

RESERVE_S = 2.0  # this much of the fallback is requested before any tile
FILL_SHARE = 0.25  # of the link, to deepen an empty buffer; it falls as the buffer fills
LEAST_FILL_SHARE = 0.03


class FallbackPrefetch:
    """As each segment begins, one more becomes due, and some extra until the buffer is deep enough.

    At that moment the next segment's tiles are hardest to choose, so they can best wait.
    """

    def __init__(self, index: SegmentIndex, segments: range, buffer_s: float) -> None:
        assert index.fallback_bytes is not None
        self._stream = index.manifest.fallback
        self._segment_s = index.manifest.timeline.segment_s
        self._sizes: list[int] = index.fallback_bytes.tolist()
        self._deepest = math.ceil(buffer_s / self._segment_s)
        self._reserve = min(self._deepest, math.ceil(RESERVE_S / self._segment_s))
        self._next, self._stop, self._playing = segments[0], segments.stop, -1
        # With shared key frames, playback may start while those still fill the link.
        first_count = 1 + (self._reserve if index.keys else 0)
        self._urgent_to = self._due_to = min(self._next + first_count, self._stop)
        self._credit_bytes = self._allowance_bytes = 0.0

    def update(self, playing: int, rate_bps: float) -> None:
        if playing == self._playing:
            return
        self._playing = playing
        self._urgent_to = min(playing + 1 + self._reserve, self._stop)
        full_at = min(playing + 1 + self._deepest, self._stop)
        emptiness = 1 - (self._next - playing - 1) / self._deepest
        share = max(FILL_SHARE * emptiness, LEAST_FILL_SHARE)
        self._allowance_bytes = self._sizes[min(self._next, self._stop - 1)]
        self._allowance_bytes += share * rate_bps / 8 * self._segment_s
        self._credit_bytes = max(self._credit_bytes, 0) + self._allowance_bytes
        while self._due_to < full_at and (
            self._due_to < self._urgent_to or self._sizes[self._due_to] <= self._credit_bytes
        ):
            self._credit_bytes -= self._sizes[self._due_to]
            self._due_to += 1
        if self._due_to == full_at:
            self._credit_bytes = 0.0
            self._allowance_bytes = self._sizes[full_at] if full_at < self._stop else 0.0

    def take(self, only_urgent: bool) -> Request | None:
        if self._next >= (self._urgent_to if only_urgent else self._due_to):
            return None
        segment, self._next = self._next, self._next + 1
        return Request(segment, self._sizes[segment], Media(segment, None, 0, self._stream))

    def reserve(self, reserved_bytes: Floats) -> None:
        """Add the bytes that it will request before each segment begins, from the playing one."""
        reserved_bytes[0] += sum(self._sizes[self._next : self._urgent_to])
        due_bytes = sum(self._sizes[self._next : self._due_to])
        for later in range(1, len(reserved_bytes)):
            reserved_bytes[later] += due_bytes + (later - 1) * self._allowance_bytes
