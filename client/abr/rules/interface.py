"""What a rate rule is shown, and what it answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tilecast.arrays import Floats

LOOKAHEAD = 5  # segments


@dataclass(frozen=True, slots=True)
class Conditions:
    """All that a `RateRule` may know."""

    buffer_s: float
    buffer_max_s: float
    segment_s: float
    throughput_bps: float  # while responses flowed
    samples_bps: Sequence[float]  # between each decision and the next, with the round trips
    ladder_bps: Floats  # [the next few segments, QPs]: the whole sphere at each QP, best first
    nominal_bps: Floats  # [QPs]: the same, as a mean over the video
    overhead_s: float = 0.0  # the decision and round trips that a segment takes, however small
    sustainable_bps: float = 0.0  # the most that can arrive in real time, given that overhead
    cheap_bps: float = 0.0  # what can arrive in hardly more time than that overhead
    log: Callable[..., object] = dict  # log(name=value) adds to this plan's entry in the --trace


class RateRule(ABC):
    @abstractmethod
    def rate_bps(self, conditions: Conditions) -> float:
        """The rate to spend on the next segment."""
