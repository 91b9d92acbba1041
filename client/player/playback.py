"""The playback clock: which segment is on screen, and when each one starts."""

from tilecast.dash.timeline import Timeline

INSTANT_S = 1e-9  # times that differ by rounding alone are the same


class Playback:
    """A segment plays when the one before it ends. If it is not playable yet, playback stalls."""

    def __init__(self, timeline: Timeline, first: int) -> None:
        self._timeline = timeline
        self.segment_s = timeline.segment_s
        self._buffered_to_s = timeline.start_s(first)  # in media time
        self._runs_dry_s = 0.0  # on the session's clock
        self._stalled_s = 0.0
        self.has_started = False
        self.awaited = first  # the first that is not yet playable
        self.starts_s: dict[int, float] = {}
        self.ends_s: dict[int, float] = {}
        self.stalls_s: dict[int, float] = {}

    def add(self, now_s: float) -> None:
        """The awaited segment has become playable."""
        segment, length_s = self.awaited, self._timeline.length_s(self.awaited)
        start_s = self.starts_s[segment] = max(now_s, self._runs_dry_s)
        self.stalls_s[segment] = start_s - self._runs_dry_s if self.has_started else 0.0
        self._stalled_s += self.stalls_s[segment]
        self._runs_dry_s = self.ends_s[segment] = start_s + length_s
        self._buffered_to_s += length_s
        self.has_started = True
        self.awaited += 1

    def buffer_s(self, now_s: float) -> float:
        return max(0.0, self._runs_dry_s - now_s)

    def stalled_s(self, now_s: float) -> float:
        """The total time of all stalls so far."""
        return self._stalled_s + (max(0.0, now_s - self._runs_dry_s) if self.has_started else 0.0)

    def position_s(self, now_s: float) -> float:
        return self._buffered_to_s - self.buffer_s(now_s)

    def segment_at(self, now_s: float) -> int:
        """The one that is playing, or that playback is waiting for."""
        return int((self.position_s(now_s) + INSTANT_S) / self.segment_s)

    def has_ended(self, segments: range, now_s: float) -> bool:
        return self.awaited == segments.stop and self.buffer_s(now_s) <= INSTANT_S

    def until_s(self, segment: int, now_s: float) -> float:
        """How long until a segment begins, if nothing stalls. It is negative once it has."""
        return segment * self.segment_s - self.position_s(now_s)
