"""The pool of decoders, and the queue of segments that wait for one.

A decoder takes one stream's segment from the queue and decodes it from its first frame, as fast as
it can. The pictures are kept in memory until they are shown. Earlier segments go first, and within
one the fallback, and then the tiles in the order of their arrival. Only the segment that is playing
and the next one are decoded.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import accumulate, count
from typing import NamedTuple

import numpy as np

from tilecast.arrays import Floats
from tilecast.client.headset import BYTES_PER_PIXEL, Headset
from tilecast.client.player.index import Media, SegmentIndex
from tilecast.client.player.playback import INSTANT_S, Playback
from tilecast.client.player.requests import Request


class Shown(NamedTuple):
    request: Request
    media: Media
    from_frame: int  # within the segment


@dataclass(slots=True)
class Decoded:
    """One segment's streams that a decoder has begun."""

    # Each with the time of its first picture, and the time from each picture to the next.
    streams: list[tuple[Request, Media, float, float]] = field(default_factory=list)
    # For each region, and for the fallback under None: the earliest start that misses no frame.
    ready_s: dict[int | None, float] = field(default_factory=dict)
    work_s: float = 0.0
    held_bytes: float = 0.0
    frame_bytes: float = 0.0  # freed as each frame is shown
    peak_bytes: float = 0.0  # of all segments, while this one was being decoded
    peak_decoders: int = 0


