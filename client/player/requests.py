"""The player's requests: those that wait their turn, those in flight, and those that ended."""

from collections import defaultdict, deque

import numpy as np

from tilecast.arrays import Floats, Ints
from tilecast.client.player.index import Media, SegmentIndex
from tilecast.client.player.key_frames import KeyFrames
from tilecast.network.connections import Connections
from tilecast.network.link import Transfer


class Request(Transfer):
    """A request for one file: a media segment, a key frame, or a document such as the manifest."""

    body: bytes | None = None
    is_lost = False  # abandoned because the server would not give it
    is_substitute = False  # sent in place of one that was lost
    is_dependency = False  # its segment can't play without it
    key: int | None = None  # the number of the shared key frame that it is for
    place = 0  # among its segment's requests, in the order of ending
    retries = 0
    retried_bytes = 0

    def __init__(
        self, segment: int, size_bytes: int | None, media: Media | None = None, document: str = ""
    ) -> None:
        self.segment = segment  # the one that is charged for it
        self.size_bytes = size_bytes  # with headers, as the index lists it
        self.media = media
        self.region = media.region if media else None
        self._document = document

    @property
    def path(self) -> str:
        return self.media.stream.segment_path(self.segment) if self.media else self._document

    @property
    def charged_bytes(self) -> int:
        return self.received_bytes + self.retried_bytes


