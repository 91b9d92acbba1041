"""Rate control: how much to spend on the next segment."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import harmonic_mean

import numpy as np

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


class RateRule(ABC):
    @abstractmethod
    def rate_bps(self, conditions: Conditions) -> float:
        """The rate to spend on the next segment."""


class FastStart(RateRule):
    """Keeps a rule from choosing the lowest quality only because the buffer is short.

    That happens at start-up, and where round trips, not bytes, keep the buffer from growing.
    """

    STARTUP_SHARE = 0.8  # of the sustainable rate; the rest fills the buffer
    OVERHEAD_SHARE = 0.1  # bytes that lengthen a download by this much are always worth it

    def __init__(self, rule: RateRule) -> None:
        self._rule = rule
        self._is_starting = True
        self._last_buffer_s = 0.0

    def rate_bps(self, conditions: Conditions) -> float:
        own_bps = self._rule.rate_bps(conditions)
        startup_bps = self.STARTUP_SHARE * conditions.sustainable_bps
        # Start-up is over once the rule asks for as much, or the link fails to fill the buffer.
        is_shrinking = conditions.buffer_s < self._last_buffer_s - 1e-6
        self._is_starting &= own_bps < startup_bps and not is_shrinking
        self._last_buffer_s = conditions.buffer_s
        cheap_s = self.OVERHEAD_SHARE * conditions.overhead_s
        cheap_bps = conditions.throughput_bps * cheap_s / conditions.segment_s
        return max(startup_bps if self._is_starting else own_bps, cheap_bps)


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

        self._quality = self._first_of_best_plan(conditions, sure_bps)
        return float(conditions.ladder_bps[0, self._quality])

    def _first_of_best_plan(self, conditions: Conditions, link_bps: float) -> int:
        """Plans grow by one segment at a time, so the horizon holds for any number of qualities.

        A plan is dropped if another ends on the same quality with more buffer and more QoE.
        """
        segment_s, rates_bps = conditions.segment_s, conditions.nominal_bps
        stall_cost = rates_bps.max() * self.PAPERS_SEGMENT_S / segment_s
        rewards = rates_bps[:, None] - np.abs(rates_bps[:, None] - rates_bps)  # [next, last]
        buffer_s, qoe = np.array([conditions.buffer_s]), np.zeros(1)
        first, last = None, np.array([self._quality])
        for ladder_bps in conditions.ladder_bps:
            order = np.argsort(-buffer_s, kind="stable")
            left_s = buffer_s[order] - (ladder_bps * segment_s / link_bps)[:, None]  # [next, plans]
            totals = qoe[order] + rewards[:, last[order]] + stall_cost * np.minimum(left_s, 0)
            last, plan = np.nonzero(totals >= np.maximum.accumulate(totals, axis=1))
            first = last if first is None else first[order[plan]]
            buffer_s, qoe = np.maximum(left_s[last, plan], 0) + segment_s, totals[last, plan]
        assert first is not None
        return int(first[qoe >= qoe.max() - 1e-3].min())  # of equal plans, the best quality first