class Decoders:
    """The queue changes only when media arrives, so the pool catches up with the clock lazily."""

    def __init__(self, headset: Headset, index: SegmentIndex, playback: Playback) -> None:
        self._headset, self._playback = headset, playback
        self._timeline, self._regions = index.manifest.timeline, len(index.ladders)
        self._frame_s, self._first = self._timeline.seconds(1), playback.awaited
        self._tile_memory_bytes = headset.memory_bytes
        if index.fallback_bytes is not None:
            frames = self._timeline.segment_frames
            self._tile_memory_bytes -= headset.held_bytes(index.manifest.fallback, frames)
        self._queue: list[tuple[int, bool, int, Request, Media, float, int]] = []
        self._order = count()
        self._busy_until_s: list[float] = []  # a heap
        self._clock_s = 0.0  # when the last segment left the queue
        self._queued_s: dict[int, float] = defaultdict(float)
        self._best: dict[tuple[int, int | None], int] = {}  # the best quality that has arrived
        self._played = -1
        self.decoded: dict[int, Decoded] = defaultdict(Decoded)
        self.next_s = math.inf  # when the next segment leaves the queue, as far as is known

    def add(self, request: Request, media: Media, size_bytes: int) -> None:
        if self.next_s <= request.ended_s:
            self.advance(request.ended_s)
        segment, region, quality, stream = media
        frames = len(self._timeline.frames_of(segment))
        work_s = self._headset.decode_s(self._timeline, frames, stream.pixels, size_bytes)
        self._queued_s[segment] += work_s
        self._best[segment, region] = min(quality, self._best.get((segment, region), quality))
        entry = segment, region is not None, next(self._order), request, media, work_s, frames
        heappush(self._queue, entry)
        self.next_s = request.ended_s

    def advance(self, now_s: float, up_to: float = math.inf) -> None:
        """Begin all that decoders would have begun by a time, of the segments up to one."""
        queue, busy = self._queue, self._busy_until_s
        while queue and queue[0][0] <= up_to:
            segment, _, _, request, media, work_s, frames = queue[0]
            gate_s = 0.0 if segment == self._first else self._playback.starts_s.get(segment - 1)
            if gate_s is None:
                break
            if segment <= self._played:
                heappop(queue)
                continue
            free_s = busy[0] if len(busy) >= self._headset.decoders else 0.0
            start_s = max(request.ended_s, self._clock_s, gate_s, free_s)
            if start_s <= now_s:
                decoded = self.decoded[segment]
                # An upgrade overwrites the pictures that it replaces.
                is_new = media.region not in decoded.ready_s
                needed_bytes = self._headset.held_bytes(media.stream, frames) * is_new
                if is_wanted := self._is_wanted(media, decoded, needed_bytes):
                    start_s = self._room_s(segment, needed_bytes, start_s)
            if start_s > now_s:
                self.next_s = start_s
                return
            heappop(queue)
            self._queued_s[segment] -= work_s
            self._clock_s = start_s
            if is_wanted and self._has_time(segment, start_s + work_s):
                decoded.held_bytes += needed_bytes
                decoded.frame_bytes += BYTES_PER_PIXEL * media.stream.pixels * is_new
                self._begin(decoded, request, media, start_s, work_s, frames)
        self.next_s = math.inf

    def ready_s(self, segment: int) -> float | None:
        """The earliest time at which a segment can start with no hole, if that is known yet."""
        ready_s = self.decoded[segment].ready_s
        is_complete = len(ready_s) - (None in ready_s) == self._regions
        if not (is_complete or None in ready_s):
            return None
        if not self._playback.has_started:  # the first segment waits for all that has arrived
            return None if self._queue and self._queue[0][0] == segment else max(ready_s.values())
        tiles_s = max(s for r, s in ready_s.items() if r is not None) if is_complete else math.inf
        return min(ready_s.get(None, math.inf), tiles_s)

    def backlog_s(self, first: int, stop: int, now_s: float) -> Floats:
        """The work that the decoders have left, up to and with each of these segments."""
        begun_s = sum(each - now_s for each in self._busy_until_s if each > now_s)
        queued_s = (self._queued_s.get(each, 0.0) for each in range(first, stop))
        return np.array(list(accumulate(queued_s, initial=begun_s))[1:])

    def shown(self, segment: int) -> list[Shown]:
        """In order: a later one covers an earlier one. A late one shows once it has caught up."""
        start_s, frames = self._playback.starts_s[segment], len(self._timeline.frames_of(segment))
        on_time: dict[int | None, Shown] = {}
        late: list[Shown] = []
        for request, media, first_s, step_s in self.decoded[segment].streams:
            late_s, gain_s = first_s - start_s - INSTANT_S, self._frame_s - step_s
            if late_s <= min(0.0, (frames - 1) * gain_s):
                on_time[media.region] = Shown(request, media, 0)  # a later one is a better one
            elif gain_s > 0 and (frame := math.ceil(late_s / gain_s)) < frames:
                late.append(Shown(request, media, frame))
        fallback = on_time.pop(None, None)
        shown = [fallback] if fallback and len(on_time) < self._regions else []
        shown += sorted(on_time.values(), key=lambda each: each.media.region or 0)
        best = {each.media.region: each.media.quality for each in shown} if late else {}
        for each in sorted(late, key=lambda each: each.from_frame):
            _, region, quality, _ = each.media
            if region is not None and quality < best.get(region, math.inf):
                best[region] = quality
                shown.append(each)
        return shown

    def forget(self, segment: int) -> None:
        """The segment has played."""
        self._played = segment
        del self.decoded[segment]

    def _is_wanted(self, media: Media, decoded: Decoded, needed_bytes: float) -> bool:
        """Not if a better quality has arrived, or if its segment alone would pass the memory."""
        if media.quality > self._best[media[:2]]:
            return False
        tile_bytes = decoded.held_bytes + needed_bytes
        limit_bytes = (
            self._headset.memory_bytes if None in decoded.ready_s else self._tile_memory_bytes
        )
        return media.region is None or tile_bytes <= limit_bytes

    def _has_time(self, segment: int, done_s: float) -> bool:
        """Whether the last picture would be ready when it is due."""
        return done_s <= self._playback.ends_s.get(segment, math.inf) - self._frame_s + INSTANT_S

    def _room_s(self, segment: int, needed_bytes: float, from_s: float) -> float:
        """When enough pictures will have been shown to make room for more."""
        nearby = [each for each in (segment - 1, segment, segment + 1) if each in self.decoded]
        held_bytes = sum(self.decoded[each].held_bytes for each in nearby)
        excess_bytes = held_bytes + needed_bytes - self._headset.memory_bytes
        for each in nearby:
            decoded, end_s = self.decoded[each], self._playback.ends_s.get(each)
            if excess_bytes <= 0 or end_s is None:
                break
            left_bytes = max(0.0, decoded.held_bytes - excess_bytes)
            left_s = left_bytes and left_bytes / decoded.frame_bytes * self._frame_s
            from_s, excess_bytes = max(from_s, end_s - left_s), excess_bytes - decoded.held_bytes
        return from_s

    def _begin(
        self,
        decoded: Decoded,
        request: Request,
        media: Media,
        start_s: float,
        work_s: float,
        frames: int,
    ) -> None:
        switch_s, busy, playback = self._headset.switch_s, self._busy_until_s, self._playback
        step_s = (work_s - switch_s) / frames
        first_s = start_s + switch_s + step_s
        ready_s = first_s + (frames - 1) * max(0.0, step_s - self._frame_s)
        decoded.streams.append((request, media, first_s, step_s))
        decoded.ready_s.setdefault(media.region, ready_s)
        decoded.work_s += work_s
        done_s = start_s + work_s
        if waiting := frames - self._headset.held_frames(media.stream.pixels, frames):
            due_s = playback.starts_s.get(media.segment) or max(playback.runs_dry_s, ready_s)
            done_s = max(done_s, due_s + waiting * self._frame_s)
        while busy and busy[0] <= start_s:
            heappop(busy)
        heappush(busy, done_s)
        decoded.peak_decoders = max(decoded.peak_decoders, len(busy))
        used_bytes = 0.0
        for segment, each in self.decoded.items():
            left_s = max(0.0, playback.ends_s.get(segment, 1e30) - start_s)
            used_bytes += min(each.held_bytes, each.frame_bytes * left_s / self._frame_s)
        decoded.peak_bytes = max(decoded.peak_bytes, used_bytes)
