"""The player. It does no I/O: it is told what has arrived, and sends requests to a link model."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tilecast.arrays import Ints
from tilecast.client.buffer import Buffer, Decision, Fetch
from tilecast.client.by_segment import BySegment
from tilecast.client.continuous import Continuous
from tilecast.client.fallback import FallbackKeeper
from tilecast.client.planner import Planner
from tilecast.client.playback import INSTANT_S
from tilecast.client.policies.interface import Scheduler, Situation
from tilecast.client.screen import Showing, showings
from tilecast.client.session import Session
from tilecast.client.substitutes import Substitutes
from tilecast.dash.package import MANIFEST
from tilecast.delivery.link import Connections


@dataclass(frozen=True, slots=True)
class Played:
    """A segment that has been on screen, and how it was chosen."""

    segment: int
    fetched: Sequence[Fetch]
    shown: Sequence[Showing]
    decision: Decision
    shown_s: float
    stall_s: float
    playable_s: float  # how much could have played on when it ended, with nothing more


class Player:
    """Playback starts once all that the policy asked for of the first segment has arrived."""

    def __init__(self, session: Session, link: Connections[Fetch]) -> None:
        self._session = session
        self._link = link
        self._buffer = buffer = Buffer(session, link)
        self.playback = buffer.playback
        sizes = session.menu.fallback_bytes
        self._keeper = keeper = None if sizes is None else FallbackKeeper(session, buffer, sizes)
        self._planner: Planner = (
            Continuous(session, buffer, session.policy, keeper)
            if isinstance(session.policy, Scheduler)
            else BySegment(session, buffer)
        )
        self._substitutes = Substitutes(session, buffer)
        self._segments = session.viewer.segments
        self._unreported = self._unexpired = first = self._segments[0]
        # These have been read already, to arrange the session. A headset would wait for them.
        self._documents = deque(
            deque(Fetch(first, None, document=path, body=body) for path, body in stage.items())
            for stage in ({MANIFEST: None}, session.documents)
        )
        self.wake_s = 0.0  # when to poll, if nothing arrives sooner
        self.finished = False

    @property
    def now_s(self) -> float:
        return self._link.now_s

    @property
    def rate_bps(self) -> float:
        return self._planner.rate_bps

    def receive(self, ended: Sequence[tuple[Fetch, int]]) -> bool:
        """Transfers and their bytes. Tells whether to `poll`, which most arrivals don't need."""
        for fetch, charged_bytes in ended:
            self._buffer.receive(fetch, charged_bytes)
        if self._link.now_s >= self.wake_s:
            return True
        if not ended:  # to poll now would let the driver's timing change what the player does
            return False
        return self._keeper is not None or not self._planner.send_queued()

    def decide(self, qualities: Ints) -> None:
        """Hand in the policy's answer to the last `Situation`."""
        self._planner.decide(qualities)
        self.wake_s = self._link.now_s

    def do_without(self, fetch: Fetch) -> bool:
        """The server will not give this. Tells whether playback can go on."""
        if fetch.is_abandoned:
            return True
        fetch.is_lost, self.wake_s = True, self._link.now_s
        self._buffer.lost.add((fetch.segment, fetch.region, fetch.quality))
        self._buffer.abandon(fetch)
        return self._substitutes.replace(fetch)

    def poll(self) -> Iterator[Situation | Played]:
        now_s, self.wake_s = self._link.now_s, math.inf
        if self._documents and not self._load_documents():
            return
        self._extend_playback(now_s)
        playing = self.playback.segment_at(now_s)
        if self._keeper or isinstance(self._planner, Continuous):
            self._expire(now_s)
        if self._keeper:
            self._keeper.update(playing, self._planner.rate_bps)
        if situation := self._planner.poll(now_s):
            yield situation
        self._send(now_s, playing)
        if not self.playback.has_started and self._extend_playback(now_s):
            self.wake_s = now_s  # the policy wanted nothing more, and there is no arrival to await
        while self._has_ended(self._unreported, now_s):
            yield self.outcome(self._unreported)
            del self._buffer.shelves[self._unreported]
            self._unreported += 1
            self.finished = self._unreported == self._segments.stop
        self.wake_s = math.inf if self.finished else min(self.wake_s, self._planner.wake_s)

    def is_scheduled(self, segment: int) -> bool:
        return segment < self.playback.awaited

    def outcome(self, segment: int) -> Played:
        """Of a scheduled segment, if nothing more of it arrives."""
        shelf, start_s = self._buffer.shelves[segment], self.playback.starts_s[segment]
        return Played(
            segment=segment,
            fetched=shelf.ended,
            shown=showings(shelf.ended, segment, start_s, self._session),
            decision=shelf.decision or self._planner.undecided(segment),
            shown_s=start_s,
            stall_s=self.playback.stalls_s[segment],
            playable_s=self.playback.buffer_s(self._link.now_s),
        )

    def _load_documents(self) -> bool:
        while self._documents and not (self._documents[0] or self._buffer.open):
            self._documents.popleft()
            if self._documents:  # the wait for the manifest may hold an outage that is now over
                self._buffer.meter.forget()
        while self._documents and self._documents[0] and self._link.free:
            self._buffer.send(self._documents[0].popleft())
        return not self._documents

    def _extend_playback(self, now_s: float) -> bool:
        playback = self.playback
        if playback.has_started or (self._planner.has_asked_for_first and not self._buffer.open):
            while self._buffer.is_playable(playback.awaited):
                playback.add(now_s)
        return playback.has_started

    def _expire(self, now_s: float) -> None:
        """Give up on the tiles of a segment once they could no longer catch up."""
        playback = self.playback
        while (segment := self._unexpired) < playback.awaited:
            start_s = playback.starts_s[segment]
            expires_s = start_s + (playback.ends_s[segment] - start_s) / self._session.lateness
            if expires_s > now_s + INSTANT_S:
                self.wake_s = min(self.wake_s, expires_s)
                return
            self._planner.drop(segment)
            for fetch in [f for f in self._buffer.open if f.segment == segment and f.stream]:
                self._buffer.abandon(fetch)
            self._unexpired += 1

    def _send(self, now_s: float, playing: int) -> None:
        keeper, planner = self._keeper, self._planner
        while self._link.free:
            fetch = self._buffer.extras.popleft() if self._buffer.extras else None
            fetch = fetch or (keeper.take(only_urgent=True) if keeper else None)
            if not fetch and planner.admits(now_s):
                fetch = (
                    planner.take(playing, only_urgent=True)
                    or (keeper.take(only_urgent=False) if keeper else None)
                    or planner.take(playing, only_urgent=False)
                )
            if not fetch:
                return
            self._buffer.send(fetch)

    def _has_ended(self, segment: int, now_s: float) -> bool:
        """It has played, and all its bytes are counted."""
        end_s = self.playback.ends_s.get(segment, math.inf)
        if end_s > now_s:
            self.wake_s = min(self.wake_s, end_s)
            return False
        return not self._buffer.shelves[segment].unended
