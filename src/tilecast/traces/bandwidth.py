"""A link's capacity over time."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tilecast.arrays import Floats
from tilecast.errors import InputError

MOST_BPS = 1e12
DEFAULT_RTT_MS = 40.0


@dataclass(frozen=True)
class BandwidthTrace:
    """Periods of constant rate, one after another. At its end the trace starts again."""

    durations_s: Floats
    rates_bps: Floats
    format: str
    offset_s: float = 0.0  # how far into the trace a session starts
    stated_mean_bps: float | None = None  # it holds over whatever stretch a session covers
    notes: tuple[str, ...] = ()  # whole sentences, on what is doubtful in the file
    rtts_s: Floats | None = None  # each period's round trip, if the log states them

    @property
    def duration_s(self) -> float:
        return self._periods[0][-1]

    @property
    def mean_bps(self) -> float:
        return self._periods[1][-1] / self.duration_s

    @property
    def mean_rtt_ms(self) -> float | None:
        if self.rtts_s is None:
            return None
        return round(1000 * float(np.average(self.rtts_s, weights=self.durations_s)), 3)

    def with_rtts(self, rtts_ms: Floats) -> "BandwidthTrace":
        """A period whose round trip is NaN takes the one before. A log of zeros states none."""
        stated = np.flatnonzero(np.isfinite(rtts_ms) & (rtts_ms >= 0))
        if not rtts_ms[stated].any():
            return self
        latest = np.searchsorted(stated, np.arange(len(rtts_ms)), side="right") - 1
        return replace(self, rtts_s=rtts_ms[stated[latest.clip(0)]] / 1000)

    def without_rtts(self) -> "BandwidthTrace":
        return replace(self, rtts_s=None)

    def rtt_at(self, time_s: float) -> float:
        assert self.rtts_s is not None
        edges_s = self._periods[0]
        return self.rtts_s.item(bisect_right(edges_s, (time_s + self.offset_s) % edges_s[-1]) - 1)

    def mean_over_bps(self, duration_s: float) -> float:
        """From the session's start."""
        return (self.bits_by(duration_s) - self.bits_by(0)) / duration_s

    def fitted(
        self,
        duration_s: float,
        offset_s: float = 0,
        scale: float = 1,
        mean_bps: float | None = None,
    ) -> "BandwidthTrace":
        """The link for a video of some length. A mean that is given or stated holds over it."""
        trace, mean_bps = replace(self, offset_s=offset_s), mean_bps or self.stated_mean_bps
        if mean_bps:
            if not (found_bps := trace.mean_over_bps(duration_s)):
                raise InputError(
                    f"the link carries nothing from {offset_s:g} to {offset_s + duration_s:g} s, "
                    "so it can't be scaled to a mean. Start elsewhere with --bandwidth-offset."
                )
            scale *= mean_bps / found_bps
        return replace(trace, rates_bps=self.rates_bps * scale, stated_mean_bps=None)

    def bits_by(self, time_s: float) -> float:
        """A running count of what the link could have carried. Only its differences matter."""
        edges_s, carried_bits, rates_bps = self._periods
        laps, within_s = divmod(time_s + self.offset_s, edges_s[-1])
        period = bisect_right(edges_s, within_s) - 1
        partial_bits = (within_s - edges_s[period]) * rates_bps[period]
        return laps * carried_bits[-1] + carried_bits[period] + partial_bits

    def time_of(self, bits: float) -> float:
        """The earliest time at which `bits_by` reaches a count."""
        edges_s, carried_bits, rates_bps = self._periods
        laps, within_bits = divmod(bits, carried_bits[-1])
        if within_bits == 0:
            laps, within_bits = laps - 1, carried_bits[-1]
        period = bisect_left(carried_bits, within_bits) - 1
        partial_s = (within_bits - carried_bits[period]) / rates_bps[period]
        return laps * edges_s[-1] + edges_s[period] + partial_s - self.offset_s

    @cached_property
    def _periods(self) -> tuple[list[float], list[float], list[float]]:
        """Edges, the bits by each, and rates. Lists, since the link reads one value at a time."""
        edges_s = [0.0, *np.cumsum(self.durations_s).tolist()]
        carried_bits = [0.0, *np.cumsum(self.durations_s * self.rates_bps).tolist()]
        return edges_s, carried_bits, self.rates_bps.tolist()
