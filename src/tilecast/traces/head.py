"""Where a viewer looked, over time."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial.transform import Slerp

from tilecast.arrays import Bools, Floats, Ints
from tilecast.sphere.orientation import to_angles, to_rotation

LONG_GAP_S = 1.5
GAP_INTERVALS = 5  # a lost head is missing for at least this many of the trace's samples


@dataclass(frozen=True)
class HeadTrace:
    times_s: Floats  # [samples]: media time, rising
    angles_rad: Floats  # [samples, 3]: yaw, pitch and roll
    format: str
    offset_s: float | None = None  # where in the source video time 0 is, if the trace says
    viewer: str = ""
    video: str = ""
    name: str = ""  # within the folder that it was read from
    positions_m: Floats | None = None  # [samples, 3]: forward, right and down, if it has 6DoF
    controllers_m: Floats | None = None  # [samples, 2, 3]: the left hand's and the right's
    notes: tuple[str, ...] = ()  # whole sentences, on what is doubtful in the file

    @property
    def duration_s(self) -> float:
        return float(self.times_s[-1] - self.times_s[0])

    @cached_property
    def fingerprint(self) -> str:
        """The same for a copy of the trace under any name."""
        tenths_deg = np.rint(np.degrees(self.angles_rad[:, :2]) * 10).astype("<i2")
        return hashlib.sha256(tenths_deg.tobytes()).hexdigest()[:10]

    @cached_property
    def gaps_s(self) -> Floats:
        """Where the head was not tracked. Shape: [gaps, 2], each one's start and end.

        If most intervals are long, the trace was probably written by hand. Then one is a gap only
        if the head moves in it, and the trace has much shorter intervals elsewhere.
        """
        intervals_s = np.diff(self.times_s)
        is_gap = intervals_s > LONG_GAP_S
        if is_gap.mean() >= 0.5:
            has_moved = np.diff(self.angles_rad, axis=0).any(axis=1)
            is_gap &= has_moved & (intervals_s > GAP_INTERVALS * intervals_s.min())
        before = np.flatnonzero(is_gap)
        return np.column_stack([self.times_s[before], self.times_s[before + 1]])

    def shifted(self, by_s: float) -> "HeadTrace":
        return replace(self, times_s=self.times_s + by_s, offset_s=None)

    def until(self, end_s: float) -> "HeadTrace":
        """Without the samples that no pose up to `end_s` depends on."""
        kept = max(2, int(np.searchsorted(self.times_s, end_s)) + 1)
        return self.samples(slice(kept))

    def samples(self, kept: slice | Bools) -> "HeadTrace":
        columns = ("times_s", "angles_rad", "positions_m", "controllers_m")
        values = {name: getattr(self, name) for name in columns}
        return replace(self, **{name: v[kept] for name, v in values.items() if v is not None})

    def between(self, values: Floats, times_s: Floats) -> Floats:
        """Something that is known at each sample, such as the position, linear between them."""
        flat = values.reshape(len(values), -1).T
        found = np.stack([np.interp(times_s, self.times_s, column) for column in flat], -1)
        return found.reshape(*times_s.shape, *values.shape[1:])

    def at(self, times_s: Floats) -> Floats:
        """The true orientation: the shortest turn between samples, held beyond the ends."""
        within = np.clip(times_s, self.times_s[0], self.times_s[-1])
        return to_angles(self._between_samples(within.ravel())).reshape(*within.shape, 3)

    def unwrapped_at(self, times_s: Floats) -> Floats:
        """Each angle by itself, linear between samples and with no jump at the seam."""
        return self.between(self._unwrapped, times_s)

    def latest(self, now_s: Floats) -> Ints:
        """The index of the newest sample that is known at each moment."""
        return np.maximum(np.searchsorted(self.times_s, now_s + 1e-9, side="right") - 1, 0)

    def is_lost(self, times_s: Floats) -> Bools:
        """Whether each time is in one of the gaps. Shapes: [times] twice."""
        begun = np.searchsorted(self.gaps_s[:, 0], times_s)
        return begun > np.searchsorted(self.gaps_s[:, 1], times_s, side="right")

    def is_tracked(self, times_s: Floats) -> Bools:
        """Whether each time is within the trace, and not in a long gap."""
        after = np.clip(np.searchsorted(self.times_s, times_s), 1, len(self.times_s) - 1)
        is_dense = self.times_s[after] - self.times_s[after - 1] <= LONG_GAP_S
        return is_dense & (self.times_s[0] <= times_s) & (times_s <= self.times_s[-1])

    @cached_property
    def _unwrapped(self) -> Floats:
        return np.asfortranarray(np.unwrap(self.angles_rad, axis=0))

    @cached_property
    def _between_samples(self) -> Slerp:
        return Slerp(self.times_s, to_rotation(self.angles_rad))


def from_samples(times_s: Floats, angles_rad: Floats, format: str, **labels: Any) -> HeadTrace:
    """Of samples at one time, the last counts."""
    is_last = np.append(np.diff(times_s) > 0, True)
    return HeadTrace(times_s, angles_rad, format, **labels).samples(is_last)
