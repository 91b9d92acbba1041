"""The pool of decoders, and the queue of segments that wait for one.

A decoder takes one stream's segment from the queue and decodes it from its first frame, as fast as
it can. The pictures are kept in memory until they are shown. Earlier segments go first. Within a
segment the fallback goes first, and then the tiles in the order of their arrival. Only the segment
that is playing and the next one are decoded.
"""

import math
from array import array
from typing import NamedTuple

import numpy as np

from tilecast.arrays import Floats, Ints
from tilecast.client.headset import pool
from tilecast.client.headset.costs import BYTES_PER_PIXEL, Headset
from tilecast.client.player.index import Media, SegmentIndex
from tilecast.client.player.key_frames import Stills


class Shown(NamedTuple):
    """The streams of a segment that reached the screen. A later one covers an earlier one."""

    numbers: Ints  # of their requests, among the segment's. For a still, -1 less its key frame's.
    regions: Ints  # negative for the fallback, which can only be the first
    qualities: Ints  # for a still, its key frame's level
    from_frames: Ints  # within the segment

    def with_stills(self, stills: Stills) -> "Shown":
        """They cover the fallback, and tiles cover them."""
        rows, added = np.array(self), np.array([-1 - stills.numbers, *stills[1:]])
        return Shown(*np.concatenate([rows[:, :1], added, rows[:, 1:]], axis=1))


class Decoding(NamedTuple):
    """What it took to decode one segment. The peaks are of the time while that went on."""

    work_s: float
    peak_decoders: int
    peak_picture_bytes: float


class Decoders:
    """Arrivals are only noted. The pool catches up with the clock when it is asked something."""

    def __init__(self, headset: Headset, index: SegmentIndex, first: int) -> None:
        self._headset, self._regions = headset, len(index.ladders)
        self._timeline = timeline = index.manifest.timeline
        fallback_bytes = 0.0
        if index.fallback_bytes is not None:
            fallback_bytes = headset.held_bytes(index.manifest.fallback, timeline.segment_frames)
        self._first, self._pool = first, np.zeros(1, pool.POOL)
        limits = headset.memory_bytes, headset.switch_s, timeline.seconds(1), fallback_bytes
        self._pool[0] = headset.decoders, first, 0, *limits, 0.0
        self._frames = [len(timeline.frames_of(each)) for each in range(timeline.segments)]
        self._segments = np.zeros(timeline.segments, pool.SEGMENT)
        self._segments["frames"] = self._frames
        self._segments[["start_s", "end_s", "fallback_ready_s"]] = math.inf
        self._jobs, self._job_count = np.zeros(0, pool.JOB), 0
        self._arrived = array("d")

    def add(
        self, media: Media, number: int, size_bytes: int, now_s: float, key_bytes: int = 0
    ) -> None:
        """`number` is what `shown` will call it. A shared key frame is decoded again each time."""
        segment, region, quality, stream = media
        pixels, region = stream.pixels, pool.FALLBACK if region is None else region
        frames = self._frames[segment] + (key_bytes > 0)
        work_s = self._headset.decode_s(self._timeline, frames, pixels, size_bytes + key_bytes)
        self._job_count += 1
        self._arrived.extend(
            (segment, region, quality, number, now_s, work_s, BYTES_PER_PIXEL * pixels)
        )

    def advance(self, now_s: float, up_to: int = 1 << 30) -> float:
        """Begin the jobs that are due by a time, of the segments up to one. Returns when the next
        job is due."""
        return pool.run(*self._state(), now_s, up_to)

    def ready_s(self, segment: int) -> float:
        """The earliest time at which a segment can start with no hole. Infinite if not known."""
        state = self._segments[segment]
        tiles_s, fallback_s = float(state["tiles_ready_s"]), float(state["fallback_ready_s"])
        ready_s = min(fallback_s, tiles_s if state["regions"] == self._regions else math.inf)
        if segment != self._first:
            return ready_s
        # The first segment waits for all of its tiles.
        jobs = self._state()[0][: self._job_count]
        is_waiting = ((jobs["segment"] == segment) & (jobs["state"] == pool.WAITING)).any()
        return math.inf if is_waiting else max(ready_s, tiles_s)

    def plays(self, segment: int, start_s: float, end_s: float) -> None:
        state = self._segments[segment]
        state["start_s"], state["end_s"] = start_s, end_s

    def backlog_s(self, first: int, stop: int, now_s: float) -> Floats:
        """The work that the decoders have left, up to and with each of these segments."""
        return pool.backlog_s(*self._state(), first, stop, now_s)

    def shown(self, segment: int) -> Shown:
        return Shown(*pool.shown(*self._state(), segment, self._regions))

    def decoding(self, segment: int) -> Decoding:
        state = self._segments[segment]
        return Decoding(
            float(state["work_s"]), int(state["peak_decoders"]), float(state["peak_bytes"])
        )

    def forget(self, segment: int) -> None:
        """The segment has played."""
        jobs, _, pools = self._state()
        self._job_count = pool.drop_played(jobs, pools, segment)

    def _state(self) -> tuple[pool.Records, pool.Records, pool.Records]:
        if self._arrived:
            if self._job_count > len(self._jobs):
                self._jobs = np.resize(self._jobs, 2 * self._job_count)
            pool.add(self._jobs, self._pool, np.frombuffer(self._arrived))
            self._arrived = array("d")
        return self._jobs, self._segments, self._pool
