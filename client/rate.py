"""Rate control: how much to spend on the next segment."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import harmonic_mean

import numpy as np

from tilecast.arrays import Floats, Ints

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


class RateRule(ABC):
    @abstractmethod
    def rate_bps(self, conditions: Conditions) -> float:
        """The rate to spend on the next segment."""


@dataclass(frozen=True)
class BufferRule(RateRule):
    """360ProbDASH's rule: spend what would leave the buffer at its target after the download."""

    target_s: float
    floor_bps: float

    def rate_bps(self, conditions: Conditions) -> float:
        spare_s = conditions.buffer_s + conditions.segment_s - self.target_s
        return max(conditions.throughput_bps * spare_s / conditions.segment_s, self.floor_bps)


class Bola(RateRule):
    """BOLA-BASIC (Spiteri et al., INFOCOM 2016): our reimplementation. It reads only the buffer."""

    GAMMA_P = 5

    def rate_bps(self, conditions: Conditions) -> float:
        rates_bps = conditions.nominal_bps
        utilities = np.log(rates_bps / rates_bps.min()) + self.GAMMA_P
        # V is such that the best quality stops paying just as the buffer is full.
        scores = conditions.buffer_max_s / utilities.max() * utilities - conditions.buffer_s
        return float(conditions.ladder_bps[0, (scores / rates_bps).argmax()])


class RobustMpc(RateRule):
    """RobustMPC (Yin et al., SIGCOMM 2015): our reimplementation, with the linear QoE."""

    MOST_PLANS = 5**LOOKAHEAD
    PAPERS_SEGMENT_S = 4  # for which a second of stall costs what a segment at the top rate gives

    def __init__(self) -> None:
        self._errors: deque[float] = deque([0.0], maxlen=LOOKAHEAD)
        self._expected_bps: float | None = None
        self._quality = -1

    def rate_bps(self, conditions: Conditions) -> float:
        samples_bps = [max(each, 1.0) for each in conditions.samples_bps[-LOOKAHEAD:]]
        if self._expected_bps is not None:
            self._errors.append(abs(self._expected_bps / samples_bps[-1] - 1))
        self._expected_bps = harmonic_mean(samples_bps)
        sure_bps = self._expected_bps / (1 + max(self._errors))

        ladder_bps, segment_s = conditions.ladder_bps, conditions.segment_s
        plans = _plans(ladder_bps.shape[1], len(ladder_bps), self.MOST_PLANS)
        steps = np.arange(len(plans))[:, None]
        ends_s = (ladder_bps[steps, plans] * segment_s / sure_bps).cumsum(axis=0)
        stall_s = np.maximum(ends_s - conditions.buffer_s - steps * segment_s, 0).max(axis=0)
        nominal_bps = conditions.nominal_bps
        rates_bps = nominal_bps[plans]
        changes_bps = np.abs(np.diff(rates_bps, axis=0, prepend=nominal_bps[self._quality]))
        stall_cost = nominal_bps.max() * self.PAPERS_SEGMENT_S / segment_s
        qoe = (rates_bps - changes_bps).sum(axis=0) - stall_cost * stall_s
        self._quality = int(plans[0, qoe.argmax()])
        return float(ladder_bps[0, self._quality])


@cache
def _plans(qualities: int, segments: int, most: int) -> Ints:
    """Every sequence of qualities, as far ahead as `most` allows. Shape: [segments, plans]."""
    while segments > 1 and qualities**segments > most:
        segments -= 1
    return np.indices([qualities] * segments).reshape(segments, -1)
