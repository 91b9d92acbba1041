"""The planner decides when a new plan is due, and when each of a plan's requests is sent."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from tilecast.client.player.outlook import Outlook, Plan
from tilecast.client.player.pacing import Pacer
from tilecast.client.player.playback import Playback
from tilecast.client.player.requests import Request, Requests
from tilecast.dash.timeline import INSTANT_S
from tilecast.predictors.cache import PredictionCache


class Decision(NamedTuple):
    """The player's state when it first chose tiles of a segment."""

    target_bps: float
    throughput_bps: float
    buffer_s: float
    decide_s: float
    requested_s: float
    step: int  # of the prediction
    over_budget: bool = False


class Planner:
    def __init__(
        self,
        requests: Requests,
        playback: Playback,
        predictions: PredictionCache,
        decision_s: float,
    ) -> None:
        self._requests, self._playback, self._predictions = requests, playback, predictions
        self._link = requests.connections.link
        self._decision_s, self._pacer = decision_s, Pacer(requests)
        self._queue: deque[Sequence[int]] = deque()
        self._asked: Outlook | None = None  # the outlook that awaits its plan
        self._first = self._step = 0  # of the outlook that the plan answers
        self._rate_bps = self._decide_s = self._due_s = self._ready_s = 0.0
        self._dropped = -1
        self._has_planned = False
        self.is_final = False
        self.decisions: dict[int, Decision] = {}
        self.wake_s = math.inf

    @property
    def has_asked_for_first(self) -> bool:
        """Whether all that the plan wants of the first segment has been requested."""
        return self._has_planned and not self._queue and self._link.now_s >= self._ready_s

    @property
    def is_done(self) -> bool:
        """Whether a final plan has nothing left to send or to wait for."""
        return self.is_final and not (self._queue or self._requests.open_regions)

    def is_due(self, now_s: float) -> bool:
        self.wake_s = self._ready_s if now_s < self._ready_s and self.is_final else math.inf
        if self._asked or (self._has_planned and not self._playback.has_started):
            return False  # before playback the head is still, so the first plan stands
        if self.is_final and (self._queue or self._requests.awaits_tiles()):
            return False
        if now_s < self._due_s - INSTANT_S:
            self.wake_s = min(self.wake_s, self._due_s)
            return False
        return True

    def ask(self, outlook: Outlook) -> Outlook:
        self._asked = outlook
        self._rate_bps = self._rate_bps or outlook.rate_bps  # pacing can't wait for the first plan
        return outlook

    def adopt(self, plan: Plan) -> None:
        """A decision takes the stated time, or longer if its answer really comes later."""
        outlook, self._asked, now_s = self._asked, None, self._link.now_s
        assert outlook is not None
        asked_s, self.is_final = outlook.totals.now_s, plan.wait_s is not None
        self._first, self._step, self._rate_bps = outlook.segment, outlook._step, outlook.rate_bps
        for offset, tile in plan.abandon:
            for request in list(self._requests.open):
                if (request.segment, request.region) == (self._first + offset, tile):
                    self._requests.abandon(request)
        self._line_up(plan.requests)
        is_choice = bool(plan.requests or plan.budget)
        self._has_planned |= is_choice or not self.is_final
        self._decide_s = max(self._decision_s, now_s - asked_s)
        self._ready_s = max(self._ready_s, asked_s + self._decide_s) if is_choice else now_s
        if plan.wait_s is None:
            # Before playback, the next plan is due at the moment that playback starts.
            position_s = outlook.segment * self._playback.segment_s - outlook.starts_s.item(0)
            next_s = self._predictions.until_next_s(position_s) if outlook.has_started else 0.0
            self._due_s = max(asked_s + next_s, self._ready_s + self._decision_s)
        else:
            self._due_s = max(asked_s + plan.wait_s, self._ready_s)
        if (budget := plan.budget) and budget.segment > self._dropped:
            self._log(budget.segment, budget.target_bps, budget.buffer_s, budget.is_passed)
        self.is_due(now_s)

    def admits(self, now_s: float) -> bool:
        """Whether to send now, or to wait until the link's queue is shorter."""
        if self.is_final and not self._queue:
            return True
        wait_s = self._ready_s - now_s
        if wait_s <= INSTANT_S and self._requests.open:
            size_bytes = 0
            if self._queue:
                offset, tile, quality = self._queue[0]
                size_bytes = self._requests.size_bytes(self._first + offset, tile, quality)
            stands = self.is_final or not self._playback.has_started
            wait_s = self._pacer.pause_s(size_bytes, self._rate_bps, stands)
        if wait_s > INSTANT_S:
            self.wake_s = min(self.wake_s, now_s + wait_s)
        return wait_s <= INSTANT_S

    def take(self, up_to: float = math.inf) -> Request | None:
        """The plan's next request, if it is for a segment up to that one, or the plan is final."""
        queue, requests, now_s = self._queue, self._requests, self._link.now_s
        keys, qualities = requests.keys, requests.index.size_bytes.shape[2]
        while queue and now_s >= self._ready_s - INSTANT_S:
            offset, tile, quality = queue[0]
            segment = self._first + offset
            key = None
            if keys and quality > qualities:
                key = keys.of_entry(segment, tile, quality)
                is_gain = not keys.is_asked[key]
            else:
                quality = keys.usable(segment, tile, quality) if keys and keys.lost else quality
                is_gain = quality < requests.best.item(segment, tile)
                is_gain = is_gain and (segment, tile, quality) not in requests.lost
            if is_gain and segment > up_to and not self.is_final:
                break
            queue.popleft()
            if is_gain and key is not None:
                return requests.for_key(key)
            if is_gain:
                if segment not in self.decisions:
                    buffer_s = max(0.0, self._playback.until_s(segment, now_s))
                    self._log(segment, self._rate_bps, buffer_s, False)
                return requests.for_region(segment, tile, quality)
        return None

    def drop(self, segment: int) -> None:
        """It is too late for this segment, and for any before it."""
        self._dropped = segment
        self._line_up(self._queue)
        if segment not in self.decisions:
            start_s = self._playback.starts_s[segment]
            step = self._predictions.step_at(self._playback.position_s(self._link.now_s))
            self.decisions[segment] = Decision(0.0, self._rate_bps, 0.0, 0.0, start_s, step)
            self._predictions.settle(step, segment)

    def _line_up(self, requests: Sequence[Sequence[int]]) -> None:
        gone = self._dropped - self._first
        self._queue = deque(requests if gone < 0 else (r for r in requests if r[0] > gone))

    def _log(self, segment: int, target_bps: float, buffer_s: float, over_budget: bool) -> None:
        requested_s = max(self._link.now_s, self._ready_s)
        self.decisions[segment] = Decision(
            *(target_bps, self._rate_bps, buffer_s, self._decide_s, requested_s),
            *(self._step, over_budget),
        )
        self._predictions.settle(self._step, segment)
