"""What has been asked for, what has arrived, and so what can play."""

from collections import defaultdict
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
    decision: Decision | None = None


class Buffer:
    def __init__(self, session: Session, link: Connections[Fetch]) -> None:
        self._menu = session.menu
        self._spell = (0.0, 0.0)  # when the link last became busy, and its count of bytes then
        self._unended = 0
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
            self._spell = self.link.now_s, self.link.carried_bytes
        self._unended += 1
        self.shelves[fetch.segment].unended += 1
        self.open[fetch] = None
        self.link.send(fetch)

    def abandon(self, fetch: Fetch) -> None:
        fetch.is_abandoned = True
        del self.open[fetch]
        self.link.abandon(fetch)

    def receive(self, fetch: Fetch, charged_bytes: int) -> None:
        shelf = self.shelves[fetch.segment]
        fetch.ended_s, fetch.charged_bytes = self.link.now_s, charged_bytes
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
            self.held[fetch.segment, fetch.region] = min(before, fetch.quality)
        elif fetch.stream:
            shelf.has_fallback = True

    def measure(self) -> None:
        """Tell the meter of the busy spell so far."""
        if self._unended:
            since_s, before_bytes = self._spell
            self._spell = self.link.now_s, self.link.carried_bytes
            self.meter.add(since_s, self.link.now_s, self.link.carried_bytes - before_bytes)

    def is_playable(self, segment: int) -> bool:
        shelf = self.shelves.get(segment)
        return shelf is not None and (shelf.has_fallback or shelf.regions_held == self._regions)

    def left_bytes(self, fetch: Fetch) -> float:
        return (fetch.size_bytes or 0) - self.link.received_bytes(fetch)
