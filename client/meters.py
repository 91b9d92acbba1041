"""How fast the link has been."""

from collections import deque
from typing import Any

from tilecast.delivery.link import Connections


class ThroughputMeter:
    """The link's mean rate over recent spells in which any transfer was open.

    Parallel requests share the link, so to time each by itself would understate it. So would the
    round trips in which nothing flowed, which are left out.
    """

    LEAST_FLOWING_SHARE = 0.01  # a response that comes all at once did not come infinitely fast

    def __init__(self, window_s: float) -> None:
        self._window_s = window_s
        self._spells: deque[tuple[float, float, float, float]] = deque()
        self._unsampled_bits = self._unsampled_s = 0.0

    def add(self, start_s: float, end_s: float, size_bytes: float, flowing_s: float) -> None:
        start_s = min(start_s, end_s - 1e-6)
        self._spells.append((start_s, end_s, size_bytes, flowing_s))
        self._unsampled_bits += 8 * size_bytes
        self._unsampled_s += end_s - start_s
        while self._spells[0][1] <= end_s - self._window_s:
            self._spells.popleft()

    def forget(self) -> None:
        self._spells.clear()

    def sample_bps(self) -> float:
        """What was downloaded since this was last asked, over its time with the round trips."""
        bits, open_s = self._unsampled_bits, self._unsampled_s
        self._unsampled_bits = self._unsampled_s = 0.0
        return bits / open_s if open_s else self.rate_bps

    @property
    def rate_bps(self) -> float:
        since_s = self._spells[-1][1] - self._window_s
        bits = busy_s = open_s = 0.0
        for start_s, end_s, size_bytes, flowing_s in self._spells:
            counted_s = end_s - max(start_s, since_s)
            bits += 8 * size_bytes * counted_s / (end_s - start_s)
            busy_s += flowing_s * counted_s / (end_s - start_s)
            open_s += counted_s
        return bits / max(busy_s, self.LEAST_FLOWING_SHARE * open_s)


class CapacityGauge:
    """The same over the last few tenths of a second, for a scheduler."""

    HALF_LIFE_S = 0.15
    LEAST_BPS = 1000.0
    HOPE = 1.5  # an idle link tells nothing, so a low reading rises until something is tried

    def __init__(self, link: Connections[Any]) -> None:
        self._link = link
        self._read_s = self._carried_bytes = self._busy_s = 0.0
        self._recent_bits = self._recent_s = 0.0
        self.rate_bps = self.LEAST_BPS

    def start_from(self, rate_bps: float) -> None:
        self.rate_bps = max(rate_bps, self.LEAST_BPS)
        self._recent_s = min(self._recent_s, self.HALF_LIFE_S)
        self._recent_bits = self._recent_s * rate_bps

    def update(self) -> None:
        link = self._link
        kept = 0.5 ** ((link.now_s - self._read_s) / self.HALF_LIFE_S)
        bits, busy_s = 8 * (link.carried_bytes - self._carried_bytes), link.busy_s - self._busy_s
        self._read_s, self._carried_bytes, self._busy_s = (
            link.now_s,
            link.carried_bytes,
            link.busy_s,
        )
        self._recent_bits = kept * self._recent_bits + bits
        self._recent_s = kept * self._recent_s + busy_s
        if bits or busy_s:
            self.rate_bps = max(self._recent_bits / max(self._recent_s, 1e-4), self.LEAST_BPS)
        elif link.free == link.connections:
            usual_bps = 8 * link.carried_bytes / max(link.busy_s, 1e-4)
            self.rate_bps = max(self.rate_bps, min(self.HOPE * self.rate_bps, usual_bps))
