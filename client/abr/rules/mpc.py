"""RobustMPC (Yin et al., SIGCOMM 2015), as we reimplemented it."""

from collections import deque
from statistics import harmonic_mean

import numpy as np

from tilecast.client.abr.rules.interface import LOOKAHEAD, Conditions, RateRule


class RobustMpc(RateRule):
    """Takes the first step of the plan with the best linear QoE, on a cautious forecast."""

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
