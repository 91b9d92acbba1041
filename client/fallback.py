"""Keeping the fallback buffered far ahead, without starving the tiles."""

import math

from tilecast.arrays import Floats, Ints
from tilecast.client.buffer import Buffer, Fetch
from tilecast.client.session import Session

RESERVE_S = 2.0  # with less than this asked for, the fallback goes before everything
FILL_SHARE = 0.25  # of the link, to deepen an empty buffer; it falls as the buffer fills
LEAST_FILL_SHARE = 0.03


class FallbackKeeper:
    """As each segment begins, one more is owed, and some extra until the buffer is deep enough.

    That is the moment at which the next segment's tiles are hardest to choose, and can best wait.
    """

    def __init__(self, session: Session, buffer: Buffer, size_bytes: Ints) -> None:
        self._playback = buffer.playback
        self._stream = session.package.manifest.fallback
        self._segment_s = session.timeline.segment_s
        self._sizes: list[int] = size_bytes.tolist()
        self._deepest = math.ceil(session.settings.fallback_buffer_s / self._segment_s)
        self._reserve = min(self._deepest, math.ceil(RESERVE_S / self._segment_s))
        self._stop = session.viewer.segments.stop
        self._next = self._playing = session.viewer.segments[0]
        self._urgent_to = self._owed_to = self._next + 1
        self._credit_bytes = self._allowance_bytes = 0.0
        self._has_started = False

    def update(self, playing: int, rate_bps: float) -> None:
        if not self._playback.has_started or (self._has_started and playing == self._playing):
            return
        self._has_started, self._playing = True, playing
        self._urgent_to = min(playing + 1 + self._reserve, self._stop)
        full_at = min(playing + 1 + self._deepest, self._stop)
        emptiness = 1 - (self._next - playing - 1) / self._deepest
        share = max(FILL_SHARE * emptiness, LEAST_FILL_SHARE)
        self._allowance_bytes = self._sizes[min(self._next, self._stop - 1)]
        self._allowance_bytes += share * rate_bps / 8 * self._segment_s
        self._credit_bytes = max(self._credit_bytes, 0) + self._allowance_bytes
        while self._owed_to < full_at and (
            self._owed_to < self._urgent_to or self._sizes[self._owed_to] <= self._credit_bytes
        ):
            self._credit_bytes -= self._sizes[self._owed_to]
            self._owed_to += 1
        if self._owed_to == full_at:
            self._credit_bytes = 0.0
            self._allowance_bytes = self._sizes[full_at] if full_at < self._stop else 0.0

    def take(self, only_urgent: bool) -> Fetch | None:
        if self._next >= (self._urgent_to if only_urgent else self._owed_to):
            return None
        self._next += 1
        return Fetch(self._next - 1, self._sizes[self._next - 1], self._stream)

    def reserve(self, reserved_bytes: Floats) -> None:
        """Add what it will ask for before each segment begins, from the playing one on."""
        reserved_bytes[0] += sum(self._sizes[self._next : self._urgent_to])
        owed_bytes = sum(self._sizes[self._next : self._owed_to])
        for later in range(1, len(reserved_bytes)):
            reserved_bytes[later] += owed_bytes + (later - 1) * self._allowance_bytes
