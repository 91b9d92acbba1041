"""The playback clock: which segment is on screen, and when each one starts."""

import math

from tilecast.dash.timeline import INSTANT_S, Timeline


class Playback:
    """A segment plays when the one before it ends. If it is not ready by then, playback stalls."""

    def __init__(self, timeline: Timeline, first: int) -> None:
        self._timeline = timeline
        self.segment_s = timeline.segment_s
        self._current = first  # the last one that has begun
        self._stalled_s = 0.0
        self.has_started = False
        self.awaited = first  # the first one whose start is not known yet
        self.runs_dry_s = 0.0  # when the one before that ends
        self.starts_s: dict[int, float] = {}
        self.ends_s: dict[int, float] = {}
        self.stalls_s: dict[int, float] = {}

    def add(self, ready_s: float) -> None:
        """The awaited segment can start at this time, or later."""
        segment = self.awaited
        start_s = self.starts_s[segment] = max(ready_s, self.runs_dry_s)
        self.stalls_s[segment] = start_s - self.runs_dry_s if self.has_started else 0.0
        self._stalled_s += self.stalls_s[segment]
        self.runs_dry_s = self.ends_s[segment] = start_s + self._timeline.length_s(segment)
        self.has_started = True
        self.awaited += 1

    def stalled_s(self, now_s: float) -> float:
        """The total time of all stalls so far."""
        return self._stalled_s + (max(0.0, now_s - self.runs_dry_s) if self.has_started else 0.0)

    def position_s(self, now_s: float) -> float:
        """The media time on screen. The clock must not go back from one call to the next."""
        while self.starts_s.get(self._current + 1, math.inf) <= now_s:
            self._current += 1
        segment = self._current
        if not self.has_started:
            return segment * self.segment_s
        return segment * self.segment_s + min(now_s, self.ends_s[segment]) - self.starts_s[segment]

    def segment_at(self, now_s: float) -> int:
        """The one that is playing, or that playback is waiting for."""
        return int((self.position_s(now_s) + INSTANT_S) / self.segment_s)

    def has_ended(self, segments: range, now_s: float) -> bool:
        return self.awaited == segments.stop and self.runs_dry_s <= now_s + INSTANT_S

    def until_s(self, segment: int, now_s: float) -> float:
        """How long until a segment begins, if nothing stalls. It is negative once it has."""
        return segment * self.segment_s - self.position_s(now_s)
