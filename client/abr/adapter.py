"""Runs a segment-at-a-time `Policy` and its rate rule as a `Scheduler`."""

import math

import numpy as np

from tilecast.arrays import Floats, Ints
from tilecast.client.abr.interface import Choice, Policy, Scheduler, Situation, decodable
from tilecast.client.abr.rules.interface import LOOKAHEAD, Conditions, RateRule
from tilecast.client.player.index import SegmentIndex
from tilecast.client.player.outlook import Budget, Outlook, Plan
from tilecast.dash.timeline import INSTANT_S
from tilecast.errors import RunError
from tilecast.network.connections import Totals, flow_time_s

WAIT_S = 0.1
CHEAP_SHARE = 0.1  # bytes that lengthen a download by this much are always worth it
LONGEST_WAIT_S = 60  # with an empty buffer; a policy that waits longer would never end


class PolicyAdapter(Scheduler):
    """Each plan is final, and covers the next segment. It waits while the buffer is full."""

    horizon_s = 0

    def __init__(
        self,
        policy: Policy,
        rule: RateRule,
        index: SegmentIndex,
        segments: range,
        *,
        may_skip: bool,
        buffer_max_s: float,
        decision_s: float,
    ) -> None:
        self._policy, self._rule, self._index = policy, rule, index
        self._timeline = index.manifest.timeline
        self._next, self._stop = segments.start, segments.stop
        self._buffer_max_s, self._decision_s = buffer_max_s, decision_s
        self._size_bytes = index.size_bytes
        if may_skip:  # to skip is one more quality, which costs nothing
            self._size_bytes = np.pad(index.size_bytes, ((0, 0), (0, 0), (0, 1)))
            self._size_bytes.flags.writeable = False
        self._nominal_bps = index.ladder_bps.mean(axis=0)
        self._samples_bps: list[float] = []
        self._sampled = Totals()
        self._starved_s = 0.0

    def plan(self, outlook: Outlook) -> Plan:
        situation = self.situation(outlook)
        if isinstance(situation, Plan):
            return situation
        return self.answer(outlook, situation, self._policy.choose(situation))

    def situation(self, outlook: Outlook) -> Situation | Plan:
        """The question for the policy, or a plan to wait if there is nothing to choose yet."""
        start_s, end_s = outlook.starts_s[:2].tolist()
        is_too_late = -start_s * outlook.lateness > end_s - start_s - INSTANT_S
        segment = max(self._next, outlook.segment + is_too_late)
        if segment >= self._stop:
            return Plan([], wait_s=math.inf)
        until_s = start_s + (segment - outlook.segment) * self._timeline.segment_s
        buffer_s = max(0.0, until_s) if outlook.has_started else 0.0
        if buffer_s > self._buffer_max_s + INSTANT_S:
            return Plan([], wait_s=buffer_s - self._buffer_max_s)

        size_bytes, mse = self._size_bytes[segment], self._index.mse[segment]
        length_s = self._timeline.length_s(segment)
        ladder_bps = self._index.ladder_bps[segment : segment + LOOKAHEAD]
        if outlook.keys:
            (with_keys,), (mse,) = outlook._tables_of(segment, segment + 1)
            key_bytes = with_keys - self._index.size_bytes[segment]
            size_bytes, ladder_bps = size_bytes.copy(), ladder_bps.copy()
            size_bytes[:, : key_bytes.shape[1]] = with_keys
            ladder_bps[0] += 8 * key_bytes.sum(axis=0) / length_s
            size_bytes.flags.writeable = ladder_bps.flags.writeable = False
        self._target_bps = self._rule.rate_bps(self._conditions(outlook, ladder_bps, buffer_s))
        # Rounded, so that a rule that names a rung of the ladder can afford exactly that rung.
        budget_bytes = round(self._target_bps * length_s / 8, 3)
        if self._index.fallback_bytes is not None:
            budget_bytes = max(0.0, budget_bytes - self._index.fallback_bytes.item(segment))
        return Situation(
            segment=segment,
            segment_s=length_s,
            budget_bytes=budget_bytes,
            buffer_s=buffer_s,
            buffer_max_s=self._buffer_max_s,
            throughput_bps=outlook.rate_bps,
            rtt_s=outlook.rtt_s,
            size_bytes=size_bytes,
            mse=mse[:, : size_bytes.shape[1]],
            later_size_bytes=self._size_bytes[segment + 1 : self._stop],
            decoders=outlook.decoders,
            decoder_count=outlook.decoder_count,
            queued_s=outlook.queued_s.item(-1),
            grid=outlook.grid,
            view=outlook.view,
            log=outlook.log,
            _predictions=outlook._predictions,
            _step=outlook._step,
        )

    def answer(self, outlook: Outlook, situation: Situation, choice: Choice) -> Plan:
        if isinstance(choice, str):
            self._starved_s += WAIT_S * (situation.buffer_s == 0)
            if self._starved_s > LONGEST_WAIT_S:
                raise RunError(f"the policy waited for {LONGEST_WAIT_S} s with an empty buffer")
            return Plan([], wait_s=WAIT_S)
        self._next, self._starved_s = situation.segment + 1, 0.0
        qualities = _within_decoders(choice, situation) if outlook.may_skip else choice
        sizes = situation.size_bytes[np.arange(len(qualities)), qualities]
        # Largest first, so that the link stays full while the small ones wait on round trips.
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        offset = situation.segment - outlook.segment
        requests = [
            (offset, *each) for each in zip(order.tolist(), qualities[order].tolist(), strict=True)
        ]
        is_passed = bool(sizes.sum() > situation.budget_bytes)
        budget = Budget(situation.segment, self._target_bps, situation.buffer_s, is_passed)
        return Plan(requests, wait_s=0.0, budget=budget)

    def _conditions(self, outlook: Outlook, ladder_bps: Floats, buffer_s: float) -> Conditions:
        regions, segment_s = len(self._index.ladders), self._timeline.segment_s
        within_s = segment_s - self._decision_s
        flow_s = flow_time_s(within_s, regions, outlook.connections, outlook.rtt_s)
        sustainable_bps = outlook.rate_bps * max(flow_s, 0) / segment_s
        overhead_s = self._decision_s + math.ceil(regions / outlook.connections) * outlook.rtt_s
        cheap_s = (1 + CHEAP_SHARE) * overhead_s - self._decision_s
        cheap_flow_s = flow_time_s(cheap_s, regions, outlook.connections, outlook.rtt_s)
        before, totals = self._sampled, outlook.totals
        if (open_s := totals.open_s - before.open_s) > 0 or not self._samples_bps:
            sample_bps = 8 * (totals.carried_bytes - before.carried_bytes) / max(open_s, 1e-6)
            # The first downloads are small documents, whose time is mostly round trips.
            self._samples_bps.append(max(sample_bps, 0 if self._samples_bps else sustainable_bps))
            self._sampled = totals
        return Conditions(
            buffer_s=buffer_s,
            buffer_max_s=self._buffer_max_s,
            segment_s=segment_s,
            throughput_bps=outlook.rate_bps,
            samples_bps=self._samples_bps,
            ladder_bps=ladder_bps,
            nominal_bps=self._nominal_bps,
            overhead_s=overhead_s,
            sustainable_bps=sustainable_bps,
            cheap_bps=outlook.rate_bps * cheap_flow_s / segment_s,
            log=outlook.log,
        )


def _within_decoders(qualities: Ints, situation: Situation) -> Ints:
    """The least likely tiles are skipped, if the decoders could not keep up with them all."""
    if situation.decoders >= len(qualities):
        return qualities
    skipped = situation.size_bytes.shape[1] - 1
    shares = situation.shares() if len(qualities) > 1 else np.ones(1)
    merit = np.where(qualities == skipped, -1, shares)
    return np.where(decodable(merit, situation.decoders), qualities, skipped)
