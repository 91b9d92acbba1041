"""One segment at a time, as the paper's client does: rate control, then a choice of qualities."""

import math
from collections import deque
from collections.abc import Generator
from operator import attrgetter

import numpy as np

from tilecast.arrays import Ints
from tilecast.client.buffer import Buffer, Decision, Fetch
from tilecast.client.planner import Planner
from tilecast.client.playback import INSTANT_S
from tilecast.client.policies.interface import Situation
from tilecast.client.rate import LOOKAHEAD, Conditions
from tilecast.client.session import Session
from tilecast.delivery.link import flow_time_s

_Step = Generator[Situation | None, None, None]
"""A stretch of the plan. It yields None whenever it has to wait."""


class BySegment(Planner):
    def __init__(self, session: Session, buffer: Buffer) -> None:
        super().__init__(session, buffer)
        self._queue: deque[Fetch] = deque()
        self._qualities: Ints | None = None
        self._samples_bps: list[float] = []
        self._nominal_bps = session.menu.ladder_bps.mean(axis=0)
        self._dropped = -1
        self._has_decided = False
        self._rate_bps = 0.0
        self._steps = self._plan()

    @property
    def rate_bps(self) -> float:
        return self._rate_bps

    @property
    def has_asked_for_first(self) -> bool:
        return self._has_decided and not self._queue

    def poll(self, now_s: float) -> Situation | None:
        self.wake_s = math.inf
        return None if self._queue else next(self._steps, None)

    def decide(self, qualities: Ints) -> None:
        self._qualities = qualities

    def take(self, playing: int, only_urgent: bool) -> Fetch | None:
        return self._queue.popleft() if self._queue else None

    def send_queued(self) -> bool:
        if self._buffer.extras:
            return False
        while self._queue and self._link.free:
            self._buffer.send(self._queue.popleft())
        return bool(self._queue) or any(each.region is not None for each in self._buffer.open)

    def drop(self, segment: int) -> None:
        self._dropped = segment
        if self._queue and self._queue[0].segment <= segment:
            self._queue.clear()

    def _plan(self) -> _Step:
        link, most_s = self._link, self._session.buffer_max_s
        for segment in self._session.viewer.segments:
            while (early_s := self._playback.until_s(segment, link.now_s) - most_s) > INSTANT_S:
                self.wake_s = link.now_s + early_s
                yield None
            if segment > self._dropped:
                yield from self._choose(segment)
            while self._queue or self._awaits_tiles():
                yield None

    def _awaits_tiles(self) -> bool:
        has_started = self._playback.has_started
        coming = (*self._buffer.open, *self._buffer.extras)
        return not has_started or any(f.region is not None or f.is_substitute for f in coming)

    def _choose(self, segment: int) -> _Step:
        """A decision takes the stated time, or longer if the answer really is late."""
        link, asked_s = self._link, self._link.now_s
        step = self._session.step_at(self._playback.position_s(asked_s))
        situation, target_bps = self._situation(segment, step)
        self._qualities, ready_s = None, asked_s + self._session.decision_s
        self.wake_s = ready_s
        yield situation
        while self._qualities is None or link.now_s < ready_s:
            self.wake_s = ready_s if link.now_s < ready_s else math.inf
            yield None
        self._has_decided = True
        if segment <= self._dropped:
            return
        qualities = self._decodable(self._qualities, situation)
        sizes = situation.size_bytes[np.arange(len(qualities)), qualities]
        self._buffer.shelves[segment].decision = Decision(
            target_bps=target_bps,
            throughput_bps=situation.throughput_bps,
            buffer_s=situation.buffer_s,
            decide_s=link.now_s - asked_s,
            requested_s=link.now_s,
            step=step,
            over_budget=bool(sizes.sum() > situation.budget_bytes),
        )
        wanted = np.flatnonzero(sizes)
        fetches = (
            self._buffer.region_fetch(segment, region, quality)
            for region, quality in zip(wanted.tolist(), qualities[wanted].tolist(), strict=True)
        )
        # Largest first, so that the link is kept full while the small ones wait on round trips.
        self._queue.extend(sorted(fetches, key=attrgetter("size_bytes"), reverse=True))

    def _situation(self, segment: int, step: int) -> tuple[Situation, float]:
        session, menu, now_s = self._session, self._session.menu, self._link.now_s
        self._buffer.measure()
        self._rate_bps = self._buffer.meter.rate_bps
        link, requests, segment_s = self._link, len(menu.ladders), session.timeline.segment_s
        flow_s = flow_time_s(segment_s - session.decision_s, requests, link.connections, link.rtt_s)
        sustainable_bps = self._rate_bps * max(flow_s, 0) / segment_s
        sample_bps = self._buffer.meter.sample_bps()
        # The first downloads are small documents, whose time is mostly round trips.
        self._samples_bps.append(
            sample_bps if self._samples_bps else max(sample_bps, sustainable_bps)
        )
        buffer_s = max(0.0, self._playback.until_s(segment, now_s))
        conditions = Conditions(
            buffer_s=buffer_s,
            buffer_max_s=session.buffer_max_s,
            segment_s=session.timeline.segment_s,
            throughput_bps=self._rate_bps,
            samples_bps=self._samples_bps,
            ladder_bps=menu.ladder_bps[segment : segment + LOOKAHEAD],
            nominal_bps=self._nominal_bps,
            overhead_s=session.decision_s + math.ceil(requests / link.connections) * link.rtt_s,
            sustainable_bps=sustainable_bps,
        )
        target_bps = session.rule.rate_bps(conditions)
        # Rounded, so that a rule that names a rung of the ladder can afford just that.
        budget_bytes = round(target_bps * session.timeline.length_s(segment) / 8, 3)
        if menu.fallback_bytes is not None:
            budget_bytes = max(0.0, budget_bytes - menu.fallback_bytes.item(segment))
        situation = Situation(
            segment,
            budget_bytes,
            buffer_s,
            self._rate_bps,
            *menu.choices(segment, session.may_skip),
            session.package.manifest.grid,
            session.view,
            session.foresight,
            step,
        )
        return situation, target_bps

    def _decodable(self, qualities: Ints, situation: Situation) -> Ints:
        """Tiles past the decoders' limit could not play, so the least likely are not fetched."""
        skipped = situation.size_bytes.shape[1] - 1
        if self._session.tile_decoders >= len(qualities):
            return qualities
        shares = situation.shares() if len(qualities) > 1 else 1  # the whole picture has it all
        ranked = np.argsort(np.where(qualities == skipped, 1, -shares), kind="stable")
        qualities = qualities.copy()
        qualities[ranked[self._session.tile_decoders :]] = skipped
        return qualities