class Requests:
    def __init__(self, index: SegmentIndex, connections: Connections[Request]) -> None:
        self.index = index
        self.connections = connections
        self.urgent: deque[Request] = deque()  # the player's own, which go before any plan's
        self.open: dict[Request, None] = {}  # in flight and still wanted, in order
        self.open_regions = 0  # how many of those are for a region, or for a key frame
        self.ended: dict[int, list[Request]] = defaultdict(list)  # by segment; whole or abandoned
        self.sent_bytes = self.open_bytes = 0  # as the index lists them
        self.last_sent_s = 0.0
        self.unended = defaultdict[int, int](int)  # by segment
        self.missing_dependencies = defaultdict[int, int](int)  # by segment
        self.lost: set[tuple[int, int | None, int]] = set()  # segment, region and quality
        self.keys = KeyFrames(index) if index.keys else None
        self.undecodable: dict[Request, int] = {}  # has arrived before this key frame
        self.playing = 0
        self._required = set(index.documents)
        segments, regions, qualities = index.size_bytes.shape
        self.best = np.full((segments, regions), qualities)  # of what has arrived or is in flight

    def size_bytes(self, segment: int, region: int, quality: int) -> int:
        """What a plan's entry would bring over the link, with any key frame."""
        sizes = self.index.size_bytes
        own_bytes = sizes.item(segment, region, quality) if quality < sizes.shape[2] else 0
        return own_bytes + (self.keys.missing_bytes(segment, region, quality) if self.keys else 0)

    def for_region(self, segment: int, region: int, quality: int) -> Request:
        media = Media(segment, region, quality, self.index.ladders[region][quality])
        return Request(segment, self.index.size_bytes.item(segment, region, quality), media)

    def for_key(self, number: int) -> Request:
        assert self.keys and self.index.keys
        self.keys.ask(number)
        key, size_bytes = self.index.keys.frames[number], self.index.keys.size_bytes.item(number)
        request = Request(key.span.start, size_bytes or None, document=key.path)
        request.key = number
        return request

    def send(self, request: Request) -> None:
        if request.key is not None:  # it is charged to the first segment that can still use it
            request.segment = max(request.segment, self.playing)
        self.unended[request.segment] += 1
        self.open[request] = None
        self.connections.send(request)
        self.last_sent_s, size_bytes = request.sent_s, request.size_bytes or 0
        self.sent_bytes += size_bytes
        self.open_bytes += size_bytes
        self.open_regions += request.region is not None or request.key is not None
        if (media := request.media) and self.keys:
            number = self.keys.number(media)
            if not self.keys.is_asked[number]:
                self.urgent.append(self.for_key(number))
        if media and media.region is not None:
            self.best[media.segment, media.region] = media.quality
            for path, size_bytes in self.index.dependencies(media):
                self.require(media.segment, path, size_bytes)

    def require(self, segment: int, path: str, size_bytes: int | None = None) -> None:
        """Fetch a file that the segment can't play without, unless it was asked for before."""
        if path and path not in self._required:
            self._required.add(path)
            self.missing_dependencies[segment] += 1
            self.urgent.append(request := Request(segment, size_bytes, document=path))
            request.is_dependency = True

    def abandon(self, request: Request) -> None:
        self._close(request)
        self.connections.abandon(request)
        self._forget(request)

    def abandon_keys(self) -> None:
        """No key frame is of use any more, nor anything that waits its turn."""
        self.urgent.clear()
        for request in [each for each in self.open if each.key is not None]:
            self.abandon(request)

    def lose_key(self, number: int) -> list[Request]:
        """Give up the media that needs a key frame, and return its requests."""
        assert self.keys
        self.keys.lose(number)
        useless = [each for each in (*self.undecodable, *self.open) if self.lacks_key(each)]
        for request in useless:
            if self.undecodable.pop(request, None) is None:
                self.abandon(request)
            else:
                self._forget(request)
        return useless

    def lacks_key(self, request: Request) -> bool:
        keys, media = self.keys, request.media
        return bool(keys and keys.lost and media and keys.number(media) in keys.lost)

    def _forget(self, request: Request) -> None:
        if (region := request.region) is not None:
            others = (*self.open, *self.ended[request.segment])
            self.best[request.segment, region] = min(
                (
                    each.media.quality
                    for each in others
                    if each.media and each.media[:2] == (request.segment, region)
                    if not (each.is_abandoned or self.lacks_key(each))
                ),
                default=self.index.size_bytes.shape[2],
            )

    def end(self, request: Request) -> None:
        request.place = len(self.ended[request.segment])
        self.ended[request.segment].append(request)
        self.unended[request.segment] -= 1
        if not request.is_abandoned:
            self._close(request)
            if request.is_dependency:
                self.missing_dependencies[request.segment] -= 1

    def decodable(self, arrived: Request) -> list[Request]:
        """The media that can be decoded, now that this file has arrived."""
        if arrived.key is not None:
            freed = [each for each, key in self.undecodable.items() if key == arrived.key]
            self.undecodable = {r: key for r, key in self.undecodable.items() if r not in freed}
            return freed
        if (
            arrived.media
            and self.keys
            and not self.keys.is_held[key := self.keys.number(arrived.media)]
        ):
            self.undecodable[arrived] = key
            return []
        return [arrived] if arrived.media else []

    def _close(self, request: Request) -> None:
        del self.open[request]
        self.open_bytes -= request.size_bytes or 0
        self.open_regions -= request.region is not None or request.key is not None

    def left_bytes(self, request: Request) -> float:
        left_bytes = (request.size_bytes or 0) - self.connections.link.received_bytes(request)
        return left_bytes if left_bytes > 0 else 0.0

    def in_flight(self, first: int, stop: int) -> tuple[Ints, Floats, float]:
        """For these segments' regions, the quality that is coming and its bytes that are left.

        Last come the bytes that are left of all requests.
        """
        left_bytes, total_bytes = np.zeros((stop - first, self.best.shape[1])), 0.0
        coming = np.full(left_bytes.shape, self.index.size_bytes.shape[2])
        for request in (*self.undecodable, *self.open):
            total_bytes += (left := self.left_bytes(request) if request in self.open else 0.0)
            if (media := request.media) and media.region is not None and first <= media[0] < stop:
                place = media.segment - first, media.region
                coming[place], left_bytes[place] = media.quality, left
        return coming, left_bytes, total_bytes

    def awaits_tiles(self) -> bool:
        """Whether a tile, its key frame, or a substitute for one has yet to arrive."""
        coming = (*self.open, *self.urgent)
        return any(r.region is not None or r.key is not None or r.is_substitute for r in coming)
