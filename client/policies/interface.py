"""What a policy is shown, and what it answers.

Qualities are numbered from the best, 0. The number after the last QP's stands for the fallback.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tilecast.arrays import Bools, Floats, Ints
from tilecast.client.foresight import Foresight
from tilecast.dash.manifest import Tiling
from tilecast.sphere.grid import Grid
from tilecast.sphere.viewport import Viewport


@dataclass(frozen=True, slots=True)
class Situation:
    """All that a `Policy` may know when it chooses a segment."""

    segment: int
    budget_bytes: float
    buffer_s: float
    throughput_bps: float
    # [regions, qualities], with headers. Where tiles may be skipped, the last is the fallback.
    size_bytes: Ints
    mse: Floats  # the same
    grid: Grid
    view: Viewport
    _foresight: Foresight
    _step: int

    def predict(self) -> Floats:
        """The expected pose at each of the segment's frames. Shape: [frames, 3]."""
        return self._foresight.poses_rad(self._step, self.segment)

    def in_view(self, margin_deg: float = 0) -> Bools:
        """The tiles that those poses' viewports touch, widened on each side. Shape: [tiles]."""
        return self._foresight.in_view(self._step, self.segment, margin_deg)

    def shares(self) -> Floats:
        """Each tile's expected share of the viewport during the segment. Shape: [tiles]."""
        return self._foresight.segment_shares(self._step, self.segment)


class Outlook(NamedTuple):
    """All that a `Scheduler` may know of the next few segments, from the one that is playing.

    Times are in seconds from now. Segments are counted from the first of these.
    """

    segment: int  # the first one's number in the package
    starts_s: Floats  # [segments + 1]: when each begins, and the last one ends
    size_bytes: Ints  # [segments, tiles, QPs], with headers
    mse: Floats  # [segments, tiles, QPs + 1]
    held: Ints  # [segments, tiles]: the best quality that has arrived
    coming: Ints  # the same, for what is on its way
    left_bytes: Floats  # [segments, tiles]: how much of that is still to come
    reserved_bytes: Floats  # [segments]: what the link must carry anyway before each begins
    edges_s: Floats  # [slots + 1]: the future, cut into slots
    poses_rad: Floats  # [slots, 3]: the expected pose in each
    shares: Floats  # [slots, tiles]: each tile's expected share of the viewport in each
    rate_bps: float  # of the link, while responses flow
    rtt_s: float
    connections: int
    may_skip: bool
    has_fallback: bool
    decoders: int  # how many tiles can play at once
    lateness: float  # a tile that arrives t into its segment shows from t times this
    grid: Grid
    view: Viewport


class Plan(NamedTuple):
    """It holds until the next one, and the player sends its requests as the link has room."""

    requests: Sequence[Sequence[int]]  # (segment, tile, quality), first things first
    abandon: Sequence[Sequence[int]] = ()  # (segment, tile)


class Policy(ABC):
    """Chooses one segment at a time, within the budget that rate control sets."""

    tiling: Tiling = "tiles"
    decision_ms: float = 10
    fallback: bool = False

    @abstractmethod
    def choose(self, situation: Situation) -> Ints:
        """A quality for each region."""


class Scheduler(ABC):
    """Plans its requests anew with each prediction, and is its own rate control."""

    tiling: Tiling = "tiles"
    decision_ms: float = 2
    fallback: bool = True
    horizon_s: float = 2  # it is shown the segments that begin within this, and at least the next

    @abstractmethod
    def plan(self, outlook: Outlook) -> Plan: ...
