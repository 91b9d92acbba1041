"""A new plan with each prediction, whose requests are sent only as the link runs out of work."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from tilecast.client.buffer import Buffer, Decision, Fetch
from tilecast.client.fallback import FallbackKeeper
from tilecast.client.foresight import SLOT_EDGES_S
from tilecast.client.meters import CapacityGauge
from tilecast.client.planner import Planner
from tilecast.client.playback import INSTANT_S
from tilecast.client.policies.interface import Outlook, Plan, Scheduler
from tilecast.client.session import Session
from tilecast.predictors.forecast import GRID_S

SLACK_S = 0.01  # requests go out this much before the link would fall idle
LEAST_STARTUP_SHARE = 0.25  # of a segment's length


class Continuous(Planner):
    def __init__(
        self, session: Session, buffer: Buffer, policy: Scheduler, keeper: FallbackKeeper | None
    ) -> None:
        super().__init__(session, buffer)
        self._policy = policy
        self._keeper = keeper
        self._gauge = CapacityGauge(buffer.link)
        timeline = session.timeline
        self._starts_s = np.append(
            np.arange(timeline.segments) * timeline.segment_s, timeline.duration_s
        )
        self._window = 1 + max(1, math.ceil(policy.horizon_s / timeline.segment_s - INSTANT_S))
        self._queue: deque[Sequence[int]] = deque()
        self._first = 0  # the segment from which the plan counts
        self._step = 0
        self._dropped = -1
        self._tick_s = self._ready_s = 0.0
        self._has_planned = False

    @property
    def rate_bps(self) -> float:
        return self._gauge.rate_bps

    @property
    def has_asked_for_first(self) -> bool:
        return self._has_planned and not self._queue

    def poll(self, now_s: float) -> None:
        if self._has_planned and not self._playback.has_started:
            self.wake_s = math.inf  # the head is still, and the first plan stands
            return
        if now_s >= self._tick_s - INSTANT_S:
            self._replan(now_s)
        self.wake_s = self._tick_s

    def admits(self, now_s: float) -> bool:
        """A request that can wait may be replaced by a better one, so the link gets no backlog."""
        wait_s = self._ready_s - now_s
        if wait_s <= INSTANT_S and self._playback.has_started and self._buffer.open:
            backlog_s = 8 * sum(map(self._buffer.left_bytes, self._buffer.open)) / self.rate_bps
            wait_s = backlog_s - self._link.rtt_s - SLACK_S
            wait_s += SLACK_S / 2 * (wait_s > 0)
        if wait_s > INSTANT_S:
            self.wake_s = min(self.wake_s, now_s + wait_s)
        return wait_s <= INSTANT_S

    def take(self, playing: int, only_urgent: bool) -> Fetch | None:
        while self._queue and not self._is_gain(*self._queue[0]):
            self._queue.popleft()
        if not self._queue or (only_urgent and self._first + self._queue[0][0] > playing):
            return None
        offset, tile, quality = self._queue.popleft()
        segment, now_s = self._first + offset, self._link.now_s
        shelf = self._buffer.shelves[segment]
        if shelf.decision is None:
            buffer_s = max(0.0, self._playback.until_s(segment, now_s))
            rate_bps, decide_s = self.rate_bps, self._session.decision_s
            shelf.decision = Decision(rate_bps, rate_bps, buffer_s, decide_s, now_s, self._step)
        return self._buffer.region_fetch(segment, tile, quality)

    def drop(self, segment: int) -> None:
        self._dropped = segment
        self._line_up(self._queue)

    def _is_gain(self, offset: int, tile: int, quality: int) -> bool:
        """Whether it is better than what has arrived, and than what is on its way or was lost."""
        segment = self._first + offset
        if (segment, tile, quality) in self._buffer.lost:
            return False
        return quality < self._buffer.held.item(segment, tile) and not any(
            each.region == tile and each.segment == segment and each.quality <= quality
            for each in self._buffer.open
        )

    def _line_up(self, requests: Sequence[Sequence[int]]) -> None:
        gone = self._dropped - self._first
        self._queue = deque(requests if gone < 0 else (r for r in requests if r[0] > gone))

    def _replan(self, now_s: float) -> None:
        session, position_s = self._session, self._playback.position_s(now_s)
        self._step, self._first = session.step_at(position_s), self._playback.segment_at(now_s)
        next_s = now_s + (self._step + 1) * GRID_S + session.latency_s - position_s
        is_stalled = self._first == self._playback.awaited
        self._tick_s = now_s + GRID_S if is_stalled else next_s
        if self._first >= session.viewer.segments.stop or position_s >= self._starts_s[-1]:
            self._tick_s = math.inf
            return
        self._gauge.update()
        if not self._has_planned:
            self._gauge.start_from(self._buffer.meter.rate_bps)
        if not self._playback.has_started:
            self._tick_s = now_s  # the next plan is due the moment that playback starts
        self._adopt(self._policy.plan(self._outlook(position_s, self._step)))
        self._ready_s = max(self._ready_s, now_s + session.decision_s) if self._queue else now_s
        self._tick_s = max(self._tick_s, self._ready_s + session.decision_s)
        self._has_planned = True

    def _adopt(self, plan: Plan) -> None:
        for offset, tile in plan.abandon:
            for fetch in list(self._buffer.open):
                if (fetch.segment, fetch.region) == (self._first + offset, tile):
                    self._buffer.abandon(fetch)
        self._line_up(plan.requests)

    def _outlook(self, position_s: float, step: int) -> Outlook:
        session, buffer, first = self._session, self._buffer, self._first
        stop = min(first + self._window, session.viewer.segments.stop)
        if not self._playback.has_started:
            stop = first + 1
            position_s -= self._startup_s()
        held = buffer.held[first:stop].copy()
        coming = np.full(held.shape, session.menu.size_bytes.shape[2])
        left_bytes, backlog_bytes = np.zeros(held.shape), 0.0
        for fetch in buffer.open:
            left = buffer.left_bytes(fetch)
            backlog_bytes += left
            if fetch.region is not None and first <= fetch.segment < stop:
                place = fetch.segment - first, fetch.region
                coming[place], left_bytes[place] = fetch.quality, left
        reserved_bytes = np.full(stop - first, backlog_bytes)
        if self._keeper:
            self._keeper.reserve(reserved_bytes)
        poses_rad, shares = session.foresight.ahead(step)
        return Outlook(
            segment=first,
            starts_s=self._starts_s[first : stop + 1] - position_s,
            size_bytes=session.menu.size_bytes[first:stop],
            mse=session.menu.mse[first:stop],
            held=held,
            coming=coming,
            left_bytes=left_bytes,
            reserved_bytes=reserved_bytes,
            edges_s=SLOT_EDGES_S + (step * GRID_S - position_s),
            poses_rad=poses_rad,
            shares=shares,
            rate_bps=self.rate_bps,
            rtt_s=self._link.rtt_s,
            connections=self._link.connections,
            may_skip=session.may_skip,
            has_fallback=self._keeper is not None,
            decoders=session.tile_decoders,
            lateness=session.lateness,
            grid=session.package.manifest.grid,
            view=session.view,
        )

    def _startup_s(self) -> float:
        """About as long as a policy without a scheduler takes: all tiles at the lowest quality."""
        session, link = self._session, self._link
        sizes = session.menu.size_bytes[self._first, :, -1]
        rounds = math.ceil(len(sizes) / link.connections)
        lowest_s = max(8 * sizes.sum() / self.rate_bps, rounds * link.rtt_s)
        segment_s = session.timeline.segment_s
        return link.rtt_s + min(max(lowest_s, LEAST_STARTUP_SHARE * segment_s), segment_s)
