"""The player's one interface to an algorithm: it shows an `Outlook`, and gets a `Plan`.

Qualities are numbered from the best, 0. The number after the last QP's stands for the fallback.
The numbers after that stand for a tile's key frame alone, at each level.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tilecast.arrays import Floats, Ints
from tilecast.network.connections import Totals
from tilecast.predictors.cache import PredictionCache
from tilecast.sphere.tiling import Tiling
from tilecast.sphere.viewport import Viewport


class KeyOutlook(NamedTuple):
    """The tiles' shared key frames. Each has several *levels*, and 0 is the finest."""

    levels: Ints  # [QPs]: the level that each quality needs
    missing_bytes: Ints  # [segments, tiles, levels]: 0 once it is requested, or if there is none
    still_mse: Floats  # the same shape: of the key frame shown alone; infinite if there is none
    until_s: Floats  # [segments, tiles]: when those key frames stop serving


@dataclass(slots=True)
class Outlook:
    """All that an algorithm may know of the next few segments, from the one that is playing.

    Times are in seconds from now, and segments are counted from the first one here. The arrays
    are copies or read-only, so nothing that is done to an outlook changes the player.
    """

    segment: int  # the first one's number in the package
    starts_s: Floats  # [segments + 1]: when each begins, and when the last one ends
    size_bytes: Ints  # [segments, tiles, QPs], with headers and any key frame not yet requested
    mse: Floats  # [segments, tiles, QPs + 1]
    held: Ints  # [segments, tiles]: the best quality that has arrived
    coming: Ints  # the same, for what is in flight
    left_bytes: Floats  # [segments, tiles]: how much of that is still to come
    reserved_bytes: Floats  # [segments]: what the link must carry anyway before each begins
    edges_s: Floats  # [slots + 1]: the future, cut into slots
    has_started: bool  # False while the first segment is loading
    rate_bps: float  # of the link, while responses flow
    totals: Totals
    rtt_s: float
    connections: int
    may_skip: bool
    has_fallback: bool
    decoders: int  # how many tiles of usual size the decoders can take for each segment
    decoder_count: int
    decode_s: Floats  # [segments, tiles, QPs]: one decoder's time for each
    queued_s: Floats  # [segments]: the decoders' work that is left, up to and with each
    lateness: float  # a tile that starts to decode t into its segment shows from t times this
    grid: Tiling
    view: Viewport
    keys: KeyOutlook | None  # if the video has shared key frames
    _tables_of: Callable[[int, int], tuple[Ints, Floats]]  # `size_bytes` and `mse` of any segments
    _predictions: PredictionCache
    _step: int
    logged: dict[str, Any] = field(default_factory=dict)

    @property
    def poses_rad(self) -> Floats:
        """The predicted pose in each slot. Shape: [slots, 3]."""
        return self._predictions.ahead(self._step)[0]

    @property
    def shares(self) -> Floats:
        """Each tile's expected share of the viewport in each slot. Shape: [slots, tiles]."""
        return self._predictions.ahead(self._step)[1]

    def log(self, **values: Any) -> None:
        """Add values to this plan's entry in the `--trace`."""
        self.logged.update(values)


class Budget(NamedTuple):
    """The rate that a plan was given for one segment, for the log."""

    segment: int
    target_bps: float
    buffer_s: float
    is_passed: bool


class Plan(NamedTuple):
    """The player sends a plan's requests as the link has room, until the next plan replaces it.

    A plan with `wait_s` is *final*. Its requests are sent as soon as connections are free. The
    next plan is made once they have ended and `wait_s` has passed.
    """

    requests: Sequence[Sequence[int]]  # (segment, tile, quality), in the order of sending
    abandon: Sequence[Sequence[int]] = ()  # (segment, tile)
    wait_s: float | None = None
    budget: Budget | None = None
