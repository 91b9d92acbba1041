"""The two ways to write an algorithm.

A `Scheduler` answers the player directly. A `Policy` is easier to write: it chooses one segment
at a time, and `PolicyAdapter` turns its choices into plans.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from tilecast.arrays import Bools, Floats, Ints
from tilecast.client.player.outlook import Outlook, Plan
from tilecast.dash.manifest import StreamSet
from tilecast.predictors.cache import PredictionCache
from tilecast.sphere.tiling import Tiling
from tilecast.sphere.viewport import Viewport

Choice = Ints | Literal["wait"]


def decodable(merit: Floats, decoders: Ints | int) -> Bools:
    """The tiles with most merit, up to the number that can be decoded. Shapes: [..., tiles]."""
    return (-merit).argsort(kind="stable").argsort() < decoders


class Scheduler(ABC):
    """Plans its requests anew with each prediction, and is its own rate control."""

    tiling: StreamSet = "tiles"
    decision_ms: float = 2
    fallback: bool = True
    horizon_s: float = 2  # it is shown the segments that begin within this, and at least the next

    @abstractmethod
    def plan(self, outlook: Outlook) -> Plan: ...


@dataclass(frozen=True, slots=True)
class Situation:
    """All that a `Policy` may know when it chooses a segment."""

    segment: int
    segment_s: float  # this segment's length
    budget_bytes: float
    buffer_s: float
    buffer_max_s: float
    throughput_bps: float
    rtt_s: float
    # [regions, qualities], with headers. Where tiles may be skipped, the last is the fallback.
    size_bytes: Ints
    mse: Floats  # the same shape
    later_size_bytes: Ints  # [later segments, regions, qualities]
    decoders: int  # how many tiles of usual size the decoders can take for each segment
    decoder_count: int
    queued_s: float  # the work that the decoders have left
    grid: Tiling
    view: Viewport
    log: Callable[..., None]  # log(name=value) adds to this plan's entry in the --trace
    _predictions: PredictionCache
    _step: int

    def predict(self) -> Floats:
        """The predicted pose at each of the segment's frames. Shape: [frames, 3]."""
        return self._predictions.poses_rad(self._step, self.segment)

    def in_view(self, margin_deg: float = 0) -> Bools:
        """The tiles that those poses' viewports touch, widened on each side. Shape: [tiles]."""
        return self._predictions.in_view(self._step, self.segment, margin_deg)

    def shares(self) -> Floats:
        """Each tile's expected share of the viewport during the segment. Shape: [tiles]."""
        return self._predictions.shares(self._step, self.segment)

    def chances(self) -> Floats:
        """Each tile's chance of being in view, in its likeliest frame. Shape: [tiles]."""
        return self._predictions.chances(self._step, self.segment)


class Policy(ABC):
    """Chooses one segment at a time, within the budget that a rate rule sets."""

    tiling: StreamSet = "tiles"
    decision_ms: float = 10
    fallback: bool = False

    @abstractmethod
    def choose(self, situation: Situation) -> Choice:
        """A quality for each region, or "wait" to be asked again in 0.1 s."""
