"""The throughput estimate: how fast the link has been."""

from collections import deque

from tilecast.network.connections import Totals
from tilecast.network.tcp import INITIAL_WINDOW_BYTES

SHORT_WINDOW_S = 0.4  # for a scheduler, which plans often and must notice a drop at once
LEAST_BPS = 1000.0
LEAST_FLOWING_SHARE = 0.01  # a response that comes all at once did not come infinitely fast
LEAST_OUTAGE_S = 1.0
IDLE_GROWTH = 1.5  # for each quarter of a window in which nothing is requested


class ThroughputEstimator:
    """The bytes of the last `window_s`, over the time in which any response was flowing.

    Parallel requests share the link, so timing each one would understate its rate. So would
    counting each request's round trip, in which nothing flows.
    """

    def __init__(self, window_s: float) -> None:
        self._window_s = window_s
        self._last = Totals()
        self._intervals: deque[tuple[float, float, float, float]] = deque()
        self._measured_bps = self.rate_bps = LEAST_BPS

    def revise_first(self) -> None:
        """The first downloads may have waited for an outage to end, or for TCP's slow start."""
        if len(self._intervals) == 2:
            (*_, first_bits, first_s), (*_, bits, flowing_s) = self._intervals
            if first_s > LEAST_OUTAGE_S and bits / flowing_s > 2 * first_bits / first_s:
                self._intervals.popleft()
                self._measured_bps = self.rate_bps = max(self._mean_bps(), LEAST_BPS)
        # Slow start brings a window for each round trip. Far less than that is the link's doing.
        train_bps, rtt_s = self._last.first_train_bps, self._last.rtt_s
        if self.rate_bps < train_bps and self.rate_bps * rtt_s > 8 * INITIAL_WINDOW_BYTES / 2:
            self._intervals = deque((*each[:3], each[2] / train_bps) for each in self._intervals)
            self._measured_bps = self.rate_bps = train_bps

    def update(self, totals: Totals) -> None:
        last, self._last = self._last, totals
        bits = 8 * (totals.carried_bytes - last.carried_bytes)
        flowing_s, open_s = totals.flowing_s - last.flowing_s, totals.open_s - last.open_s
        if bits or flowing_s:
            start_s = min(last.now_s, totals.now_s - 1e-6)
            flowing_s = max(flowing_s, LEAST_FLOWING_SHARE * open_s, 1e-9)
            self._intervals.append((start_s, totals.now_s, bits, flowing_s))
            self._measured_bps = self.rate_bps = max(self._mean_bps(), LEAST_BPS)
        elif self._intervals and not open_s:
            # An idle link tells nothing. A low estimate must rise, or nothing would be tried again.
            quarters = int(4 * (totals.now_s - self._intervals[-1][1]) / self._window_s + 1e-6)
            hoped_bps = self._measured_bps * IDLE_GROWTH ** min(quarters, 100)
            usual_bps = 8 * totals.carried_bytes / max(totals.flowing_s, 1e-4)
            self.rate_bps = max(self._measured_bps, min(hoped_bps, usual_bps))

    def _mean_bps(self) -> float:
        since_s = self._intervals[-1][1] - self._window_s
        while len(self._intervals) > 1 and self._intervals[0][1] <= since_s:
            self._intervals.popleft()
        total_bits = total_s = 0.0
        for start_s, end_s, bits, flowing_s in self._intervals:
            share = 1.0 if start_s >= since_s else max(end_s - since_s, 1e-9) / (end_s - start_s)
            total_bits += share * bits
            total_s += share * flowing_s
        return total_bits / total_s
