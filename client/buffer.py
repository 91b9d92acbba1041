"""What has been asked for, what has arrived, and so what can play."""

from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tilecast.client.meters import ThroughputMeter
from tilecast.client.playback import Playback
from tilecast.client.session import Session
from tilecast.dash.manifest import Representation
from tilecast.delivery.link import Connections


@dataclass(slots=True, eq=False)
class Fetch:
    """A request for a segment of a stream, or for a document."""

    segment: int  # the one that is charged for it
    size_bytes: int | None  # with headers, as the package lists it
    stream: Representation | None = None
    region: int | None = None  # None for the fallback
    quality: int = 0
    document: str = ""
    body: bytes | None = None  # of a document that is charged to the link, but is not on the server
    is_abandoned: bool = False
    is_lost: bool = False  # abandoned, since the server would not give it
    is_substitute: bool = False
    is_prerequisite: bool = False  # its segment can't play without it
    retries: int = 0
    ended_s: float = 0.0
    charged_bytes: int = 0

    @property
    def path(self) -> str:
        return self.stream.segment_path(self.segment) if self.stream else self.document


class Decision(NamedTuple):
    """How things stood when a segment's first tile was chosen."""

    target_bps: float
    throughput_bps: float
    buffer_s: float
    decide_s: float
    requested_s: float
    step: int  # of the prediction
    over_budget: bool = False


@dataclass(slots=True)
class Shelf:
    """All that belongs to one segment."""

    ended: list[Fetch] = field(default_factory=list)  # in order, whole or abandoned
    unended: int = 0
    regions_held: int = 0
    has_fallback: bool = False
    prerequisites: int = 0  # that have yet to arrive
    has_bases: bool = False
    decision: Decision | None = None


class Buffer:
    def __init__(self, session: Session, link: Connections[Fetch]) -> None:
        self._menu, self._header_bytes = session.menu, session.header_bytes
        self._spell = (0.0, 0.0, 0.0)  # the link's clock and counts when it last became busy
        self._unended = 0
        self._bases, self._timeline = session.package.manifest.bases, session.timeline
        self.extras: deque[Fetch] = deque()  # what no policy asks for, and goes first
        self.lost: set[tuple[int, int | None, int]] = set()  # segment, region and quality
        self.link = link
        self.meter = ThroughputMeter(session.settings.throughput_window_s)
        self.playback = Playback(session.timeline, session.viewer.segments)
        self.shelves: dict[int, Shelf] = defaultdict(Shelf)
        self.open: dict[Fetch, None] = {}  # in flight and still wanted, in order
        segments, self._regions, qualities = session.menu.size_bytes.shape
        self._none = qualities
        self.held = np.full((segments, self._regions), qualities)

    def region_fetch(self, segment: int, region: int, quality: int) -> Fetch:
        size_bytes = self._menu.size_bytes.item(segment, region, quality)
        return Fetch(segment, size_bytes, self._menu.ladders[region][quality], region, quality)

    def send(self, fetch: Fetch) -> None:
        if not self._unended:
            self._spell = self.link.now_s, self.link.carried_bytes, self.link.busy_s
        self._unended += 1
        shelf = self.shelves[fetch.segment]
        shelf.unended += 1
        self.open[fetch] = None
        self.link.send(fetch)
        if self._bases and fetch.region is not None and not shelf.has_bases:
            shelf.has_bases, length_s = True, self._timeline.length_s(fetch.segment)
            for base in self._bases:
                size_bytes = self._header_bytes + round(base.bandwidth_bps * length_s / 8)
                self.require(fetch.segment, base.segment_path(fetch.segment), size_bytes)

    def require(self, segment: int, path: str, size_bytes: int | None = None) -> None:
        self.shelves[segment].prerequisites += 1
        self.extras.append(Fetch(segment, size_bytes, document=path, is_prerequisite=True))

    def abandon(self, fetch: Fetch) -> None:
        fetch.is_abandoned = True
        del self.open[fetch]
        self.link.abandon(fetch)

    def receive(self, fetch: Fetch, charged_bytes: int) -> None:
        shelf = self.shelves[fetch.segment]
        fetch.ended_s = self.link.now_s
        fetch.charged_bytes += charged_bytes
        shelf.ended.append(fetch)
        shelf.unended -= 1
        if self._unended == 1:
            self.measure()
        self._unended -= 1
        if fetch.is_abandoned:
            return
        del self.open[fetch]
        if fetch.region is not None:
            before = self.held.item(fetch.segment, fetch.region)
            shelf.regions_held += before == self._none
            if fetch.quality < before:
                self.held[fetch.segment, fetch.region] = fetch.quality
        elif fetch.stream:
            shelf.has_fallback = True
        else:
            shelf.prerequisites -= fetch.is_prerequisite

    def measure(self) -> None:
        """Tell the meter of the busy spell so far."""
        if self._unended:
            link, (since_s, before_bytes, before_s) = self.link, self._spell
            self._spell = link.now_s, link.carried_bytes, link.busy_s
            added = link.carried_bytes - before_bytes, link.busy_s - before_s
            self.meter.add(since_s, link.now_s, *added)

    def is_playable(self, segment: int) -> bool:
        shelf = self.shelves.get(segment)
        if shelf is None or shelf.prerequisites:
            return False
        return shelf.has_fallback or shelf.regions_held == self._regions

    def left_bytes(self, fetch: Fetch) -> float:
        left_bytes = (fetch.size_bytes or 0) - self.link.received_bytes(fetch)
        return left_bytes if left_bytes > 0 else 0.0
